"""Steps and look-backs beside their obvious twins, and the defaults that follow the time scale."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from ehrkit import EhrkitError, FlatFeatures
from ehrkit.features import LookBacks, SeriesFeatures, Summaries
from tests.series.stays import START, context, draw, examples_of

HOUR = timedelta(hours=1)


def obvious_steps(rows, cutoff, tests):
    """Values, mask and days since, for each hour with a value and for the cutoff."""
    ends = [min(START - (START - time) // HOUR * HOUR, cutoff) for time in rows["known_at"]]
    rows, times = rows.with_columns(end=pl.Series(ends, dtype=pl.Datetime)), sorted({*ends, cutoff})
    found = np.zeros((3, len(times), len(tests)))
    for column, (code, mean, spread) in enumerate(tests.select("code", "mean", "spread").rows()):
        value, last = 0, times[0]
        for step, end in enumerate(times):
            own = rows.filter(code=code, end=end)["value"]
            value = (own.mean() - mean) / spread if len(own) else value
            found[:, step, column] = value, len(own) > 0, (end - last) / timedelta(days=1)
            last = end if len(own) else last
    return found


def path_to(steps, end):
    """The rows that lead to this one."""
    offsets = np.append(0, steps.lengths.cumsum())
    if end >= offsets[-1]:
        return [*path_to(steps, steps.parents[end - offsets[-1]]), end]
    return list(range(offsets[offsets <= end][-1], end + 1))


@pytest.mark.parametrize("seed", range(2))
def test_steps_are_those_of_each_example_alone(seed, tmp_path):
    examples = examples_of(*draw(seed))
    features = SeriesFeatures("1h").fit(examples, context(tmp_path))
    series, rows = features.transform(examples), examples.events().collect()
    apart, shared = (each.take(np.arange(len(examples))) for each in (series, series.shared()))
    assert len(shared.values) < 0.6 * len(apart.values)
    assert len(apart.lengths) == len(examples)
    for row, cutoff in enumerate(examples.table["cutoff"]):
        expected = obvious_steps(rows.filter(row=row), cutoff, features.tests)
        for steps in (apart, shared):
            path = path_to(steps, steps.ends[row])
            found = [steps.values[path], steps.mask[path], steps.since[path]]
            np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(2))
def test_look_backs_are_summaries_of_what_happened_in_them(seed, tmp_path):
    examples, group = examples_of(*draw(seed)), LookBacks(["12h", "3h"])
    features = FlatFeatures(["labs"], groups=[group]).fit(examples, context(tmp_path))
    found = pl.from_numpy(
        features.transform(examples).matrix.toarray(), features.columns["name"].to_list()
    )
    rows = examples.events().collect().join(examples.table, on="row")
    hours = (pl.col("time") - pl.col("cutoff")).dt.total_minutes() / 60
    compared = set()
    for code, duration, mean, spread in group.windows["code", "duration", "mean", "spread"].rows():
        length, value = int(duration[:-1]), (pl.col("value") - mean) / spread
        own = rows.filter(code=code).sort("time")
        summaries = {
            "count": pl.len().log1p(),
            "lowest": value.min(),
            "highest": value.max(),
            "mean": value.mean(),
            "spread": value.std(),
            "slope": (length * pl.cov(hours, value) / hours.var()).clip(-8, 8),
        } | ({"last": value.last()} if length == 3 else {})
        named = {f"{name} in {length} hours": each for name, each in summaries.items()}
        expected = (
            examples.table.select("row")
            .join(own.filter(hours > -length).group_by("row").agg(**named), "row", "left")
            .join(
                own.group_by("row").agg((-hours.max()).log1p().alias("time since last")),
                "row",
                "left",
            )
            .sort("row")
            .drop("row")
        )
        for column in expected.fill_nan(0).fill_null(0):
            compared.add(name := f"local {code}, {column.name}")
            np.testing.assert_allclose(found[name], column, atol=1e-5, err_msg=name)
    assert compared == {*found.columns}


@pytest.mark.parametrize(
    ("stretch", "step", "look_backs"),
    [(2, "1h", ["6h", "1d", "4d"]), (700, "2w", ["3m", "1y", "5y"])],
)
def test_defaults_follow_the_time_scale_and_are_saved(stretch, step, look_backs, tmp_path):
    examples, events = draw(0, patients=40)
    examples = examples.unique("patient", maintain_order=True).drop("start")
    examples = examples.with_columns(cutoff=START + 24 * HOUR)
    events = events.with_columns(known_at="time")
    longer = (pl.col("^(time|known_at|cutoff)$") - START) * stretch + START
    train = examples_of(examples.with_columns(longer), events.with_columns(longer))
    SeriesFeatures().fit(train, context(tmp_path)).save(tmp_path)
    FlatFeatures(["labs"], groups=[LookBacks(), Summaries(adaptive=True)]).fit(
        train, context(tmp_path)
    ).save(tmp_path)

    assert SeriesFeatures().load(tmp_path).time_step == step
    FlatFeatures(["labs"], groups=[loaded := LookBacks(), whole := Summaries()]).load(tmp_path)
    assert whole.step == (step if step == "1h" else None)
    assert loaded.windows.filter(code="a")["duration"].to_list() == look_backs


def test_a_test_that_is_not_repeated_gets_no_look_back(tmp_path):
    examples, events = draw(0)
    once = pl.struct("patient", "code").is_first_distinct()
    train, group = examples_of(examples, events.filter(once | (pl.col("code") == "a"))), LookBacks()
    FlatFeatures(["labs"], groups=[group]).fit(train, context(tmp_path))
    assert {*group.windows["code"]} == {"a"}


def test_a_series_needs_numbers(tmp_path):
    examples, events = draw(0)
    for useless in (events.drop("value"), events.clear(), events.filter(pl.col("patient") < 5)):
        with pytest.raises(EhrkitError, match="no time series"):
            SeriesFeatures().fit(examples_of(examples, useless), context(tmp_path))
