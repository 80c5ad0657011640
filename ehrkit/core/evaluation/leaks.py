"""Finding an input that nearly decides the label on its own, which is how most leaks look."""

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.targets import Targets
from ehrkit.core.text.ragged import offsets_of

DECIDING_AUROC = 0.9
DECIDING_PRECISION, DECIDING_SENSITIVITY = 0.95, 0.3
"""An input that is nearly always right about this share of the outcomes is named too."""

_LEAST_Z = 5
"""Among many thousands of inputs, some go with the label by chance."""
_PATIENTS_PER_SIDE, _NOTES_READ, _CHARACTERS_PER_NOTE = 1_000, 4_000, 5_000
_MOST_NAMED = 3


def find_leaks(examples: Examples, targets: Targets, reads: str, seed: int) -> list[str]:
    """A sentence on each such input, among those of a model that `reads` codes, notes or either."""
    is_labelled = np.asarray(targets.known(examples.labels).any(axis=1))
    labelled = examples if is_labelled.all() else examples.take(is_labelled)
    if len(labelled) < 2 * MIN_PATIENTS:
        return []
    sample = _one_per_patient(labelled, targets, seed)
    inputs = _inputs(sample, reads)
    names, ranks = _centred_ranks(inputs, len(sample))
    squares, rows, found = ranks.power(2), np.searchsorted(labelled.ids, sample.ids), []
    for target, labels in targets.each(labelled.labels):
        known = target.known(labels)
        for question, outcome in target.dichotomies(labels).items():
            yes, no = outcome[rows], (known & ~outcome)[rows]
            if min(yes.sum(), no.sum()) >= MIN_PATIENTS:
                deciding = _judge(names, ranks, squares, yes, no, outcome[known].mean())
                found.append(deciding.with_columns(target=pl.lit(question)))
    if not found:
        return []
    strongest = pl.concat(found).sort("auroc", "name", descending=[True, False])
    return [
        f"Possible leak: {name} alone nearly decides {target} (AUROC {auroc:.2f}). "
        f"{_timing(inputs.filter(name=name), sample)} "
        "Check that it was really known by then, and that it does not record the outcome."
        for name, auroc, target in strongest.unique("name", maintain_order=True)
        .head(_MOST_NAMED)
        .select("name", "auroc", "target")
        .iter_rows()
    ]


def _one_per_patient(examples: Examples, targets: Targets, seed: int) -> Examples:
    """A positive example where the patient has one, so that a rare outcome is well sampled."""
    rows = examples.table.select("row", "patient", positive=targets.positive(examples.labels))
    # First one of each run of like examples, so that a million need not be shuffled.
    runs = rows.select(pl.struct("patient", "positive").rle_id()).to_series().to_numpy()
    edges = offsets_of(np.bincount(runs))
    rows = rows[np.random.default_rng(seed).integers(edges[:-1], edges[1:])]
    shuffled = rows.sample(fraction=1, shuffle=True, seed=seed)
    one_each = shuffled.sort("positive", descending=True, maintain_order=True).unique(
        "patient", keep="first", maintain_order=True
    )
    chosen = one_each.group_by("positive", maintain_order=True).head(_PATIENTS_PER_SIDE)
    return examples.take(chosen["row"].to_numpy())


def _inputs(sample: Examples, reads: str) -> pl.DataFrame:
    """`row`, `name` and `known_at`, once for each input; for a measured one, its latest `value`."""
    parts = [pl.LazyFrame(schema={"value": pl.Float64})]
    if reads != "notes":
        visit = pl.format("a visit of kind {}", "kind")
        parts += [
            sample.visits().select("row", known_at="start_time", name=visit),
            *_events(sample),
        ]
    if reads != "codes":
        notes, note = sample.notes().collect(), pl.format("a note of kind {}", "category")
        parts += [notes.lazy().select("row", "known_at", name=note), _words(notes, sample)]
    return (
        pl.concat(parts, how="diagonal_relaxed")
        .drop_nulls("name")
        .group_by("row", "name")
        .min()
        # A rarer input could point to a person.
        .filter(pl.len().over("name") >= MIN_PATIENTS)
        .collect()
    )


