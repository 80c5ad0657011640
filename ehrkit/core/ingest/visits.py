"""What visits show without saying so: their kind, how they ended, whether their dates are real."""

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.ingest.options import VisitKindOptions, kinds_by_code
from ehrkit.core.ingest.staging import Staging

_MOST_SHOWN = 20
_DEAD = r"\b(exp|expired|died|dead|death|deceased|funeral|morgue)\b"
_ALIVE = r"home|snf|nursing|rehab|hospice|advice|transfer|long|psy|hosp|facility|admitted"


def decide_kinds(staging: Staging, evidence: str, options: VisitKindOptions) -> None:
    """Make the temporary table `decided_visits`: the rows of the query `evidence`, with a `kind`.

    The query has `patient`, `key`, `parent`, `started` and `ended` (timestamps), `class` (the main
    code), `codes` (all that an override may name, the most specific first), `kind_by_class`,
    `kind_by_type`, `admitted` (whether an admission source is given), and any other columns.
    """
    overrides = kinds_by_code(options.visit_kind)
    pairs = ", ".join(f"{literal(code)}: {literal(kind)}" for code, kind in overrides.items())
    statement = load_sql(__package__, "sql/visit_kinds")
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


def died_by_destination(words: str) -> str:
    """SQL for `died`, from SQL for where the patient went. An unknown code decides nothing."""
    text = f"replace(lower({words}), '_', ' ')"
    return f"""CASE
        WHEN regexp_matches({text}, '{_DEAD}') THEN true
        WHEN regexp_matches({text}, '{_ALIVE}') THEN false
    END"""


def notice_shifted_dates(staging: Staging, times: str) -> None:
    """Mark the source as date-shifted if the query `times` mostly gives moments yet to come."""
    query = f"SELECT avg((time > now()::TIMESTAMP)::INTEGER) > 0.5 FROM ({times}) AS times(time)"
    [(shifted,)] = staging.db.execute(query).fetchall()
    if shifted:
        staging.date_shifted = True
        staging.remark("Most dates lie in the future, so they are taken to be shifted per patient.")
