"""Tokens beside an obvious twin, and the rule under which a stay is read once."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import torch

from ehrkit import EhrkitError, Target, Targets, nn
from ehrkit.core.features import timeline, timeline_arrays
from ehrkit.core.networks import batches
from ehrkit.features import TimelineFeatures
from ehrkit.plugins.models.transformer import summaries
from ehrkit.plugins.models.transformer.forecasting import _following
from ehrkit.plugins.models.transformer.model import Transformer
from ehrkit.text import TopicOptions
from tests.series.stays import START, TESTS, context, draw, examples_of, minutes

MOST_STEPS = 8


def record(seed, patients=14):
    """Stays with values, and with diagnoses and notes at other times."""
    (examples, events), rng = draw(seed, patients), np.random.default_rng(seed)
    owners = np.repeat(np.arange(patients - 1), 5)
    timed = [
        pl.DataFrame(
            {"patient": owners, "known_at": minutes(15 * rng.integers(0, 96, len(owners)))}
        )
        for _ in range(2)
    ]
    codes = timed[0].with_columns(
        kind=pl.lit("diagnosis"), system=pl.lit("ICD9CM"), code=pl.lit("4280")
    )
    words = rng.choice(["fever", "cough", "pain", "rash"], (len(owners), 6))
    notes = timed[1].with_columns(text=pl.Series([" ".join(each) for each in words]))
    return examples, pl.concat([events, codes], how="diagonal"), notes


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    examples, events, notes = record(0, patients=40)
    topics = TopicOptions(count=2, iterations=2)
    made = TimelineFeatures(topics=topics, time_step="1h", most_steps=MOST_STEPS)
    folder = tmp_path_factory.mktemp("features")
    return made.fit(examples_of(examples, events, notes=notes), context(folder))


@pytest.fixture(scope="module")
def network(features):
    model = Transformer(hidden_size=8)
    model.features, model.targets = features, Targets((Target("any"),))
    with nn.initialising(0):
        return model.make_network()


@pytest.mark.parametrize("shared", [False, True])
def test_an_example_gets_all_that_is_known_by_its_cutoff_and_nothing_else(features, shared):
    examples, events, notes = record(1)
    inputs = features.transform(examples_of(examples, events, notes=notes))
    tokens = (inputs.shared() if shared else inputs).take(np.arange(len(inputs)))
    found, tests = summaries.of_tests(tokens), features.channels["labs"].tests
    assert sorted(tests["code"]) == [*TESTS] and tokens.depths.max() >= MOST_STEPS - 1
    assert tokens.lengths.max() <= MOST_STEPS
    for end, (patient, cutoff, start, *_) in zip(tokens.ends, examples.rows(), strict=True):
        is_known = (pl.col("patient") == patient) & pl.col("known_at").is_between(start, cutoff)
        own = tokens.sequences == tokens.sequences[end]
        read = [*np.flatnonzero(own)[: tokens.depths[end]], end]
        known = events.filter(is_known)
        assert (tokens.codes[read].nnz > 0) == ("4280" in known["code"])
        assert tokens.notes[read].any() == (len(notes.filter(is_known)) > 0)
        for test, (code, mean, spread) in enumerate(tests["code", "mean", "spread"].rows()):
            values = (known.filter(code=code)["value"].to_numpy() - mean) / spread
            steps = [tokens.sums[r, test] / n for r in read if (n := tokens.counts[r, test])] or [0]
            expected = [steps[-1], values.sum() / max(len(values), 1), min(steps), max(steps)]
            expected += [np.log1p(tokens.counts[end, test]), np.log1p(len(values)) / 3]
            np.testing.assert_allclose(found[end, :, test], expected, atol=1e-5)


@pytest.mark.parametrize("sharers", [2, 128])
def test_reading_a_stay_once_changes_no_vector(features, network, sharers, monkeypatch):
    examples, events, notes = record(2)
    alone = batches.embed(
        network, features.transform(examples_of(examples, events, notes=notes)), 30
    )
    monkeypatch.setattr(timeline_arrays, "_MOST_SHARERS", sharers)
    monkeypatch.setattr(timeline, "_BLOCK_ROWS", 150 * sharers)
    inputs = features.transform(examples_of(examples, events, notes=notes))
    together = batches.embed(network, inputs.shared())
    np.testing.assert_allclose(together, alone, atol=1e-5)
    assert inputs.shared().lengths.sum() < inputs.lengths.sum()

    noon = START + timedelta(hours=12, minutes=30)
    is_later, early = pl.col("known_at") > noon, (examples["cutoff"] <= noon).to_numpy()
    events = events.with_columns(value=pl.when(is_later).then(0).otherwise("value"))
    changed = features.transform(examples_of(examples, events, notes=notes.remove(is_later)))
    after = batches.embed(network, changed.shared())
    np.testing.assert_allclose(after[early], together[early], atol=1e-5)
    assert np.abs(after - together)[~early].max() > 0.1


def test_an_hourly_stay_is_one_unit_of_a_batch(features):
    examples = pl.DataFrame(
        {"patient": np.repeat([0, 1], 12), "cutoff": minutes([*range(20, 260, 20)] * 2)}
    )
    events = draw(0)[1].filter(pl.col("patient") < 2)
    inputs = features.transform(examples_of(examples, events))
    assert inputs.shared().bounds.tolist() == [0, 12, 24]
    assert inputs.bounds.tolist() == [*range(25)]


def test_pretraining_reads_every_step_and_forecasts_only_later_ones(features):
    examples, events, notes = record(3)
    last = examples.unique("patient", keep="last", maintain_order=True).drop("start")
    inputs = features.transform(examples_of(last, events, notes=notes))
    tokens = inputs.windows().take(np.arange(len(inputs.windows())))
    whole = inputs.take(np.arange(len(inputs)))
    assert len(tokens) > len(whole) and tokens.lengths.max() <= MOST_STEPS
    tails = (inputs.series.tail >= 0).sum()
    assert len(tokens.parents) == tails
    following = _following(tokens, 3).toarray()
    apart = tokens.depths - tokens.depths[:, None]
    same = tokens.sequences == tokens.sequences[:, None]
    alone = np.diag(same.sum(axis=1) == 1)
    np.testing.assert_array_equal(following, same & (apart > 0) & (apart <= 3) | alone)


def test_a_very_long_record_takes_no_more_tokens(features, network):
    hours = pl.DataFrame(
        {"known_at": pl.datetime_range(START, START + timedelta(days=2000), "1h", eager=True)}
    )
    events = hours.with_columns(
        patient=0, kind=pl.lit("measurement"), system=pl.lit("local"), code=pl.lit("a"), value=10.0
    )
    inputs = features.transform(
        examples_of(hours.tail(1).select(patient=0, cutoff="known_at"), events)
    )
    tokens = inputs.take([0])
    assert len(tokens.times) <= MOST_STEPS + 1 and tokens.counts.sum() == len(hours)
    assert torch.isfinite(network.embed(tokens)).all()


def test_a_step_shows_the_age_of_its_own_stay(features):
    """Where stays have no order, their dates are invented, and each has its own birth date."""
    starts = [START, START + timedelta(days=3650)]
    examples = pl.DataFrame({"patient": 0, "start": starts}).with_columns(
        cutoff=pl.col("start") + timedelta(hours=5), birth_date=pl.col("start").dt.offset_by("-60y")
    )
    events = examples.select(
        "patient",
        known_at="start",
        kind=pl.lit("diagnosis"),
        system=pl.lit("ICD9CM"),
        code=pl.lit("4280"),
    )
    ages = features.transform(examples_of(examples, events)).take([0, 1]).demographics[:, 1]
    assert len(ages) == 4 and np.ptp(ages) < 1e-3


def test_too_few_patients_are_refused(tmp_path):
    examples, events = draw(0, patients=8)
    with pytest.raises(EhrkitError, match="found in 11 training patients"):
        TimelineFeatures().fit(examples_of(examples, events), context(tmp_path))
