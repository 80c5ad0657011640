"""The codes of one kind of event that training patients have, grouped into features."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.files import digest
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import DATED, UNDESCRIBED, Channel
from ehrkit.core.features.icd import ICD9, ICD10, icd9_category, icd10_to_icd9
from ehrkit.core.features.options import CodeLevel
from ehrkit.core.models.model import FitContext

CODE = ["system", "code"]


def descriptions(examples: Examples) -> pl.DataFrame:
    """The source's dictionary, with one description for each code that has any."""
    described = examples.descriptions().filter(pl.col("description").str.strip_chars() != "")
    return described.group_by(CODE).agg(pl.col("description").min()).collect()


class Vocabulary(Channel):
    """A feature is an ICD-9 category (at the level `category`), a drug's name, or else one code."""

    codes: pl.DataFrame
    """Per training code: `system`, `code`, `description`, `patients`, and its feature's `name`.

    A shared copy's also has the feature's `rank` and the `digest` of the name that it once had.
    """

    def __init__(self, kind: str, level: CodeLevel) -> None:
        self.kind, self.level = kind, level

    def fit(self, train: Examples, context: FitContext) -> None:
        learn = partial(self._learn, train)
        self.load(context.cached("codes", [self.kind, self.level], learn, learned_from=train))

    def _learn(self, train: Examples, folder: Path) -> None:
        self.codes = (
            self._events(train)
            .select(*CODE, "patient")
            .unique()
            .group_by(CODE)
            .len("patients")
            .sort(CODE)
            .collect(engine="streaming")
            .join(descriptions(train), on=CODE, how="left", maintain_order="left")
        )
        self.codes = self.codes.with_columns(name=self._feature_names(self.codes))
        self.save(folder)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """A group is described by its commonest code, unless that is too rare to show."""
        commonest = self.codes.sort("patients", descending=True, maintain_order=True)
        name, description = pl.col("name"), pl.col("description")
        return (
            commonest.unique("name", keep="first")
            .sort(self._order)
            .select(
                "name",
                description=pl.when(name == _full_name())
                .then(description)
                .when(~name.str.starts_with("drug ") & (pl.col("patients") >= MIN_PATIENTS))
                .then("such as " + description),
            )
        )

    def featured(self, examples: Examples) -> pl.LazyFrame:
        features = self._look_up(examples).lazy()
        return self._events(examples).join(features, on=CODE, how="left").select(DATED)

    def redact(self, train: Examples) -> np.ndarray:
        """A rare code still finds its group, as any new code does."""
        patients = self.patients(train)
        kept = patients >= MIN_PATIENTS
        groups = self.labels.select("name", patients=patients).filter(kept)
        common = self.codes.filter(pl.col("patients") >= MIN_PATIENTS)
        common = common.join(groups, on="name", how="semi", maintain_order="left")
        codeless = groups.join(common, on="name", how="anti", maintain_order="left")
        self.codes = pl.concat([common, codeless], how="diagonal_relaxed").with_columns(UNDESCRIBED)
        self.labels = groups.select("name", UNDESCRIBED)
        self._hide_drug_names()
        return kept

    def _hide_drug_names(self) -> None:
        """A name from the dictionary may be what one patient's row called a common code."""
        name = pl.col("name")
        digests = pl.Series("digest", [*map(digest, self.codes["name"])], pl.String)
        commonest = _full_name().sort_by("patients", descending=True).first().over(name)
        is_code = (name == _full_name()).any().over(name)
        hidden = pl.when(name.str.starts_with("drug "), ~is_code)
        self.codes = self.codes.with_columns(digests, rank=name.rank("dense")).with_columns(
            name=hidden.then(pl.coalesce(commonest, "drug #" + pl.col("digest"))).otherwise(name)
        )

    @property
    def _order(self) -> str:
        return "rank" if "rank" in self.codes.columns else "name"

    def save(self, folder: Path) -> None:
        self.codes.write_parquet(folder / "codes.parquet")

    def load(self, folder: Path) -> None:
        self.codes = pl.read_parquet(folder / "codes.parquet", glob=False)

    def _events(self, examples: Examples) -> pl.LazyFrame:
        return examples.timeline("events").filter(kind=self.kind)

    def _look_up(self, examples: Examples) -> pl.DataFrame:
        """The examples' distinct codes, with their `feature` or null."""
        found = (
            self._events(examples)
            .select(CODE)
            .unique()
            .collect(engine="streaming")
            .join(descriptions(examples), on=CODE, how="left")
            .join(self.codes.select(*CODE, "name"), on=CODE, how="left")
        )
        # A code seen in training keeps its feature, whatever another source's dictionary says.
        new = found.filter(pl.col("name").is_null())
        names = self._feature_names(new)
        if "digest" in self.codes.columns:
            known = dict(self.codes.select("digest", "name").iter_rows())
            names = pl.Series([known.get(digest(name)) for name in names], dtype=pl.String)
        named = pl.concat([found.drop_nulls("name"), new.with_columns(name=names)])
        features = self.codes.sort(self._order).select(pl.col("name").unique(maintain_order=True))
        features = features.with_row_index("feature")
        return named.join(features, on="name", how="left")

    def _feature_names(self, codes: pl.DataFrame) -> pl.Series:
        system, code = pl.col("system"), pl.col("code")
        name = _full_name()
        if self.kind == "medication":
            # Only whole names are matched: cutting off a strength would also cut off the second
            # ingredient of "acetaminophen 325 mg / oxycodone 5 mg".
            drug = pl.col("description").str.strip_chars().str.to_lowercase()
            name = pl.coalesce(pl.when(system != "drug").then("drug " + drug), name)
        elif self.kind == "diagnosis" and self.level == "category":
            name = pl.when(system == ICD9).then(f"{ICD9} " + icd9_category(code)).otherwise(name)
            if codes["system"].is_in(ICD10).any():
                mapped = pl.lit(icd10_to_icd9(codes["code"], self._icd9_by_frequency()))
                group = pl.coalesce(f"{ICD9} " + mapped, f"{ICD10[0]} " + code.str.head(3))
                name = pl.when(system.is_in(ICD10)).then(group).otherwise(name)
        return codes.select(name).to_series()

    def _icd9_by_frequency(self) -> list[str]:
        categories = (
            self.codes.filter(system=ICD9)
            .group_by(category=icd9_category(pl.col("code")))
            .agg(pl.col("patients").sum())
            .sort("patients", "category", descending=[True, False])
        )
        return categories["category"].to_list()


def _full_name() -> pl.Expr:
    return pl.concat_str(CODE, separator=" ")
