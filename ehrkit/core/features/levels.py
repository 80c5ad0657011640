"""The features that a code stands for: itself, its category or ingredients, and its group."""

from collections.abc import Collection, Iterator

import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.features.dictionary import CODE
from ehrkit.core.features.icd import ICD9, ICD10, WHO, translate
from ehrkit.core.features.options import CodeLevel
from ehrkit.core.vocabulary.drugs import ingredients_for
from ehrkit.core.vocabulary.groupers import group_names, group_of
from ehrkit.core.vocabulary.icd import category

WHOLE, CATEGORY, GROUP = 0, 1, 2
FULL_NAME = pl.concat_str(CODE, separator=" ")
_COMMON_CODE, _COMMON_SHARE = 100, 0.05
"""A whole code needs this many training patients, or in a small cohort this share of them."""
_SYSTEM, _CODE = pl.col("system").replace(WHO), pl.col("code")
_SCHEMA = pl.Schema(
    dict.fromkeys([*CODE, "name"], pl.String()) | {"level": pl.Int8(), "title": pl.String()}
)


def feature_names(
    codes: pl.DataFrame,
    kind: str,
    level: CodeLevel,
    training: pl.DataFrame,
    revisions: Collection[str],
) -> pl.DataFrame:
    """A row for each feature of each code: `system`, `code`, `name`, `level` and any `title`.

    `training` has the training codes with their `patients`. At all levels, a diagnosis is also
    expressed in each of the `revisions` of ICD.
    """
    if kind == "medication":
        parts = _drugs(codes, level)
    elif level == "all":
        parts = _every_level(codes, training, revisions if kind == "diagnosis" else ())
    elif kind == "diagnosis" and level == "category":
        parts = iter([_named(codes, _icd9_categories(codes, training), CATEGORY)])
    else:
        parts = iter([_named(codes, FULL_NAME, WHOLE)])
    # A code of three characters is its own category, and counts as one.
    names = pl.concat([pl.DataFrame(schema=_SCHEMA), *parts], how="diagonal_relaxed")
    names = names.with_columns(pl.col("level").max().over("name"))
    return names.unique([*CODE, "name"], maintain_order=True).cast(_SCHEMA)


def backed_off(names: pl.DataFrame, patients: int) -> pl.DataFrame:
    """Without rare whole codes, and without codes and groups that add nothing to a category.

    `names` has the number of those `patients` who are `holders` of each feature.
    """
    level, holders = pl.col("level"), pl.col("holders")
    categories = names.filter(level=CATEGORY).select(*CODE, "holders")
    grouped = names.filter(level != CATEGORY).join(categories, on=CODE, suffix="_of_category")
    fewest = max(MIN_PATIENTS, min(_COMMON_CODE, _COMMON_SHARE * patients))
    is_rare = (level == WHOLE) & (holders < fewest)
    dropped = grouped.filter(is_rare | (holders == pl.col("holders_of_category")))
    return names.join(dropped, on="name", how="anti", maintain_order="left")


def _named(codes: pl.DataFrame, name: pl.Expr, level: int) -> pl.DataFrame:
    return codes.select(*CODE, name=name, level=pl.lit(level)).drop_nulls("name")


def _drugs(codes: pl.DataFrame, level: CodeLevel) -> Iterator[pl.DataFrame]:
    """By ingredient; a drug with none that is known goes by its whole name."""
    if level != "code":
        listed = pl.col("ingredients").str.split("|").fill_null([])
        found = [ingredients_for(*row) for row in codes.select(*CODE, "description", listed).rows()]
        codes = codes.with_columns(pl.Series("ingredients", found, pl.List(pl.String)))
        is_known = pl.col("ingredients").list.len() > 0
        known = codes.filter(is_known).explode("ingredients")
        yield _named(known, "drug " + pl.col("ingredients"), CATEGORY)
        codes = codes.remove(is_known)
    described = "drug " + pl.col("description").str.strip_chars().str.to_lowercase()
    yield _named(codes, pl.coalesce(pl.when(_SYSTEM != "drug").then(described), FULL_NAME), WHOLE)


