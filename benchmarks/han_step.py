"""HAN and CNN throughput on real text at the paper's sizes, against stock PyTorch.

    python -m benchmarks.han_step [--texts abstracts,notes,copied,long] [--models han,cnn]

A training step includes drawing the batch, tuning the word vectors and Adam's update. Stock has the
same savings as ours (see `stock_step`), and inference is in float32 on both sides. For `--device
cuda` on a machine with only torch and numpy, write the tokens here with `--save FILE` and give it
`--load FILE`.
"""

import argparse
import copy
from functools import partial

import numpy as np
import torch

from benchmarks.han_stock import stock_scores
from benchmarks.interleaved import seconds_per_call
from benchmarks.stock_step import stock_steps
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.features.notes_arrays import Notes
from ehrkit.core.networks import batches
from ehrkit.core.networks.devices import current_device, running_on
from ehrkit.core.networks.schedule import Schedule
from ehrkit.core.networks.training import Labelled, Trainer
from ehrkit.core.targets import Target, Targets
from ehrkit.core.text.ragged import Ragged, offsets_of, ranges
from ehrkit.plugins.models.han.network import (
    HierarchicalNetwork,
    attention_encoders,
    convolution_encoders,
    distinct_lists,
    token_budget,
)

BATCH = 32
ENCODERS = {"han": attention_encoders, "cnn": convolution_encoders}


def read_tokens():
    from benchmarks.real_text import abstracts, visit_notes
    from ehrkit.core.text.tokeniser import tokenise

    arrays = {}
    for name, texts in (("abstracts", abstracts()["text"]), ("notes", visit_notes())):
        _, *parts = tokenise(texts)
        arrays |= dict(
            zip([f"{name}_tokens", f"{name}_sentences", f"{name}_texts"], parts, strict=True)
        )
    return arrays


def patients_of(sentences, note_lengths, notes_each, count):
    """Each note is a group of its own."""
    lengths = note_lengths[: notes_each * count]
    notes = np.stack([np.arange(len(lengths)), offsets_of(lengths)[:-1], lengths], axis=1)
    groups = np.arange(len(lengths) + 1)
    word_ids = np.arange(sentences.values.max() + 1)
    return Notes(sentences, word_ids, notes, groups, groups[::notes_each])


def workloads(arrays, scale):
    """`scale` multiplies the abstracts that each patient has."""
    (abstracts, per_abstract), (notes, per_note) = (
        (
            Ragged(arrays[f"{name}_tokens"], offsets_of(arrays[f"{name}_sentences"])),
            arrays[f"{name}_texts"],
        )
        for name in ("abstracts", "notes")
    )
    yield "abstracts", patients_of(abstracts, per_abstract, scale, 2 * BATCH)
    yield "notes", patients_of(notes, per_note, 2, BATCH)

    # Of each patient's three notes, the later two repeat the second half of the first.
    lengths = per_abstract[: 3 * scale * BATCH]
    first = offsets_of(lengths)[:-1]
    copied = np.repeat(np.arange(0, len(lengths), 3), 3)
    halves = np.stack([lengths // 2, lengths[copied] - lengths[copied] // 2], axis=1)
    starts = np.stack([first, first[copied] + lengths[copied] // 2], axis=1)
    pasted = abstracts.take(ranges(starts.ravel(), halves.ravel()))
    yield "copied", patients_of(pasted, halves.sum(axis=1), 3 * scale, BATCH)

    long = Ragged(abstracts.values, np.arange(0, len(abstracts.values), 64))
    yield "long", patients_of(long, np.full(scale * BATCH, 4), scale, BATCH)


def compare(name, model, notes, forms, device, rounds):
    budget, targets = token_budget(device), Targets((Target("label"),))
    network = HierarchicalNetwork(len(notes.word_ids), 300, ENCODERS[model](300, 3), targets)
    network.to(device).eval()
    sample = notes.take(np.arange(2))
    with torch.no_grad(), running_on(device):
        expected = stock_scores(network, sample, "grouped")
        torch.testing.assert_close(network(network.collate(sample)), expected, atol=1e-4, rtol=1e-3)

    train = Labelled(notes, np.random.default_rng(0).integers(2, size=(len(notes), 1)))
    frozen, calls = copy.deepcopy(network).to(device), len(notes) // BATCH
    training = {
        f"{form} {precision}": step
        for form in forms
        for precision, step in stock_steps(
            network, train, partial(stock_scores, form=form), BATCH
        ).items()
    }
    schedule = Schedule(10**6, budget=budget, sparse_updates=True)
    training["ours"] = Trainer(network, train, train, schedule, seed=0).step
    inference = {
        form: torch.no_grad()(lambda form=form: stock_scores(frozen, notes, form).cpu())
        for form in forms
    }
    inference["ours"] = lambda: batches.predict(frozen, notes, budget)

    tokens = notes.tokens_per_example.sum()
    for work, functions, per_round in (("training", training, calls), ("inference", inference, 1)):
        seconds = seconds_per_call(functions, per_round, rounds, device, {"ours"})
        speeds = {who: tokens / per_round / taken for who, taken in seconds.items()}
        ratio = speeds["ours"] / max(speed for who, speed in speeds.items() if who != "ours")
        figures = "  ".join(f"{who} {speed:9,.0f}" for who, speed in speeds.items())
        print(f"{name:<10}{model} {work:<10}{ratio:5.1f}x best stock   {figures}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", default="abstracts,notes,copied,long")
    parser.add_argument("--models", default="han,cnn")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--every-form", action="store_true", help="Also pad and pack LSTMs.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--save", metavar="FILE")
    parser.add_argument("--load", metavar="FILE")
    given = parser.parse_args()
    arrays = np.load(given.load) if given.load else read_tokens()
    if given.save:
        return np.savez_compressed(given.save, **arrays)
    with using(Resources(device=given.device)):
        device = current_device()
    on_gpu = device.type == "cuda"
    print(
        f"Tokens a second, {BATCH} patients a step on {device}, {torch.get_num_threads()} threads"
    )
    for name, notes in workloads(arrays, scale=20 if on_gpu else 1):
        if name not in given.texts.split(","):
            continue
        words = notes.words()
        repeated = 1 - len(distinct_lists(words)[0].values) / len(words.values)
        print(
            f"{name}: {len(words.values) // len(notes):,} tokens a patient, {repeated:.0%} repeated"
        )
        # On a CPU the other LSTM forms are several times slower.
        slow = ["padded", "packed"] if on_gpu or given.every_form else []
        forms = {"han": [*slow, "grouped"], "cnn": ["padded", "grouped"]}
        for model in given.models.split(","):
            compare(name, model, notes, forms[model], device, given.rounds)


if __name__ == "__main__":
    main()