def _events(sample: Examples) -> list[pl.LazyFrame]:
    """Each code, each of its worded results, and its latest value."""
    known, value = pl.col("known_at"), pl.col("value")
    described = sample.descriptions().group_by("system", "code").agg(pl.col("description").min())
    code = pl.format("{} {}", "system", "code") + pl.format(" ({})", "description").fill_null("")
    events = (
        sample.timeline("events")
        .with_columns(valued=pl.when(value.is_not_null()).then(known))
        .group_by("patient", "system", "code", "result")
        .agg(known.min(), value.last(ignore_nulls=True), latest=pl.max("valued"))
        .join(sample.table.lazy().select("row", "patient"), on="patient")
        .join(described, on=["system", "code"], how="left")
        .with_columns(name=code)
        .collect()
        .lazy()
    )
    latest = events.drop_nulls("value").sort("latest", "value").unique(["row", "name"], keep="last")
    return [
        events.select("row", "known_at", "name"),
        events.select("row", "known_at", name=pl.format("{} = {}", "name", "result")),
        latest.select("row", "value", known_at="latest", name=pl.format("the value of {}", "name")),
    ]


def _words(notes: pl.DataFrame, sample: Examples) -> pl.LazyFrame:
    """The words at the end of each example's latest notes, where an outcome would be told."""
    latest = notes.sort("known_at", "note").group_by("row").tail(_NOTES_READ // len(sample))
    text = pl.col("text").str.tail(_CHARACTERS_PER_NOTE).str.to_lowercase()
    return (
        sample.texts()
        .join(latest.lazy(), on="note")
        .select("row", "known_at", name=text.str.extract_all(r"\p{L}{3,}").list.unique())
        .explode("name")
        .with_columns(name=pl.format('the word "{}"', "name"))
    )


def _centred_ranks(inputs: pl.DataFrame, rows: int) -> tuple[pl.DataFrame, sparse.csr_array]:
    """A row per input: each value's rank less the mean rank, or 1 where the input is present."""
    rank = (pl.col("value").rank() - (pl.len() + 1) / 2).over("name")
    entries = inputs.select("row", "name", rank=rank, input=pl.col("name").rank("dense") - 1)
    names = entries.group_by("name").agg(is_value=pl.col("rank").count() > 0).sort("name")
    places = entries["input"].to_numpy(), entries["row"].to_numpy()
    values = entries["rank"].fill_null(1).to_numpy()
    return names, sparse.csr_array((values, places), shape=(len(names), rows))


def _judge(
    names: pl.DataFrame,
    ranks: sparse.csr_array,
    squares: sparse.csr_array,
    yes: np.ndarray,
    no: np.ndarray,
    prevalence: float,
) -> pl.DataFrame:
    """The inputs that decide this outcome, with their AUROC by the Mann-Whitney statistic."""
    positives, negatives, having, lacking = yes.sum(), no.sum(), ranks @ yes, ranks @ no
    sensitivity, false_positive_rate = having / positives, lacking / negatives
    is_value, size = names["is_value"].to_numpy(), positives + negatives
    # For a value, those two rates are the mean ranks of either side.
    lead = (sensitivity - false_positive_rate) / np.where(is_value, len(yes), 2)
    totals, share = having + lacking, positives / size
    variance = (squares @ (yes | no) - totals**2 / size) * share * (1 - share)
    beyond_chance = (having - totals * share) ** 2 > _LEAST_Z**2 * variance.clip(min=1e-9)
    true, false = sensitivity * prevalence, false_positive_rate * (1 - prevalence)
    precise = ~is_value & (sensitivity >= DECIDING_SENSITIVITY) & (prevalence < 0.5)
    precise &= true >= DECIDING_PRECISION * (true + false)
    auroc = 0.5 + np.abs(lead)
    deciding = beyond_chance & ((auroc >= DECIDING_AUROC) | precise)
    return names.with_columns(auroc=auroc).filter(deciding)


def _timing(rows: pl.DataFrame, sample: Examples) -> str:
    """When an input becomes known, against the stay that it falls in and the cutoff."""
    known, start = pl.col("known_at"), pl.col("start_time")
    rows = rows.join(sample.table.select("row", "cutoff"), on="row")
    during = (
        rows.join(sample.visits().filter(pl.col("kind") != "outpatient").collect(), on="row")
        .filter(known >= start.dt.truncate("1d"), (known <= pl.col("end_time")).fill_null(True))
        .group_by("row")
        .agg(elapsed=(known - start).max(), at_end=(known == pl.col("end_time")).any())
    )
    before = f"a median of {_span(rows['cutoff'] - rows['known_at'])} before the cutoff"
    if len(during) < max(MIN_PATIENTS, len(rows) / 2):
        return f"It becomes known {before}, mostly outside any stay."
    if during["at_end"].sum() > len(during) / 2:
        return f"It mostly becomes known as the stay ends, {before}."
    return f"It becomes known a median of {_span(during['elapsed'])} into the stay, and {before}."


def _span(durations: pl.Series) -> str:
    hours = max(float(np.median(durations.dt.total_minutes().to_numpy())) / 60, 0)
    return f"{hours:.0f} h" if hours < 72 else f"{hours / 24:.0f} days"
