"""The `custom` task."""

import hashlib
import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import PlainSerializer, PlainValidator, model_validator

from ehrkit import (
    CommaSeparated,
    Design,
    Duration,
    EhrkitError,
    Exclusion,
    FollowUp,
    Source,
    Target,
    Task,
    TaskOptions,
    parse_duration,
    spell_duration,
)
from ehrkit.plugins.tasks.custom.format1 import rules_from_query
from ehrkit.plugins.tasks.custom.numbers import MISSING_WORDS, as_number
from ehrkit.sql import identifier, literal
from ehrkit.tasks import (
    AnyTarget,
    RegressionTarget,
    SurvivalTarget,
    add_timeline_views,
    checked_query,
    frozen_classes,
    read_edited,
    require_positive,
    text_labels,
)

if TYPE_CHECKING:
    import polars as pl

    from ehrkit import Trial

_TIMES = ("cutoff", "start", "window_end", "outcome_time")
_STORE_ID = "Return your own ids as source_id, or the store's patient_id"

# Letter case and spaces make no class of their own, and a word for a missing value is no negative.
_TIDY_LABELS = f"""
    CREATE OR REPLACE TEMP TABLE custom_rows AS
    SELECT * EXCLUDE (_word) REPLACE (
        if(_word IN {MISSING_WORDS}, NULL,
            min(trim(label::VARCHAR)) OVER (PARTITION BY _word)) AS label
    )
    FROM (SELECT *, lower(trim(label::VARCHAR)) AS _word FROM custom_rows)"""


class _Frame(str):
    """Stands for a data frame. A run records this text, and none of the rows."""

    PREFIX = "a data frame of "
    rows: "pl.DataFrame"


def _query_text(value: Any) -> str:
    if hasattr(value, "columns"):
        import polars as pl

        rows = pl.DataFrame(value.collect() if isinstance(value, pl.LazyFrame) else value)
        # A zone shows the clock on the hospital's wall, but UTC may have to be converted.
        zoned = pl.selectors.datetime() - pl.selectors.datetime(time_zone="UTC")
        rows = rows.with_columns(zoned.dt.replace_time_zone(None))
        digest = hashlib.sha256(rows.write_ndjson().encode()).hexdigest()
        value = _Frame(f"{_Frame.PREFIX}{rows.height} rows ({digest[:16]})")
        value.rows = rows
    if isinstance(value, _Frame):
        return value
    text = str(value).strip()
    is_file = isinstance(value, Path) or re.fullmatch(r"\S+|[^\n]*\.sql", text, re.IGNORECASE)
    return read_edited(Path(text).expanduser()) if is_file else text


def _put_on_source_clock(source: Source, column: str) -> None:
    """Read as it is, a cutoff in UTC would let in hours of the future west of Greenwich."""
    db, name = source.db, identifier(column)
    in_utc = rf"regexp_matches({name}::VARCHAR, ':\d\d(\.\d+)? ?(Z|UTC|\+00(:?00)?)$')"
    if not db.execute(f"FROM custom_rows WHERE {in_utc} LIMIT 1").fetchone():
        return
    # Format 1 has no clock, and stored every time that had a zone in UTC.
    [(clock,)] = db.execute(
        "SELECT coalesce(summary->>'clock', 'UTC') FROM store.main.sources "
        f"WHERE source = {literal(source.name)}"
    ).fetchall()
    if clock == "local":
        raise EhrkitError(
            f"--query returns {column} in UTC, but source {source.name} is on the hospital's "
            f"clock. Convert it, as in timezone('America/New_York', {column}::TIMESTAMPTZ). If "
            f"a file has local times with offsets, read them as text: "
            f"read_csv(FILE, types={{'{column}': 'VARCHAR'}})."
        )
    local = f"if({in_utc}, timezone({literal(clock)}, {name}::TIMESTAMPTZ), {name}::TIMESTAMP)"
    db.execute(f"ALTER TABLE custom_rows ALTER {name} TYPE TIMESTAMP USING {local}")


