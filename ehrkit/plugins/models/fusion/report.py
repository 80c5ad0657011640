"""The model's sections of a run's report."""

import numpy as np
import polars as pl

from ehrkit import MIN_PATIENTS, Bars, Section, Table, Visits, map_batches
from ehrkit.plugins.models.fusion.columns import ENCODER
from ehrkit.plugins.models.fusion.committee import Committee
from ehrkit.plugins.models.fusion.network import TimelineNetwork

_SHOWN, _SHOWN_OF_SEVERAL = 20, 5
_PERIODS = {"Same day": 0, "1-7": 7, "8-30": 30, "31-182": 182, "Over 182": np.inf}


def top_features(committee: Committee) -> Section:
    names = committee.names
    several = len(names) > 1
    rows = []
    for name, effects in zip(names, committee.effects.T, strict=True):
        top = (
            committee.scaling.table.with_columns(effect=pl.col("spread") * effects)
            .filter(pl.col("patients") >= MIN_PATIENTS, pl.col("effect") != 0)
            .remove(group=ENCODER)
            .sort(pl.col("effect").abs(), descending=True, maintain_order=True)
            .head(_SHOWN_OF_SEVERAL if several else _SHOWN)
            .select(
                pl.col("name") + pl.when("recent").then(pl.lit(" (recent)")).otherwise(pl.lit("")),
                pl.col("description").fill_null(""),
                *("group", "patients", "effect"),
            )
        )
        rows += [[name] * several + list(row) for row in top.iter_rows()]
    columns = ["Feature", "Description", "Input", "Training patients", "Effect"]
    return Section(
        title="Top features",
        text="An effect is the change in the linear models' log-odds for one standard deviation of "
        "the feature. It shows association, not cause, and related features share it. What is "
        f"marked recent counts half after {committee.columns.half_life:,.1f} days. Only features "
        f"that at least {MIN_PATIENTS} training patients have are shown.",
        blocks=[Table(columns=["Target"] * several + columns, rows=rows)] if rows else [],
    )


def members(committee: Committee, trust: float) -> Section:
    says = dict(zip(committee.names, committee.says, strict=True))
    fitted = [own for own in says.values() if own]
    names = list(dict.fromkeys(name for own in fitted for name in own))
    text = (
        f"The validation patients gave the network {trust:.0%} of the score. The linear models "
        "and trees have the rest, and were weighed on held-out training patients."
    )
    if constant := [name for name, own in says.items() if not own]:
        text += f" They had too few patients to learn from for {', '.join(constant)}."
    bars = Bars(
        labels=names,
        series={"Weight": [float(np.mean([own.get(n, 0) for own in fitted])) for n in names]},
        axis="Standard deviation of the log-odds added",
    )
    return Section(title="Parts of the model", text=text, blocks=[bars] if names else [])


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
