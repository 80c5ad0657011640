"""The codes of one kind of event that training patients have, grouped into features."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.files import digest
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import DATED, UNDESCRIBED, Channel
from ehrkit.core.features.dictionary import CODE, used_codes
from ehrkit.core.features.format1 import former_level
from ehrkit.core.features.icd import ICD9, ICD10, WHO
from ehrkit.core.features.levels import CATEGORY, FULL_NAME, backed_off, feature_names
from ehrkit.core.features.options import CodeLevel
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.vocabulary.icd import titles

_SMALLEST_REVISION = 0.1
"""The share of diagnoses from which a revision of ICD is worth translating the other into."""


class Vocabulary(Channel):
    """A code stands for one feature or several: see `feature_names`."""

    codes: pl.DataFrame
    """Per training code and feature: `system`, `code`, `description`, the code's `patients`, and
    the feature's `name`, `level` and `title`.

    A shared copy's also has the feature's `rank` and the `digest` of the name that it once had.
    """
    _found: tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame] | None = None

    def __init__(self, kind: str, level: CodeLevel) -> None:
        self.kind, self.level = kind, level

    def fit(self, train: Examples, context: FitContext) -> None:
        learn = partial(self._learn, train)
        self.load(context.cached("codes", [self.kind, self.level], learn, learned_from=train))

    def _learn(self, train: Examples, folder: Path) -> None:
        held = self._events(train).select(*CODE, "patient").unique().collect(engine="streaming")
        counts = held.group_by(CODE).len("patients")
        codes = used_codes(train, self.kind).join(counts, on=CODE, maintain_order="left")
        names = feature_names(codes, self.kind, self.level, codes, _revisions(codes))
        if self.level == "all" and self.kind != "medication":
            holders = held.lazy().join(names.lazy(), on=CODE).select("name", "patient").unique()
            counted = holders.group_by("name").len("holders").collect(engine="streaming")
            patients = train.table["patient"].n_unique()
            names = backed_off(names.join(counted, on="name"), patients).drop("holders")
        described = codes.select(*CODE, "description", "patients")
        self.codes = _with_icd_titles(described.join(names, on=CODE)).sort(*CODE, "name")
        self.save(folder)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """A category is described by its commonest code, unless that is too rare to show."""
        name, description = pl.col("name"), pl.col("description")
        commonest = self.codes.sort("patients", descending=True, maintain_order=True)
        own = (
            pl.when(name == FULL_NAME)
            .then(description)
            .when(~name.str.starts_with("drug ") & (pl.col("patients") >= MIN_PATIENTS))
            .then("such as " + description)
        )
        return (
            commonest.unique("name", keep="first")
            .sort(self._order)
            .select("name", description=pl.coalesce(pl.col("^title$"), own))
        )

    def featured(self, examples: Examples) -> pl.LazyFrame:
        features = self._look_up(examples).lazy()
        return self._events(examples).join(features, on=CODE, how="left").select(DATED)

    def coverage(self, examples: Examples) -> Coverage:
        """An event is known if any of its levels is."""
        known = self._look_up(examples).select(CODE).unique().with_columns(known=True)
        events = self._events(examples).join(known.lazy(), on=CODE, how="left")
        counts = events.select(pl.col("known").count(), pl.len())
        return Coverage(*counts.collect(engine="streaming").row(0))

    def redact(self, train: Examples) -> np.ndarray:
        """A rare code still finds its group, as any new code does."""
        patients = self.patients(train)
        kept = patients >= MIN_PATIENTS
        features = self.codes.select("name", pl.col("^(level|title)$")).unique("name")
        groups = self.labels.select("name", patients=patients).filter(kept)
        groups = groups.join(features, on="name", maintain_order="left")
        common = self.codes.filter(pl.col("patients") >= MIN_PATIENTS)
        common = common.join(groups, on="name", how="semi", maintain_order="left")
        codeless = groups.join(common, on="name", how="anti", maintain_order="left")
        self.codes = pl.concat([common, codeless], how="diagonal_relaxed").with_columns(UNDESCRIBED)
        self.labels = groups.select("name", UNDESCRIBED)
        self._hide_drug_names()
        return kept

    def _hide_drug_names(self) -> None:
        """Unless it is an ingredient, a name may be what one patient's row called a common code."""
        name = pl.col("name")
        digests = pl.Series("digest", [*map(digest, self.codes["name"])], pl.String)
        commonest = FULL_NAME.sort_by("patients", descending=True).first().over(name)
        is_code = (name == FULL_NAME).any().over(name)
        is_ingredient = pl.col("level") == CATEGORY if "level" in self.codes else pl.lit(False)
        hidden = pl.when(name.str.starts_with("drug "), ~is_code, ~is_ingredient)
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
        if "level" not in self.codes:
            self.level = former_level(self.kind, self.level)

    def _events(self, examples: Examples) -> pl.LazyFrame:
        rows = examples.timeline("events").filter(kind=self.kind)
        # Saves a pass over a timeline of millions of measurements.
        return rows if self.kind in examples.snapshot.spellings["kind"] else rows.clear()

    def _look_up(self, examples: Examples) -> pl.DataFrame:
        """`system`, `code` and `feature`, for each known feature of each code in the snapshot."""
        used = used_codes(examples, self.kind)
        if self._found and self._found[0] is used and self._found[1] is self.codes:
            return self._found[2]
        # A code seen in training keeps its features, whatever another source's dictionary says.
        new = used.join(self.codes, on=CODE, how="anti")
        training = self.codes.drop_nulls("code").unique(CODE)
        known = self.codes["name"]
        revisions = [each for each in (ICD9, ICD10) if known.str.starts_with(f"{each} ").any()]
        names = feature_names(new, self.kind, self.level, training, revisions).select(*CODE, "name")
        if "digest" in self.codes.columns:
            present = dict(self.codes.select("digest", "name").iter_rows())
            renamed = [present.get(digest(name)) for name in names["name"]]
            names = names.with_columns(pl.Series("name", renamed, pl.String))
        features = self.codes.sort(self._order).select(pl.col("name").unique(maintain_order=True))
        named = pl.concat([self.codes.select(*CODE, "name"), names])
        found = named.join(features.with_row_index("feature"), on="name").drop("name")
        self._found = used, self.codes, found
        return found


def _with_icd_titles(codes: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet often has codes and no descriptions."""
    undescribed = pl.col("description").is_null().all().over("name")
    named = pl.when(undescribed).then("name").str.split_exact(" ", 1).struct.rename_fields(CODE)
    found = titles(codes.select(named.struct.unnest()))
    return codes.with_columns(pl.col("title").fill_null(found))


def _revisions(codes: pl.DataFrame) -> list[str]:
    counts = dict(codes.group_by(pl.col("system").replace(WHO)).agg(pl.sum("patients")).rows())
    sizes = {each: counts.get(each, 0) for each in (ICD9, ICD10)}
    return [each for each, size in sizes.items() if size > _SMALLEST_REVISION * sum(sizes.values())]
