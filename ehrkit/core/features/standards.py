"""Measurements under their standard code and unit, without the values that cannot be."""

from pathlib import Path
from typing import Literal

import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.answers import Answers, has_answer_words
from ehrkit.core.features.dictionary import (
    CODE,
    WRITTEN_TEST,
    spellings,
    used_codes,
    written_measurements,
)
from ehrkit.core.vocabulary.analytes import INSPIRED_OXYGEN, analytes
from ehrkit.core.vocabulary.measurements import (
    PLACEHOLDERS,
    Measure,
    conversion_within,
    is_doubted,
    measure_of,
)

TEST = [*CODE, "unit"]
"""Values whose units do not convert are not comparable, so each such unit is a test of its own."""
FILE = "standards.parquet"
_STANDARD = {f"to_{name}": name for name in TEST}
_SCHEMA = pl.Schema(
    dict.fromkeys(TEST, pl.String())
    | {"has_number": pl.Boolean()}
    | dict.fromkeys(_STANDARD, pl.String())
    | dict.fromkeys(("scale", "shift", "lowest", "highest"), pl.Float64())
)
_IS_POSSIBLE = pl.col("converted").is_between(pl.col("lowest"), pl.col("highest")).fill_null(True)


class Standards:
    """Turns each test, as a source writes it, into a standard test.

    A test that training has seen keeps its rule in any other store, whatever that store says of it.
    """

    rules: pl.DataFrame
    """Per test as written: its standard test, the conversion, and the limits of what can be."""
    _complete: tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame] | None = None

    def __init__(self) -> None:
        self.answers = Answers()

    def learn(self, train: Examples) -> pl.DataFrame:
        """It returns each standard test and `value`, with the `len` of its training rows."""
        values = _counted_values(train)
        self.answers.learn(values)
        values = self.answers.read(values.lazy(), train).collect()
        counts = values.group_by(WRITTEN_TEST).agg(pl.sum("len"))
        tests = used_codes(train, "measurement").join(counts, on=WRITTEN_TEST)
        # The commonest unit of a code comes first, and its others convert to that.
        tests = tests.sort(~pl.col("has_number"), -pl.col("len").cast(pl.Int64), *TEST)
        measures = _measures(tests)
        faint = pl.Series([one and one.analyte.faint for one in measures], dtype=pl.Float64)
        limited = _rules(tests, measures).with_columns(faint=faint).drop_nulls("lowest")
        limited = limited.with_columns(lowest="faint")
        outside = _converted(values.lazy().join(_marked(limited).lazy(), on=WRITTEN_TEST)).remove(
            _IS_POSSIBLE
        )
        is_placeholder = pl.col("value").is_in([float(value) for value in PLACEHOLDERS])
        found = outside.group_by(WRITTEN_TEST).agg(
            odd=pl.col("len").filter(~is_placeholder).sum(),
            placeholders=pl.col("len").filter(is_placeholder).sum(),
        )
        tests = tests.join(
            found.collect(), on=WRITTEN_TEST, how="left", maintain_order="left"
        ).with_columns(values=pl.col("len") - pl.col("placeholders"))
        measures = [
            None if measure and odd and is_doubted(measure, count, odd) else measure
            for measure, count, odd in zip(measures, *tests["values", "odd"], strict=True)
        ]
        self.rules = _rules(tests, measures)
        rows = _standardised(values.lazy().join(_marked(self.rules).lazy(), on=WRITTEN_TEST))
        return rows.group_by(*TEST, "value").agg(pl.sum("len")).collect()

    def measurements(
        self,
        examples: Examples,
        tests: pl.DataFrame | None = None,
        how: Literal["inner", "left"] = "inner",
    ) -> pl.LazyFrame:
        """Each measurement once, joined to any table of standard `tests`.

        Its `unit` is empty if there is none, and its `value` is null unless finite.
        """
        rules = self._rules_for(examples)
        if tests is not None:
            # The two small tables are joined first, so that the rows are joined but once.
            on = [name for name in _STANDARD if _STANDARD[name] in tests.columns]
            rules = rules.join(
                tests, left_on=on, right_on=[_STANDARD[name] for name in on], how=how
            )
        rows = self.answers.read(written_measurements(examples, _marked(rules)), examples)
        return _standardised(rows).drop("spelling")

    def descriptions(self, train: Examples) -> pl.DataFrame:
        """`system`, `code` and `description`: an analyte's name, or else the source's."""
        names = {code: analyte.name for code, analyte in analytes().by_loinc.items()}
        standard = self._rules_for(train).drop_nulls("lowest")
        standard = standard.select(system="to_system", code="to_code").with_columns(
            description=pl.col("code").replace_strict(names, return_dtype=pl.String)
        )
        written = used_codes(train, "measurement").select(*CODE, "description")
        return pl.concat([standard, written]).unique(CODE, keep="first")

    def redact(self, train: Examples) -> None:
        """A rare test still finds its standard, as any new test does."""
        patients = _written(train).group_by(WRITTEN_TEST).agg(pl.col("patient").n_unique())
        common = patients.filter(pl.col("patient") >= MIN_PATIENTS).collect()
        self.rules = self.rules.join(common, on=WRITTEN_TEST, how="semi", maintain_order="left")
        self.answers.keep(common)

    def save(self, folder: Path) -> None:
        self.rules.write_parquet(folder / FILE)
        self.answers.save(folder)

    def load(self, folder: Path) -> None:
        self.rules = pl.read_parquet(folder / FILE, glob=False)
        self.answers.load(folder)

    def _rules_for(self, examples: Examples) -> pl.DataFrame:
        used = used_codes(examples, "measurement")
        if (
            not self._complete
            or self._complete[0] is not used
            or self._complete[1] is not self.rules
        ):
            new = used.join(self.rules, on=WRITTEN_TEST, how="anti", maintain_order="left")
            rules = _rules(new, _measures(new), self.rules)
            self._complete = used, self.rules, pl.concat([self.rules, rules])
        return self._complete[2]


