"""Yes-or-no variables, read alike whether a source writes Yes, y, TRUE or 1."""

from pathlib import Path

import polars as pl

from ehrkit.core.base.answers import ANSWERS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.dictionary import CODE

_FILE = "answers.parquet"
_NAME, _VALUE = pl.concat_str(CODE, separator=" "), pl.col("value")
_WORD = pl.col("result").str.strip_chars().str.to_lowercase()
_SAID = _WORD.replace_strict(ANSWERS, default=None, return_dtype=pl.Float64)
_ANSWER = pl.when(_VALUE.is_null()).then(_SAID).when(_VALUE.is_in([0.0, 1.0])).then(_VALUE)
_LEAST_SHARE = 0.5
"""Of a variable's rows, those that say yes or no. The others may say unknown, or not asked."""


def has_answer_words(examples: Examples) -> bool:
    return bool(examples.snapshot.spellings.select(_SAID.is_not_null().any()).item())


class Answers:
    """Each such variable is read as most training rows wrote it: in words, or as 1 and 0."""

    codes = pl.DataFrame(schema={**dict.fromkeys(CODE, pl.String), "in_words": pl.Boolean})

    def learn(self, counts: pl.DataFrame) -> None:
        """From the `len` of each code's training rows with each `value` and `result`."""
        rows, is_number = pl.col("len"), _VALUE.is_not_null()
        answered = rows.filter(_ANSWER.is_not_null()).sum()
        found = counts.group_by(CODE).agg(
            in_words=2 * rows.filter(is_number).sum() < answered,
            is_yes_or_no=(_ANSWER.drop_nulls().n_unique() == 2)
            & ~(is_number & _ANSWER.is_null()).any()
            & (answered > _LEAST_SHARE * rows.sum()),
        )
        self.codes = found.filter("is_yes_or_no").select(*CODE, "in_words").sort(CODE)

    @property
    def has_words(self) -> bool:
        return self.codes["in_words"].any()

    def read(self, rows: pl.LazyFrame, examples: Examples) -> pl.LazyFrame:
        """Measurements of these examples, with `value` and `result` as in training."""
        if not (self.has_words or (len(self.codes) and has_answer_words(examples))):
            return rows
        in_words, as_number = (
            _NAME.is_in(self.codes.filter(in_words=form).select(_NAME).to_series().implode())
            & _ANSWER.is_not_null()
            for form in (True, False)
        )
        word = pl.when(_ANSWER == 1).then(pl.lit("yes")).otherwise(pl.lit("no"))
        return rows.with_columns(
            value=pl.when(as_number).then(_ANSWER).when(~in_words).then(_VALUE),
            result=pl.when(in_words).then(word).when(~as_number).then("result"),
        )

    def keep(self, codes: pl.DataFrame) -> None:
        self.codes = self.codes.join(codes, on=CODE, how="semi", maintain_order="left")

    def save(self, folder: Path) -> None:
        if len(self.codes):
            self.codes.write_parquet(folder / _FILE)

    def load(self, folder: Path) -> None:
        if (folder / _FILE).exists():
            self.codes = pl.read_parquet(folder / _FILE, glob=False)
