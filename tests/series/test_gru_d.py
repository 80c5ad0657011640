"""GRU-D beside the paper's equations, and the rule under which it reads a stay once."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import torch

from ehrkit import GRU, EhrkitError, Target, Targets
from ehrkit.core.learning import columnwise
from ehrkit.core.networks import recurrence
from ehrkit.plugins.models.baselines.model import Lasso, LightGbm
from ehrkit.plugins.models.gru_d.model import GRUD
from ehrkit.plugins.models.gru_d.network import GRUDNetwork
from tests.series.stays import START, context, draw, examples_of


def fitted(model, folder):
    examples, events = draw(0, patients=40)
    latest = examples.join(events.filter(code="a"), on="patient", how="left")
    seen = pl.col("value").filter(pl.col("known_at") <= pl.col("cutoff")).mean() > 10
    high = latest.group_by("patient", "cutoff").agg(high=seen.fill_null(False).cast(int))
    labels = examples.join(high, on=["patient", "cutoff"], maintain_order="left").select("high")
    everyone = examples_of(examples, events, labels=labels.to_numpy())
    model.targets, held = Targets((Target("high"),)), everyone.table["patient"].to_numpy() < 8
    model.fit(everyone.take(~held), everyone.take(held), context(folder))
    return model


@pytest.mark.parametrize("on_cpu", [True, False])
def test_the_decayed_recurrence_has_the_gradients_of_a_plain_loop(on_cpu, monkeypatch):
    monkeypatch.setattr(recurrence, "_uses_scans", lambda inputs: on_cpu)
    torch.manual_seed(0)
    gru, lengths = GRU(3, 4).double(), np.array([5, 1, 0, 11, 5])
    inputs, decay = (torch.rand(22, n, dtype=torch.double, requires_grad=True) for n in (3, 4))
    states = []
    for rows in torch.arange(22).split(lengths.tolist()):
        h = torch.zeros(1, 4, dtype=torch.double)
        for row in rows:
            states.append(h := gru.stock(inputs[row][None], h * decay[row])[0])
    results, weights = [], torch.randn(22, 4, dtype=torch.double)
    for found in (torch.cat(states), gru(inputs, lengths, decay)):
        by = [inputs, decay, *gru.parameters()]
        results.append([found, *torch.autograd.grad((found * weights).sum(), by)])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    "model",
    [GRUD(hidden_size=8, epochs=3, time_step="1h"), Lasso(tune=False), LightGbm(tune=False)],
    ids=lambda model: model.name,
)
def test_later_hours_and_other_cutoffs_change_no_earlier_prediction(model, tmp_path, monkeypatch):
    model, (examples, events) = fitted(model, tmp_path), draw(1)
    scores = model.predict(examples_of(examples, events))
    noon = START + timedelta(hours=12, minutes=30)
    early, is_later = (examples["cutoff"] <= noon).to_numpy(), pl.col("known_at") > noon

    # Later values are other ones, and more results arrive that claim to be from the morning.
    backdated = events.remove(is_later).with_columns(known_at=noon + timedelta(seconds=1))
    changed = pl.concat([events, backdated]).with_columns(
        pl.when(is_later).then(100 - pl.col("value")).otherwise("value").alias("value")
    )
    after = model.predict(examples_of(examples, changed))
    np.testing.assert_allclose(after[early], scores[early], atol=1e-6)
    assert np.abs(after - scores)[~early].max() > 0.01

    monkeypatch.setattr(columnwise, "_SCORED_AT_ONCE", 12)
    fewer = model.predict(examples_of(examples.gather_every(4), events))
    np.testing.assert_allclose(fewer, scores[::4], atol=1e-6)


class Peeking(GRUDNetwork):
    """It adds the last step of the whole sequence."""

    def embed(self, steps):
        offsets = steps.lengths.cumsum()
        rows = np.append(np.arange(offsets[-1]), steps.parents)[steps.ends]
        last = steps.values[offsets[offsets.searchsorted(rows, "right")] - 1, :1]
        return super().embed(steps) + torch.from_numpy(last)


class PeekingModel(GRUD):
    def make_network(self):
        return Peeking(len(self.features.tests), 1.0, self.targets, 4, 0.0)


def test_a_network_that_falsely_claims_to_be_causal_is_stopped(tmp_path):
    with pytest.raises(EhrkitError, match="declares itself causal"):
        fitted(PeekingModel(epochs=1), tmp_path)


def test_a_network_that_makes_no_such_claim_gets_no_later_step(tmp_path, monkeypatch):
    monkeypatch.setattr(Peeking, "causal", False)
    model, (examples, events) = fitted(PeekingModel(epochs=1), tmp_path), draw(1)
    scores = model.predict(examples_of(examples, events))
    alone = model.predict(examples_of(examples.gather_every(6), events))
    np.testing.assert_allclose(alone, scores[::6], atol=1e-6)