class CustomOptions(TaskOptions):
    protocol: Literal["prospective"] = "prospective"
    """Your query is the design; its inputs are cut as in any prospective task."""
    query: Annotated[str, PlainValidator(_query_text), PlainSerializer(str)]
    """SQL, or its file, returning source_id or patient_id, cutoff, label, and maybe more."""
    positive: Annotated[tuple[str, ...], CommaSeparated] = ()
    """The labels that are the outcome, as in died. All others are then negative."""
    target: Literal["classification", "regression", "survival"] = "classification"
    """regression takes a number as label; survival takes yes or no, and duration in days."""
    horizon: Duration | None = None
    """For survival: how far ahead to predict. By default, while a tenth are still followed."""
    unit: str = ""
    """For regression: the label's unit, for the report."""

    @model_validator(mode="after")
    def _fit_the_target(self) -> Self:
        for name, target in (("horizon", "survival"), ("unit", "regression")):
            if getattr(self, name) and self.target != target:
                raise ValueError(f"--{name} goes with --target {target}")
        if self.positive and self.target == "regression":
            raise ValueError("--positive names a class, and --target regression has none")
        return self


class _Label(NamedTuple):
    target: AnyTarget
    question: str
    expression: str
    frozen: dict[str, Any]
    further_columns: tuple[str, ...] = ()


