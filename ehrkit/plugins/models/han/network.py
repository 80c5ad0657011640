"""One hierarchy, from words to sentences to groups of notes to the patient, for either encoder."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ehrkit import Network, Notes, Targets
from ehrkit.nn import AttentionEncoder, ConvolutionEncoder, affordable, as_tensors
from ehrkit.text import Ragged, offsets_of, slices_within

Encoder = AttentionEncoder | ConvolutionEncoder

_BYTES_PER_TOKEN = 25_000


def token_budget(device: torch.device) -> int:
    """As many tokens at once as help speed, within half of a GPU's memory."""
    if device.type != "cuda":
        return 40_000
    memory = torch.cuda.get_device_properties(device).total_memory
    return min(400_000, memory // 2 // _BYTES_PER_TOKEN)


def attention_encoders(dimensions: int, levels: int, hidden_size: int = 200) -> list[Encoder]:
    encoders: list[Encoder] = [AttentionEncoder(dimensions, hidden_size, 300, gain=1)]
    if levels == 3:
        encoders.append(AttentionEncoder(encoders[-1].size, hidden_size, 150, gain=2))
    return [*encoders, AttentionEncoder(encoders[-1].size, hidden_size, 100, gain=2)]


def convolution_encoders(dimensions: int, levels: int) -> list[Encoder]:
    encoders: list[Encoder] = [ConvolutionEncoder(dimensions, (3, 4, 5), 100)]
    if levels == 3:
        encoders.append(ConvolutionEncoder(encoders[-1].size, (3, 4, 5), 50))
    return [*encoders, ConvolutionEncoder(encoders[-1].size, (3, 4), 50)]


class Batch(NamedTuple):
    distinct: Ragged
    """The word ids of each distinct sentence. Clinical notes copy a great deal."""
    sentences: np.ndarray
    """Every sentence in reading order, as an index into `distinct`."""
    lengths: list[np.ndarray]
    """For each level above words, the lengths of its sequences."""
    has_text: np.ndarray
    """A mask over the examples."""


def distinct_lists(lists: Ragged) -> tuple[Ragged, np.ndarray]:
    """Each distinct list of non-negative numbers once, and which of them each list is."""
    lengths = lists.lengths
    padded = np.full((len(lengths), lengths.max(initial=1)), -1, np.int32)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = lists.values
    keys = padded.view(f"V{padded.shape[1] * padded.itemsize}")[:, 0]
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return lists.take(firsts), which


class _Recomputed(torch.autograd.Function):
    """Gradient checkpointing. Torch's own imports its compiler, which takes 70 MB and a second."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda")
    def forward(ctx: Any, function: Callable[[], Tensor], *parameters: Tensor) -> Tensor:
        ctx.function, ctx.parameters = function, parameters
        return function()

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        with torch.enable_grad():
            # Through a sum, since torch imports sympy to check the shape of a given gradient.
            total = (ctx.function() * gradient).sum()
        return None, *torch.autograd.grad(total, ctx.parameters, allow_unused=True)


class HierarchicalNetwork(Network):
    """With two encoders, each example must be a single group of notes."""

    input_table = "embedding.weight"

    def __init__(
        self,
        words: int,
        dimensions: int,
        encoders: Sequence[Encoder],
        targets: Targets,
        dropout: float = 0.2,
        token_budget: int = 2**40,
    ) -> None:
        super().__init__(encoders[-1].size, targets)
        self.embedding = nn.Embedding(words, dimensions, sparse=True)
        self.encoders: Any = nn.ModuleList(encoders)
        self.dropout = dropout
        self.token_budget = token_budget
        self.bytes_per_cost = max(encoder.bytes_per_position for encoder in encoders)

    @torch.no_grad()
    def start_from(self, vectors: np.ndarray) -> None:
        """Take standardised word vectors. At half that size the gates do not saturate."""
        self.embedding.weight.copy_(torch.from_numpy(vectors)).mul_(0.5)

    @torch.no_grad()
    def centre_filters(self, train: Notes) -> None:
        """Set the biases of convolutional encoders, level by level, from a sample of examples."""
        sizes = train.tokens_per_example
        rows = np.random.default_rng(0).permutation(np.flatnonzero(sizes))[:128]
        batch = self.collate(train.take(np.sort(rows[next(slices_within(sizes[rows], 200_000))])))
        first, *upper = self.encoders
        vectors = first.centre_on(self._sentence_vectors(batch.distinct))
        vectors = vectors[self._tensor(batch.sentences)]
        for encoder, lengths in zip(upper, batch.lengths, strict=True):
            vectors = encoder.centre(vectors, lengths)

    def costs(self, inputs: Notes) -> np.ndarray:
        return inputs.tokens_per_example + self.least_costs(inputs)

    def least_costs(self, inputs: Notes) -> np.ndarray:
        """Words can be encoded in parts, but an example's sentences and groups are held whole."""
        sentences = np.diff(offsets_of(inputs.sentences_per_group)[inputs.example_offsets])
        return sentences + inputs.groups_per_example

    def collate(self, inputs: Notes) -> Batch:
        groups = inputs.groups_per_example
        lengths = [inputs.sentences_per_group, groups[groups > 0]]
        return Batch(*distinct_lists(inputs.words()), lengths[: len(self.encoders) - 1], groups > 0)

    def embed(self, batch: Batch) -> Tensor:
        """An example without text gets zeros."""
        examples = len(batch.has_text)
        # Each example has its own seed, so its dropout is the same however a step is divided.
        seeds = torch.randint(2**31, (examples,)).numpy()[batch.has_text] if self.training else None
        result = self.head.weight.new_zeros(examples, self.head.in_features)
        if not batch.has_text.any():
            return result
        vectors = self._sentence_vectors(batch.distinct)
        vectors = vectors.index_select(0, self._tensor(batch.sentences))
        for level, lengths in enumerate(batch.lengths):
            vectors = self._drop(vectors, batch.lengths[level:], seeds)
            vectors = self.encoders[level + 1](vectors, lengths)
        vectors = self._drop(vectors, [], seeds)
        return result.index_add(0, self._tensor(np.flatnonzero(batch.has_text)), vectors)

    def attend(self, batch: Batch) -> list[np.ndarray]:
        """The weight of every word, sentence and (with three levels) group, in reading order."""
        if not batch.has_text.any():
            return [np.zeros(0, np.float32) for _ in self.encoders]
        first, *upper = self.encoders
        parts = (first.attend(*self._look_up(part)) for part in self._parts(batch.distinct))
        vectors, weights = map(torch.cat, zip(*parts, strict=True))
        distinct = Ragged(weights.cpu().numpy(), batch.distinct.offsets)
        levels = [distinct.take(batch.sentences).values]
        vectors = vectors[self._tensor(batch.sentences)]
        for encoder, lengths in zip(upper, batch.lengths, strict=True):
            vectors, weights = encoder.attend(vectors, lengths)
            levels.append(weights.cpu().numpy())
        return levels

    def _sentence_vectors(self, sentences: Ragged) -> Tensor:
        if len(parts := self._parts(sentences)) == 1:
            return self._encode_words(sentences)
        # One example exceeds the budget, so its parts are computed twice.
        used = [*self.embedding.parameters(), *self.encoders[0].parameters()]
        trained = [parameter for parameter in used if parameter.requires_grad]
        encodings = (partial(self._encode_words, part) for part in parts)
        return torch.cat([_Recomputed.apply(encode, *trained) for encode in encodings])

    def _parts(self, sentences: Ragged) -> list[Ragged]:
        runs = slices_within(sentences.lengths, int(affordable(self, self.token_budget)))
        return [sentences.take(np.arange(run.start, run.stop)) for run in runs]

    def _encode_words(self, sentences: Ragged) -> Tensor:
        return self.encoders[0](*self._look_up(sentences))

    def _look_up(self, sentences: Ragged) -> tuple[Tensor, np.ndarray, Tensor]:
        words, index = np.unique(sentences.values, return_inverse=True)
        return self.embedding(self._tensor(words)), sentences.lengths, self._tensor(index)

    def _drop(self, vectors: Tensor, above: list[np.ndarray], seeds: np.ndarray | None) -> Tensor:
        """Dropout. `above` holds the lengths that gather these vectors into examples."""
        if seeds is None or not self.dropout:
            return vectors
        offsets = np.arange(len(seeds) + 1)
        for lengths in reversed(above):
            offsets = offsets_of(lengths)[offsets]
        draws, generator = torch.empty_like(vectors), torch.Generator(self.device)
        for rows, seed in zip(draws.split(np.diff(offsets).tolist()), seeds, strict=True):
            rows.uniform_(generator=generator.manual_seed(int(seed) + len(above)))
        return vectors * draws.ge_(self.dropout).div_(1 - self.dropout)

    def _tensor(self, indices: np.ndarray) -> Tensor:
        return as_tensors(indices, self.device)
