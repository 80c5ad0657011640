"""The hierarchical networks in stock PyTorch, on the weights of ours. The tests use them too.

`padded` lets the LSTM run over the padding, as much published code does; its backward direction
then starts in the padding, so it is timed but never compared. `packed` pads, packs and masks.
`grouped` runs sequences of equal length together, with no padding at all.
"""

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ehrkit.core.text.ragged import offsets_of
from ehrkit.nn import AttentionEncoder


def stock_scores(network, notes, form):
    words, groups = notes.words(), notes.groups_per_example
    ids = torch.tensor(words.values, dtype=torch.int64, device=network.device)
    vectors = network.embedding(ids)
    levels = [words.lengths, notes.sentences_per_group, groups[groups > 0]]
    for encoder, lengths in zip(network.encoders, levels, strict=False):
        encode = _grouped if form == "grouped" else _padded
        vectors = encode(encoder, vectors, lengths, form == "packed")
        vectors = F.dropout(vectors, network.dropout, network.training)
    patients = vectors.new_zeros(len(notes), vectors.shape[1])
    patients[torch.from_numpy(groups > 0)] = vectors
    return network.head(patients)


def _padded(encoder, inputs, lengths, pack):
    mask = torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]).to(inputs.device)
    padded = inputs.new_zeros(*mask.shape, inputs.shape[1])
    padded[mask] = inputs
    return _encode(encoder, padded, mask, lengths if pack else None)


def _grouped(encoder, inputs, lengths, _):
    order = np.argsort(lengths, kind="stable")
    sizes, counts = np.unique(lengths, return_counts=True)
    positions = np.argsort(np.repeat(np.argsort(order), lengths), kind="stable")
    parts = inputs[torch.from_numpy(positions)].tensor_split(
        offsets_of(sizes * counts)[1:-1].tolist()
    )
    vectors = [
        _encode(encoder, part.view(count, size, -1))
        for part, count, size in zip(parts, counts, sizes, strict=True)
    ]
    return torch.cat(vectors)[torch.from_numpy(np.argsort(order))]


def _encode(encoder, inputs, mask=None, packed_lengths=None):
    """`inputs` is (sequences, positions, features), and zero where `mask` is false."""
    if not isinstance(encoder, AttentionEncoder):
        channels = inputs.transpose(1, 2)
        maps = [
            conv(F.pad(channels, (0, conv.kernel_size[0] - 1))) for conv in encoder.convolutions
        ]
        maps = torch.cat(maps, dim=1).relu()
        return (maps if mask is None else maps * mask[:, None]).amax(dim=2)
    lstm = encoder.recurrence.stock.train(torch.is_grad_enabled())
    if packed_lengths is None:
        states = lstm(inputs.transpose(0, 1))[0]
    else:
        packed = pack_padded_sequence(inputs, packed_lengths, True, enforce_sorted=False)
        states = pad_packed_sequence(lstm(packed)[0])[0]
    projected = F.linear(states, encoder.projection.weight, encoder.projection.bias).tanh()
    scores = projected @ encoder.context
    if mask is not None:
        scores = scores.masked_fill(~mask.T, -torch.inf)
    return (scores.softmax(dim=0)[:, :, None] * projected).sum(dim=0)
