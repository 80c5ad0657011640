"""Sex and age as two numbers, both 0 where unknown."""

from pathlib import Path

import polars as pl
from pydantic import BaseModel

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples

NAMES = ("sex (female)", "age")


class Demographics(BaseModel):
    """What training never showed stays 0 in new data too: no weight was learned for it."""

    has_sex: bool = False
    mean_age: float | None = None
    age_spread: float = 1.0

    @classmethod
    def learn(cls, train: Examples) -> "Demographics":
        has_sex = train.table["sex"].count() > 0
        ages = train.table["age"].drop_nulls().to_numpy()
        if not len(ages):
            return cls(has_sex=has_sex)
        return cls(has_sex=has_sex, mean_age=ages.mean(), age_spread=max(ages.std(), 1.0))

    @property
    def present(self) -> bool:
        return self.has_sex or self.mean_age is not None

    @property
    def units(self) -> list[str]:
        """What the two numbers mean."""
        age = f"(years - {self.mean_age or 0:.3g}) / {self.age_spread:.3g}"
        return ["1 if female, -1 if male, else 0", f"{age}, with ages over 89 as 90; 0 if unknown"]

    def columns(self, age: pl.Expr) -> list[pl.Expr]:
        """Both numbers, for a table with the column `sex`."""
        signs = {"F": 1, "M": -1} if self.has_sex else {}
        sex = pl.col("sex").replace_strict(signs, default=0, return_dtype=pl.Float32)
        standard = (age - pl.lit(self.mean_age, pl.Float64)) / self.age_spread
        return [sex.alias(NAMES[0]), standard.fill_null(0).cast(pl.Float32).alias(NAMES[1])]

    def redact(self, train: Examples) -> None:
        """The mean age of a few patients gives way to that of adults at large."""
        aged = train.table.drop_nulls("age")["patient"].n_unique()
        if self.mean_age is not None and aged < MIN_PATIENTS:
            self.mean_age, self.age_spread = 50.0, 20.0

    def save(self, folder: Path) -> None:
        (folder / "demographics.json").write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Demographics":
        return cls.model_validate_json((folder / "demographics.json").read_bytes())