def _icd9_categories(codes: pl.DataFrame, training: pl.DataFrame) -> pl.Expr:
    own = _SYSTEM + " " + category(_SYSTEM, _CODE)
    name = pl.when(_SYSTEM == ICD9).then(own).otherwise(FULL_NAME)
    if codes.select((_SYSTEM == ICD10).any()).item():
        mapped = f"{ICD9} " + pl.lit(translate(codes["code"], ICD9, training)["category"])
        name = pl.when(_SYSTEM == ICD10).then(pl.coalesce(mapped, own)).otherwise(name)
    return name


def _every_level(
    codes: pl.DataFrame, training: pl.DataFrame, revisions: Collection[str]
) -> Iterator[pl.DataFrame]:
    # A procedure is learned by its ICD-9 equivalents alone: no ICD-9 record could show the rest.
    learned = codes.filter(pl.col("parents").str.contains("ICD9Proc ")).join(training, on=CODE)
    own = codes.join(learned, on=CODE, how="anti", maintain_order="left")
    yield _named(own, _SYSTEM + " " + _CODE, WHOLE)
    yield _named(own, _SYSTEM + " " + category(_SYSTEM, _CODE), CATEGORY)
    for grouper in ("CCS", "CCSProc"):
        yield _groups(codes, codes, grouper)
    yield from _parents(codes)
    if ICD10 in revisions:
        yield _groups(codes, codes, "CCSR")
    if ICD9 in revisions:
        yield _named(codes, _type_of_diabetes(), CATEGORY)
    for into in revisions:
        others = codes.filter(_SYSTEM.is_in([ICD9, ICD10]), into != _SYSTEM)
        if others.is_empty():
            continue
        found = translate(others["code"], into, training)
        yield _named(others, f"{into} " + pl.lit(found["equivalent"]), WHOLE)
        yield _named(others, f"{into} " + pl.lit(found["category"]), CATEGORY)
        if into == ICD10:
            mapped = found.select(code=pl.coalesce("equivalent", "category"), system=pl.lit(into))
            yield _groups(others, mapped, "CCSR")


def _groups(codes: pl.DataFrame, grouped_as: pl.DataFrame, grouper: str) -> pl.DataFrame:
    return _titled(_named(codes, pl.lit(group_of(grouped_as, grouper), pl.String), GROUP), grouper)


def _parents(codes: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """What the store's vocabulary puts above a code, such as a procedure's group or equivalent."""
    parent = pl.col("parents")
    above = codes.drop_nulls("parents").with_columns(parent.str.split("|")).explode("parents")
    is_group, is_equivalent = (parent.str.starts_with(name) for name in ("CCSProc ", "ICD9Proc "))
    yield _named(above.remove(is_group | is_equivalent), parent, CATEGORY)
    yield _named(above.filter(is_equivalent), parent, WHOLE)
    yield _named(above.filter(is_equivalent), parent.str.extract(r"^\w+ \d\d", 0), CATEGORY)
    yield _titled(_named(above.filter(is_group), parent.str.replace(" ", ":"), GROUP), "CCSProc")


def _titled(groups: pl.DataFrame, grouper: str) -> pl.DataFrame:
    titles = group_names(grouper) if len(groups) and grouper != "CCSR" else {}
    name = pl.col("name")
    title = name.replace_strict(titles, default=None, return_dtype=pl.String)
    return groups.with_columns(name.str.replace(":", " "), title=title)


def _type_of_diabetes() -> pl.Expr:
    """ICD-9 has both in one category, and tells them apart by the fifth digit."""
    patterns = {1: f"^({ICD9} 250.[13]|{ICD10} E10)", 2: f"^({ICD9} 250.[02]|{ICD10} E11)"}
    return pl.coalesce(
        pl.when((_SYSTEM + " " + _CODE).str.contains(pattern)).then(pl.lit(f"{ICD9} 250, type {n}"))
        for n, pattern in patterns.items()
    )
