"""From the phrases in an example's notes to its scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ehrkit import Examples, Target, progress
from ehrkit.plugins.models.rules.rulebook import Rule, is_among, phrases_of
from ehrkit.text import mentions

_NOTES_AT_ONCE = 4096
_UNMENTIONED = "u|unknown|unmentioned"


class Sought(NamedTuple):
    status: str
    phrases: tuple[str, ...]
    unless: tuple[str, ...]


Finding = tuple[Sought, int | None]
"""Mentions, and the class that they show, if the target has it."""
Counter = Callable[[pl.Series, Sequence[Sought]], np.ndarray]


def count_mentions(texts: pl.Series, sought: Sequence[Sought]) -> np.ndarray:
    """Of shape (texts, sought). Phrases that overlap are one mention."""
    wanted = pl.DataFrame(
        [
            (column, each.status, phrase, phrase in each.unless)
            for column, each in enumerate(sought)
            for phrase in (*each.phrases, *each.unless)
        ],
        ["column", "sought", "term", "excepted"],
        orient="row",
    )
    reach = pl.col("end").cum_max().shift(fill_value=0).over("column", "text")
    found = (
        mentions(texts, wanted["term"], wildcards=True)
        .join(wanted, on="term")
        .sort("column", "text", "start", "end")
        .group_by(mention=(pl.col("start") >= reach).cum_sum())
        .agg(pl.first("column", "text", "status", "sought"), pl.any("excepted"))
        .filter(~pl.col("excepted"), pl.col("status") == pl.col("sought"))
    )
    counts = np.zeros((len(texts), len(sought)), np.int32)
    np.add.at(counts, (found["text"].to_numpy(), found["column"].to_numpy()), 1)
    return counts


def score(
    examples: Examples, targets: Sequence[tuple[Target, list[Rule]]], counter: Counter
) -> np.ndarray:
    """The first finding that an example has decides its class; more mentions score higher."""
    findings = [_findings(target, rules) for target, rules in targets]
    sought = [each for listed in findings for each, _ in listed]
    totals = iter(_totals(examples, sought, counter).T)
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
            (_sought("affirmed", [rule], field), _class(target, rule.class_name))
            for rule in rules
            if rule.class_name
            for field in ("keywords", "drugs")
        ),
        (_sought("affirmed", general, "keywords"), yes),
        (_sought("affirmed", general, "drugs"), implied),
        (_sought("uncertain", general, "keywords"), _class(target, "q|questionable")),
        (_sought("negated", general, "keywords"), no),
    ]


def _class(target: Target, names: str, otherwise: int | None = None) -> int | None:
    return next((i for i, name in enumerate(target.classes) if is_among(name, names)), otherwise)


def _sought(status: str, rules: list[Rule], field: str) -> Sought:
    phrases = phrases_of(getattr(rule, field) for rule in rules)
    return Sought(status, phrases, phrases_of(rule.unless for rule in rules))


def _totals(examples: Examples, sought: list[Sought], counter: Counter) -> np.ndarray:
    """Each count, summed over each example's notes."""
    links = examples.notes().select("row", "note").collect()
    totals = np.zeros((len(examples), len(sought)), np.int64)
    with progress("Reading notes", total=links["note"].n_unique()) as advance:
        for texts in examples.texts().collect_batches(chunk_size=_NOTES_AT_ONCE):
            counts = pl.from_numpy(counter(texts["text"], sought), orient="row")
            linked = counts.with_columns(texts["note"]).join(links, on="note")
            found = linked.drop("note").group_by("row").sum()
            totals[found["row"].to_numpy()] += found.drop("row").to_numpy()
            advance(len(texts))
    return totals