def as_written(tests: pl.DataFrame) -> pl.DataFrame:
    """Rules that change nothing."""
    same = {standard: pl.col(name) for standard, name in _STANDARD.items()}
    return tests.select(*WRITTEN_TEST, **same, scale=1, shift=0, lowest=None, highest=None).cast(
        _SCHEMA
    )


def _written(examples: Examples) -> pl.LazyFrame:
    return written_measurements(examples, used_codes(examples, "measurement").select(WRITTEN_TEST))


def _counted_values(examples: Examples) -> pl.DataFrame:
    """Each `WRITTEN_TEST` and `value`, with its `len`. Results have few digits, so repeat.

    Where some say yes or no, they are also told apart by their `result`.
    """
    words = ["result"] * has_answer_words(examples)
    rows = _written(examples).group_by("spelling", "value", *words).len()
    counts = rows.collect(engine="streaming")
    counts = counts if words else counts.with_columns(result=pl.lit(None, pl.String))
    return counts.cast({"len": pl.Int64}).join(spellings(examples).table, on="spelling")


def _measures(tests: pl.DataFrame) -> list[Measure | None]:
    # Two codes of one name differ in something that it leaves out, such as the specimen.
    name = pl.when(~pl.col("shares").fill_null(False)).then(pl.coalesce("description", "code"))
    return [measure_of(*test) for test in tests.select(*TEST, name.alias("name"), "loinc").rows()]


def _rules(
    tests: pl.DataFrame, measures: list[Measure | None], learned: pl.DataFrame | None = None
) -> pl.DataFrame:
    """A test of no analyte goes to the first of its code's units that it converts to.

    Those are the `learned` ones if there are any, so that no other patient's rows decide.
    """
    earlier: dict[tuple[str, str], list[tuple]] = {}
    for rule in learned.rows() if learned is not None else ():
        earlier.setdefault(rule[:2], []).append(rule[4:])
    rules = []
    for test, measure in zip(tests.select(WRITTEN_TEST).rows(), measures, strict=True):
        siblings = earlier.setdefault(test[:2], [])
        rules.append((*test, *(rule := _rule(test, measure, siblings))))
        if learned is None:
            siblings.append(rule)
    return pl.DataFrame(rules, _SCHEMA, orient="row")


def _rule(test: tuple, measure: Measure | None, siblings: list[tuple]) -> tuple:
    system, code, unit, has_number = test
    # A row without a number often lacks the unit too, and goes where the code's others do.
    is_bare = not (has_number or unit)
    if is_bare and siblings:
        return siblings[0]
    if measure and (measure.scale or is_bare):
        analyte = measure.analyte
        rule = measure.scale or 1, measure.shift or 0, analyte.lowest, analyte.highest
        return "LOINC", analyte.loinc, analyte.unit, *rule
    for _, _, other, _, _, lowest, _ in siblings:
        if lowest is None and (found := conversion_within(code, unit, other)):
            return system, code, other, *found, None, None
    return system, code, unit, 1, 0, None, None


def _marked(rules: pl.DataFrame) -> pl.DataFrame:
    is_oxygen = (pl.col("to_code") == INSPIRED_OXYGEN) & pl.col("lowest").is_not_null()
    return rules.with_columns(may_be_share=is_oxygen)


def _converted(rows: pl.LazyFrame) -> pl.LazyFrame:
    """With the column `converted`, for rows that are joined to their `_marked` rules."""
    value, scale, shift = pl.col("value"), pl.col("scale"), pl.col("shift")
    scale = pl.when(pl.col("may_be_share") & (value <= 1)).then(100).otherwise(scale)
    # Rounded, so that 98.6 degrees Fahrenheit is the 37 that another row says.
    exact = (value * scale + shift).round(9)
    return rows.with_columns(
        converted=pl.when((scale == 1) & (shift == 0)).then(value).otherwise(exact)
    )


def _standardised(rows: pl.LazyFrame) -> pl.LazyFrame:
    rows = _converted(rows).filter(_IS_POSSIBLE).with_columns(value="converted")
    working = "converted", "may_be_share", "scale", "shift", "lowest", "highest"
    return rows.drop(*WRITTEN_TEST, *working).rename(_STANDARD)
