"""Deciding each visit's kind from the evidence that a format offers, and telling the user."""

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.ingest.staging import Staging
from ehrkit.core.ingest.visits.options import VisitKindOptions, kinds_by_code

_MOST_SHOWN = 20


def decide_kinds(staging: Staging, evidence: str, options: VisitKindOptions) -> None:
    """Make the temporary table `decided_visits`: the rows of the query `evidence`, with a `kind`.

    The query has `patient`, `key`, `parent`, `started` and `ended` (timestamps), `class` (the main
    code), `codes` (all that an override may name, the most specific first), `kind_by_class`,
    `kind_by_type`, `admitted` (whether an admission source is given), and any other columns.
    """
    overrides = kinds_by_code(options.visit_kind)
    pairs = ", ".join(f"{literal(code)}: {literal(kind)}" for code, kind in overrides.items())
    statement = load_sql(__package__, "kinds")
    staging.db.execute(statement.format(evidence=evidence, overrides=f"MAP {{{pairs}}}"))
    if overrides:
        _refuse_unused(staging, list(overrides))
    mapping = staging.db.execute(
        """SELECT coalesce(left(class, 60), 'none'), kind, count(*), reason
           FROM decided_visits GROUP BY ALL ORDER BY 3 DESC, 1, 2, 4"""
    ).fetchall()
    for code, kind, visits, reason in mapping[:_MOST_SHOWN]:
        staging.remark(f"Visit kind: {code} -> {kind} for {visits:,} ({reason}).")
    if rest := sum(row[2] for row in mapping[_MOST_SHOWN:]):
        staging.remark(f"Visit kind: {rest:,} more visits have rarer codes.")


def _refuse_unused(staging: Staging, codes: list[str]) -> None:
    rows = staging.db.execute(
        """SELECT lower(code) FROM (SELECT unnest(codes) AS code FROM decided_visits)
           WHERE code IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1"""
    ).fetchall()
    present = [code for (code,) in rows]
    for code in codes:
        if code not in present:
            commonest = ", ".join(known[:30] for known in present[:_MOST_SHOWN]) or "none"
            raise EhrkitError(
                f"--visit-kind names {code}, which no visit has. Common codes are: {commonest}."
            )
