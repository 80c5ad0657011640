"""From the phrases in an example's notes to its scores."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ehrkit import Examples, Target, progress
from ehrkit.plugins.models.rules.rulebook import Rule, is_among, phrase_pattern
from ehrkit.text import DENIED, DOUBTED, OTHERS, polars_without

_NOTES_AT_ONCE = 4096
_UNMENTIONED = "u|unknown|unmentioned"

Finding = tuple[pl.Expr, int | None]
"""A count of mentions in one note, and the class that they show, if the target has it."""


def score(examples: Examples, targets: Sequence[tuple[Target, list[Rule]]]) -> np.ndarray:
    """The first finding that an example has decides its class; more mentions score higher."""
    findings = [_findings(target, rules) for target, rules in targets]
    totals = iter(_count(examples, [count for listed in findings for count, _ in listed]).T)
    scores = []
    for (target, _), listed in zip(targets, findings, strict=True):
        decided = np.full(len(examples), _class(target, _UNMENTIONED) or 0)
        strength = np.zeros(len(examples))
        for _, shown in listed:
            count = next(totals)
            if shown is not None:
                first = (count > 0) & (strength == 0)
                decided[first], strength[first] = shown, np.log1p(count[first])
        signs = np.where(decided[:, None] == np.array(target.scored_classes), 1, -1)
        scores.append(signs * (1 + strength[:, None]))
    return np.hstack(scores)


def _findings(target: Target, rules: list[Rule]) -> list[Finding]:
    """What may be found, strongest first."""
    general = [rule for rule in rules if not rule.class_name]
    yes = _class(target, "y|yes|smoker|ever", otherwise=len(target.classes) - 1)
    no = _class(target, "n|no|non-smoker|never", otherwise=0)
    # A label set that tells the unmentioned apart asks what the text says, not what drugs imply.
    implied = yes if _class(target, _UNMENTIONED) is None else None
    return [
        *(
            (_mentions("certain", [rule], field), _class(target, rule.class_name))
            for rule in rules
            if rule.class_name
            for field in ("keywords", "drugs")
        ),
        (_mentions("certain", general, "keywords"), yes),
        (_mentions("certain", general, "drugs"), implied),
        (_mentions("undenied", general, "keywords"), _class(target, "q|questionable")),
        (_mentions("all", general, "keywords") - _mentions("undenied", general, "keywords"), no),
    ]


def _class(target: Target, names: str, otherwise: int | None = None) -> int | None:
    return next((i for i, name in enumerate(target.classes) if is_among(name, names)), otherwise)


def _mentions(reading: str, rules: list[Rule], field: str) -> pl.Expr:
    pattern = phrase_pattern(getattr(rule, field) for rule in rules)
    if not pattern:
        return pl.lit(0)
    text = pl.col(reading)
    if unless := phrase_pattern(rule.unless for rule in rules):
        text = text.str.replace_all(unless, " ")
    return text.str.count_matches(pattern).cast(pl.Int32)


def _count(examples: Examples, counts: list[pl.Expr]) -> np.ndarray:
    """Each count, summed over each example's notes."""
    links = examples.notes().select("row", "note").collect()
    totals = np.zeros((len(examples), len(counts)), np.int64)
    with progress("Reading notes", total=links["note"].n_unique()) as advance:
        for texts in examples.texts().collect_batches(chunk_size=_NOTES_AT_ONCE):
            found = (
                texts.lazy()
                .select("note", all=polars_without(pl.col("text").str.to_lowercase(), OTHERS))
                .with_columns(undenied=polars_without(pl.col("all"), DENIED))
                .with_columns(certain=polars_without(pl.col("undenied"), DOUBTED))
                .select("note", *(count.alias(str(i)) for i, count in enumerate(counts)))
                .join(links.lazy(), on="note")
                .drop("note")
                .group_by("row")
                .sum()
                .collect()
            )
            totals[found["row"].to_numpy()] += found.drop("row").to_numpy()
            advance(len(texts))
    return totals
