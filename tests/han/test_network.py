"""These tests need only torch and numpy, so that they can run on any machine with a GPU."""

import numpy as np
import pytest
import torch

from benchmarks.han_stock import stock_scores
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.features.notes_arrays import Notes
from ehrkit.core.networks import batches, training
from ehrkit.core.networks.devices import running_on
from ehrkit.core.networks.schedule import Schedule
from ehrkit.core.targets import Target, Targets
from ehrkit.core.text.ragged import Ragged, offsets_of
from ehrkit.plugins.models.han.network import (
    HierarchicalNetwork,
    attention_encoders,
    convolution_encoders,
)
from tests.networks.twins import assert_same_with_gradients

WORDS, DIMENSIONS = 30, 16
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=NEEDS_GPU)])
def device(request):
    with using(Resources(device=request.param)), running_on(torch.device(request.param)):
        yield torch.device(request.param)


@pytest.fixture(params=["han", "han2", "cnn", "cnn2"])
def network(request, device):
    torch.manual_seed(0)
    levels = 2 if request.param.endswith("2") else 3
    if request.param.startswith("han"):
        encoders = attention_encoders(DIMENSIONS, levels, hidden_size=12)
        for encoder in encoders:
            torch.nn.init.normal_(encoder.unscaled_context, std=0.1)
    else:
        encoders = convolution_encoders(DIMENSIONS, levels)
    targets = Targets((Target("label"),))
    return HierarchicalNetwork(WORDS, DIMENSIONS, encoders, targets).to(device).eval()


def random_notes(network, examples=9, seed=0):
    """Some examples are empty, and sentences repeat within and between the others."""
    random = np.random.default_rng(seed)
    groups = random.integers(4 if len(network.encoders) == 3 else 2, size=examples)
    notes = random.integers(1, 3, groups.sum())
    sentences = random.integers(1, 4, notes.sum())
    lengths = random.integers(1, 9, max(sentences.sum() // 2, 1))
    pool = Ragged(random.integers(WORDS - 1, size=lengths.sum()), offsets_of(lengths))
    corpus = pool.take(random.integers(len(lengths), size=sentences.sum()))
    rows = np.stack([np.arange(len(sentences)), offsets_of(sentences)[:-1], sentences], axis=1)
    return Notes(corpus, np.arange(WORDS), rows, offsets_of(notes), offsets_of(groups))


@pytest.mark.parametrize("form", ["packed", "grouped"])
def test_equals_stock_pytorch(network, form):
    notes = random_notes(network)
    ours, theirs = network(network.collate(notes)), stock_scores(network, notes, form)
    assert_same_with_gradients(ours, theirs, list(network.parameters()), tolerance=1e-3)


def test_a_vector_does_not_depend_on_its_batch(network):
    notes = random_notes(network)
    together = batches.embed(network, notes)
    alone = [batches.embed(network, notes.take(np.array([row]))) for row in range(len(notes))]
    np.testing.assert_allclose(np.concatenate(alone), together, atol=2e-5)
    assert (together.any(axis=1) == (notes.groups_per_example > 0)).all()


def test_the_token_budget_does_not_change_the_gradient_even_with_dropout(network):
    notes = random_notes(network)
    labelled = training.Labelled(notes, np.arange(len(notes))[:, None] % 2)
    gradients = []
    for budget in (10**6, 12):
        network.token_budget = budget
        schedule = Schedule(steps=1, learning_rate=0, budget=budget, mixed_precision=False)
        trainer = training.Trainer(network, labelled, labelled, schedule, seed=0)
        trainer.step()
        gradients.append(torch.cat([p.grad.flatten() for p in trainer.optimiser.parameters]))
    whole, divided = gradients
    assert (whole - divided).norm() < (0.05 if whole.is_cuda else 1e-4) * whole.norm()


def test_learns_one_word_among_many(network, tmp_path):
    notes = random_notes(network, examples=900)
    notes = notes.take(np.flatnonzero(notes.groups_per_example))
    labels = np.arange(len(notes)) % 2
    first_sentences = notes.notes[notes.group_offsets[notes.example_offsets[:-1]], 1]
    notes.corpus.values[notes.corpus.offsets[first_sentences[labels == 1]]] = WORDS - 1
    train, test = (
        training.Labelled(notes.take(rows), labels[rows, None])
        for rows in np.split(np.arange(len(notes)), [-40])
    )
    if not hasattr(network.encoders[0], "attend"):
        network.centre_filters(train.inputs)
    schedule = Schedule(steps=120, learning_rate=3e-3, check_every=120)
    training.fit_network(network, train, test, schedule, seed=0, scratch=tmp_path)
    assert ((batches.predict(network, test.inputs) > 0) == test.labels).mean() > 0.85
