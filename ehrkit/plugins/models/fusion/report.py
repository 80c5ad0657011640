"""The model's sections of a run's report."""

import numpy as np
import polars as pl

from ehrkit import Bars, Section, Visits, map_batches
from ehrkit.learners import listed
from ehrkit.plugins.models.fusion.columns import ENCODER
from ehrkit.plugins.models.fusion.network import TimelineNetwork
from ehrkit.plugins.models.fusion.stack import TabularStack

_PERIODS = {"Same day": 0, "1-7": 7, "8-30": 30, "31-182": 182, "Over 182": np.inf}


def top_features(stack: TabularStack) -> Section:
    recent = pl.when("recent").then(pl.lit(" (recent)")).otherwise(pl.lit(""))
    columns = stack.features.columns.with_columns(
        pl.col("name") + recent,
        pl.col("description").fill_null(pl.col("group")),
        # An encoder's dimensions would mean nothing to a reader.
        pl.col("patients") * (pl.col("group") != ENCODER),
    )
    return stack.top_features(
        columns,
        " These are the effects in the linear models, and related features share one. What is "
        f"marked recent counts half after {stack.features.half_life:,.1f} days.",
    )


def members(stack: TabularStack, share: float) -> Section:
    weighed = "averaged" if stack.shares_setting else "weighed on held-out training patients"
    text = (
        f"The validation patients gave the network {share:.0%} of the score. The linear models "
        f"and trees have the rest, and were {weighed}."
    )
    if stack.unlearned:
        text += f" They had too few patients to learn from for {listed(stack.unlearned)}."
    score = "standardised prediction" if stack.targets.kind == "regression" else stack.score_name
    weights = pl.DataFrame([each.chosen for each in stack.learners.values()]).mean()
    bars = Bars(
        labels=weights.columns,
        series={"Weight": [column.item() for column in weights]},
        axis=f"Standard deviation of the {score} added",
    )
    return Section(title="Parts of the model", text=text, blocks=[bars] if stack.learners else [])


def attention_over_time(network: TimelineNetwork, visits: Visits, budget: float) -> list[Section]:
    """None, if no example has visits to choose between."""
    if visits.lengths.max(initial=0) < 2:
        return []
    batches = map_batches(network, visits, lambda batch: network.attend(batch)[1].cpu(), budget)
    period = np.searchsorted([*_PERIODS.values()], visits.days_before)
    shares = {
        "Attention": np.concatenate(batches),
        "If it were even": np.repeat(1 / visits.lengths, visits.lengths),
    }
    bars = Bars(
        labels=list(_PERIODS),
        series={
            name: (np.bincount(period, share, len(_PERIODS)) / len(visits)).tolist()
            for name, share in shares.items()
        },
        axis="Share of the network's attention",
        caption="Visits of held-out patients, by the days from them to the cutoff.",
    )
    return [Section(title="Attention over visits", blocks=[bars])]
