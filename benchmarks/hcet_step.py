"""An HCET training step, against the same network in stock PyTorch.

    python -m benchmarks.hcet_step [--shapes paper,2,500] [--rounds 5] [--device cuda]

Stock is the usual best: EmbeddingBag, a packed nn.GRU and fused Adam, with the same savings as ours
(see `stock_step`). Where all lengths are equal it skips the packing, which is quicker. Each step
includes drawing the batch and the update. A shape is `paper`, or the visits that each patient has.
"""

import argparse

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from benchmarks.interleaved import seconds_per_call
from benchmarks.stock_step import stock_steps
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.features.arrays import Visits
from ehrkit.core.networks.devices import current_device, running_on
from ehrkit.core.networks.network import as_tensors
from ehrkit.core.networks.schedule import Schedule
from ehrkit.core.networks.training import Labelled, Trainer
from ehrkit.core.targets import Target, Targets
from ehrkit.core.text.ragged import offsets_of
from ehrkit.plugins.models.hcet.network import HCETNetwork

BATCH = 50
# The paper's Table III: each modality's distinct features, and their mean number in a visit.
TABLE_III = {
    "diagnoses": (1391, 1.74),
    "procedures": (6927, 3.23),
    "medications": (4181, 0.09),
    "topics": (100, 1.87),
}


def invent_visits(lengths, random):
    """Visits with the paper's vocabulary, whose codes follow Zipf's law."""
    visits, total = lengths.sum(), sum(size for size, _ in TABLE_III.values())
    entries, first = [], 0
    for size, mean in TABLE_III.values():
        owners = np.repeat(np.arange(visits), random.poisson(mean, visits))
        frequency = 1 / np.arange(10, size + 10)
        features = random.choice(size, len(owners), p=frequency / frequency.sum())
        entries.append(owners * total + first + features)
        first += size
    owners, features = np.divmod(np.unique(np.concatenate(entries)), total)
    return Visits(
        offsets_of(lengths),
        offsets_of(np.bincount(owners, minlength=visits)),
        features.astype(np.int32),
        random.normal(size=(visits, 2)).astype(np.float32),
        np.zeros(visits, np.float32),
        np.repeat(np.arange(len(TABLE_III)), [size for size, _ in TABLE_III.values()]),
    )


def stock_scores(network, visits):
    lengths, batch = torch.from_numpy(visits.lengths), as_tensors(visits, network.device)
    weights, table = network.logits.softmax(0), network.codes.weight
    entry_weights = weights[batch.feature_modality[batch.features]]
    f = F.embedding_bag(
        batch.features,
        table,
        batch.feature_offsets[:-1],
        mode="sum",
        per_sample_weights=entry_weights,
        sparse=network.codes.sparse,
    )
    f = f + weights[-1] * network.demographics(batch.demographics)
    e = f.relu() + f
    v = F.linear(e, network.visit.weight).relu() + e
    if lengths.min() == lengths.max():
        # Nothing needs packing, and the packed backward pass takes time quadratic in the length.
        return network.head(
            network.gru.stock(v.view(len(lengths), -1, v.shape[1]).transpose(0, 1))[1][0]
        )
    # Packing the indices spares stock PyTorch the copying of padded visits.
    steps = torch.arange(int(lengths.max()), device=network.device)
    padded = (batch.visit_offsets[:-1, None] + steps).clamp(max=len(batch.demographics) - 1)
    packed = pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)
    _, last = network.gru.stock(packed._replace(data=v.index_select(0, packed.data)))
    return network.head(last[0])


def lengths_of(shape):
    """Patients for one round of steps, which each round repeats."""
    if shape == "paper":
        draws = np.random.default_rng(0).lognormal(np.log(28.5) - 0.5, 1.0, 8 * BATCH)
        return np.ceil(draws).astype(int)
    return np.full(max(80 // int(shape), 1) * BATCH, int(shape))


def compare(lengths, device, rounds):
    random = np.random.default_rng(0)
    train = Labelled(invent_visits(lengths, random), random.integers(2, size=(len(lengths), 1)))
    modalities, targets = [*TABLE_III, "demographics"], Targets((Target("label"),))
    network = HCETNetwork(modalities, train.inputs.feature_modality, targets).to(device)
    sample = train.inputs.take(np.arange(4))
    with torch.no_grad(), running_on(device):
        expected = stock_scores(network, sample)
        torch.testing.assert_close(network(sample), expected, atol=1e-4, rtol=1e-4)

    stock = stock_steps(network, train, stock_scores, BATCH, weight_decay=1e-4)
    schedule = Schedule(steps=10**6, batch_size=BATCH, weight_decay=1e-4, sparse_updates=True)
    steps = stock | {"ours": Trainer(network, train, train, schedule, seed=0).step}
    seconds = seconds_per_call(steps, len(lengths) // BATCH, rounds, device, {"ours"})
    ratio = min(seconds[name] for name in stock) / seconds["ours"]
    figures = "  ".join(f"{who} {taken * 1000:7.1f} ms" for who, taken in seconds.items())
    name = f"{lengths.mean():.0f} visits, at most {lengths.max()}"
    print(f"{name:<26}{ratio:5.1f}x best stock   {figures}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", default="paper,2,500")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    with using(Resources(device=given.device)):
        device = current_device()
    print(f"{BATCH} patients a step on {device}, {torch.get_num_threads()} threads")
    for shape in given.shapes.split(","):
        compare(lengths_of(shape), device, given.rounds)


if __name__ == "__main__":
    main()
