"""The `custom` task."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator

from ehrkit import Design, EhrkitError, Exclusion, Source, Target, Task, TaskOptions
from ehrkit.sql import identifier, literal, one_query
from ehrkit.tasks import add_timeline_views, read_edited, target_with

if TYPE_CHECKING:
    from ehrkit import Trial

_REQUIRED = ("patient_id", "cutoff", "label")
_OPTIONAL = ("start", "groups", "split")
_STORE_ID = (
    "Return the store's own patient_id. Your own ids are in patients.source_id: join on that"
)


def _query_text(value: object) -> str:
    text = str(value).strip()
    is_file = isinstance(value, Path) or re.fullmatch(r"\S+|[^\n]*\.sql", text, re.IGNORECASE)
    return read_edited(Path(text).expanduser()) if is_file else text


class CustomOptions(TaskOptions):
    protocol: Literal["prospective"] = "prospective"
    """Your query is the design; its inputs are cut as in any prospective task."""
    query: Annotated[str, BeforeValidator(_query_text)]
    """SQL, or its file, returning patient_id, cutoff, label, and maybe start, groups, split."""


class Custom(Task):
    """Any cohort that a SQL query describes."""

    name = "custom"
    options: CustomOptions

    def design(self, source: Source) -> Design:
        types = self._run_query(source)
        add_timeline_views(source.db)
        target, label = Target("label"), "label"
        if types["label"].startswith(("VARCHAR", "ENUM")):
            target, label = _named_classes(source)
        question = "What is the label that your query gives?"
        if label != "label" and target.is_binary:
            question = f"Is the label that your query gives {target.classes[1]!r}?"
        kept = [identifier(name) for name in (*_REQUIRED[:2], *_OPTIONAL) if name in types]
        return Design(
            question=question,
            candidates=f"""
                SELECT {", ".join(kept)}, {label} AS label, died_by, birth_date
                FROM custom_rows JOIN lives USING (patient_id)""",
            entry=Exclusion("not returned by the query", remedy="try the query with `ehrkit sql`"),
            exclusions=(Exclusion("start after the cutoff", "start > cutoff"),),
            targets=(target,),
            tallies={
                "cutoff at or after death": "died_by <= cutoff",
                "cutoff before birth": "cutoff < birth_date",
            },
        )

    def _run_query(self, source: Source) -> dict[str, str]:
        """Fill the table `custom_rows`, and return the types of its columns."""
        query = one_query(source.db, self.options.query, "--query")
        source.db.execute(f"CREATE OR REPLACE TEMP TABLE custom_rows AS {query}")
        described = source.db.execute("DESCRIBE custom_rows").fetchall()
        types = {name.lower(): kind for name, kind, *_ in described}
        if missing := [name for name in _REQUIRED if name not in types]:
            raise EhrkitError(
                f"--query must return {', '.join(_REQUIRED)}, but it lacks {', '.join(missing)}. "
                f"It returns {', '.join(types)}: rename columns with AS."
            )
        if "INT" not in types["patient_id"]:
            raise EhrkitError(f"--query returns patient_id as {types['patient_id']}. {_STORE_ID}.")
        strangers = (
            "SELECT count(*) FROM custom_rows ANTI JOIN store.main.patients USING (patient_id)"
        )
        if unknown := source.db.execute(strangers).fetchall()[0][0]:
            raise EhrkitError(f"--query returns {unknown:,} rows of no known patient. {_STORE_ID}.")
        if types["label"].endswith("]"):
            raise EhrkitError("--query returns a list as label. Return one label for each row.")
        for name in ("cutoff", "start"):
            if not types.get(name, "DATE").startswith(("DATE", "TIMESTAMP", "VARCHAR", '"NULL"')):
                raise EhrkitError(
                    f"--query returns {name} as {types[name]}. Return a TIMESTAMP or a DATE."
                )
        return types

    @classmethod
    def check_options(cls, trial: "Trial") -> dict[str, Any]:
        stays = "SELECT patient_id, start_time AS cutoff, bool_or(died) AS label FROM visits"
        return {"query": f"{stays} GROUP BY ALL"}


def _named_classes(source: Source) -> tuple[Target, str]:
    """The target of text labels, and the expression for a label's class."""
    found = source.db.execute(
        "SELECT DISTINCT label::VARCHAR FROM custom_rows SEMI JOIN patients USING (patient_id) "
        "WHERE label IS NOT NULL"
    )
    target = target_with("label", (value for (value,) in found.fetchall()))
    if not target.classes:
        return Target("label"), "NULL"
    if len(target.classes) == 1:
        raise EhrkitError("--query gives every example the same label. It needs two or more.")
    return target, f"list_position([{', '.join(map(literal, target.classes))}], label::VARCHAR) - 1"