class Custom(Task):
    """Any cohort that a SQL query describes."""

    name = "custom"
    options: CustomOptions

    def design(self, source: Source) -> Design:
        types = self._run_query(source)
        add_timeline_views(source.db)
        read = {"regression": self._number, "survival": self._time}.get(self.options.target)
        label = (read or self._class)(source, types)
        kept = [identifier(name) for name in (*_TIMES, "groups", "split") if name in types]
        kept += label.further_columns
        outcome_time = "outcome_time::TIMESTAMP" if "outcome_time" in types else "NULL"
        if self.options.target == "survival" and "duration" in types:
            outcome_time = "cutoff + to_seconds(if(isfinite(duration), duration * 86400, NULL))"
        return Design(
            question=label.question,
            candidates=f"""
                SELECT patient_id, {", ".join(kept)}, {label.expression} AS label,
                    lives.died_by, lives.birth_date
                FROM custom_rows JOIN lives USING (patient_id)""",
            entry=Exclusion("not returned by the query", remedy="try the query with `ehrkit sql`"),
            exclusions=(Exclusion("start after the cutoff", "start > cutoff"),),
            follow_up=FollowUp(outcome_time) if "window_end" in types else None,
            targets=(label.target,),
            tallies={
                "cutoff at or after death": "died_by <= cutoff",
                "cutoff before birth": "cutoff < birth_date",
            },
            frozen=label.frozen,
        )

    def design_unlabelled(self, source: Source, at: datetime | None) -> Design:
        frozen = source.frozen or rules_from_query(source, self.options.query, self._run_query)
        return super().design_unlabelled(replace(source, frozen=frozen), at)

    def _run_query(self, source: Source) -> dict[str, str]:
        """Fill the table `custom_rows`, and return the types of the query's columns."""
        db, text = source.db, self.options.query
        if isinstance(text, _Frame):
            db.register("given_rows", text.rows.to_arrow())
            text = "FROM given_rows"
        elif text.startswith(_Frame.PREFIX):
            raise EhrkitError(
                f"This run's labels came from {text}, which the run does not keep. "
                "Score other patients with `predict`, and compare the risks with your labels."
            )
        query, types = checked_query(source, text, "--query")
        if missing := [name for name in ("cutoff", "label") if name not in types]:
            raise EhrkitError(
                f"--query must return cutoff and label, but it lacks {', '.join(missing)}. "
                f"It returns {', '.join(types)}: rename columns with AS."
            )
        if types["label"].endswith("]"):
            raise EhrkitError("--query returns a list as label. Return one label for each row.")
        for name in _TIMES:
            if not types.get(name, "DATE").startswith(("DATE", "TIMESTAMP", "VARCHAR", '"NULL"')):
                raise EhrkitError(
                    f"--query returns {name} as {types[name]}. Return a TIMESTAMP or a DATE."
                )
        db.execute(f"CREATE OR REPLACE TEMP TABLE custom_rows AS {query}")
        for name in types.keys() & _TIMES:
            _put_on_source_clock(source, name)
        strangers = "FROM custom_rows ANTI JOIN store.main.patients USING (patient_id)"
        if unknown := db.execute(f"SELECT count(*) {strangers}").fetchall()[0][0]:
            raise EhrkitError(f"--query returns {unknown:,} rows of no known patient. {_STORE_ID}.")
        return types

    def _class(self, source: Source, types: dict[str, str]) -> _Label:
        target, label = Target("label"), "label"
        if self.options.positive or types["label"].startswith(("VARCHAR", "ENUM")):
            target, label = self._named_classes(source)
        question = "What is the label that your query gives?"
        if label != "label" and target.is_binary:
            question = f"Is the label that your query gives {target.classes[1]!r}?"
        return _Label(target, question, label, frozen_classes([target]))

    def _number(self, source: Source, types: dict[str, str]) -> _Label:
        unit = self.options.unit or ("days" if types["label"] == "INTERVAL" else "")
        question = f"What is the number that your query gives{f', in {unit}' if unit else ''}?"
        number = as_number(source, "label", types)
        return _Label(RegressionTarget("label", unit), question, number, {})

    def _time(self, source: Source, types: dict[str, str]) -> _Label:
        if "duration" not in types and not {"window_end", "outcome_time"} <= types.keys():
            raise EhrkitError(
                "With --target survival, --query must also return duration: the days from the "
                f"cutoff to the event or to the end of follow-up. It returns {', '.join(types)}."
            )
        event, horizon = self._class(source, types), self.options.horizon
        # Of several other labels one may be a death, which must not pass for lost follow-up.
        others = f"SELECT count(DISTINCT label) FROM custom_rows WHERE {event.expression} = 0"
        unexplained = "competing" not in types and source.db.execute(others).fetchall()[0][0] > 1
        if event.target.kind != "binary" or unexplained:
            raise EhrkitError(
                "With --target survival, the label says whether the event happened, but it takes "
                "more than two values. Name the event with --positive, and mark a death that "
                "came first in a column competing."
            )
        columns = ["competing"] if "competing" in types else []
        if types.get("competing") == "VARCHAR":
            word = "lower(trim(competing))"
            columns = [f"if({word} IN {MISSING_WORDS}, NULL, {word}) AS competing"]
        if "duration" in types:
            columns.append(f"{as_number(source, 'duration', types)} AS duration")
        days = parse_duration(horizon) / timedelta(days=1) if horizon else None
        within = f", within {spell_duration(horizon)}" if horizon else ""
        question = f"When will the event that your query gives happen{within}?"
        return event._replace(
            target=SurvivalTarget("label", days), question=question, further_columns=(*columns,)
        )

    def _named_classes(self, source: Source) -> tuple[Target, str]:
        """The target of text labels, and the expression for a label's class."""
        source.db.execute(_TIDY_LABELS)
        found = source.db.execute(
            "SELECT DISTINCT label::VARCHAR FROM custom_rows SEMI JOIN patients USING (patient_id) "
            "WHERE label IS NOT NULL"
        )
        if not (values := [value for (value,) in found.fetchall()]):
            return Target("label"), "NULL"
        require_positive(source, self.options.positive, values)
        target, label = text_labels(
            source, "label", values, "label::VARCHAR", self.options.positive
        )
        if len(target.classes) == 1:
            raise EhrkitError("--query gives every example the same label. It needs two or more.")
        return target, label

    @classmethod
    def check_options(cls, trial: "Trial") -> dict[str, Any]:
        stays = "SELECT patient_id, start_time AS cutoff, bool_or(died) AS label FROM visits"
        return {"query": f"{stays} GROUP BY ALL"}
