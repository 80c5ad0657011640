"""A first mapping, from the files' headings. It never guesses when a variable became known."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence

from ehrkit import Staging
from ehrkit.adapters.table.columns import LAYOUT, find_headings
from ehrkit.ingest import InputTable

# Headings without their underscores, the likeliest first.
_ROLES = {
    "patient_id": "(patient|subject|person|pat|pt|member|participant)(id|nbr|no|num|number|key)?"
    "|mrn|id|recordid|studyid|sno",
    "visit_id": "(encounter|visit|hadm|stay|admission|enc)(id|nbr|no|num|number|key)|csn",
    "sex": "sex|gender",
    "age": "age(years|yrs|atadmission)?",
    "birth_date": "birthdate|dateofbirth|dob|born",
    "death_time": "death(date|time)|dateofdeath|dod",
    "start_time": "(admission|admit|adm|start)(date|time|datetime|dt|dttm)"
    "|dateofadmission|admitted(at|on)?",
    "end_time": "(discharge|disch|end)(date|time|datetime|dt|dttm)"
    "|dateofdischarge|discharged(at|on)?",
    "died": "died(in)?hospital|inhospital(death|mortality)|hospitalexpireflag",
    "time": r"\w*(date|datetime|timestamp|dttm)|(chart|result|event|sample)?time",
    "hours": "hours?",
    "days": "day",
}
_CODES = {
    "diagnoses": r"(dx|diag|diagnosis)\d+|diagnoses",
    "procedures": r"(px|proc|procedure)\d+|procedures",
}
_PERHAPS_DEATH = re.compile("outcome|death|died|dead|deceased|mortality|expire|(^|vital_?)status$")
_ADVICE = """\
# Move each undecided column to the list that says when it became known. A model sees it only
# from then on. Outcomes are never shown to a model. `a .. b` is every column from a to b.
known_at_start: []   # at admission, or at baseline
{at_time}known_at_end: []     # at discharge
outcomes: []
ignore: []
"""


def draft_mapping(staging: Staging, tables: Sequence[tuple[str, InputTable]]) -> str:
    """`tables` has each file's stem, and its rows."""
    blocks = [
        (table.name, "".join(_block(staging, stem, table, alone=len(tables) == 1)))
        for stem, table in tables
    ]
    if len(blocks) == 1:
        return blocks[0][1]
    return "files:\n" + "".join(
        f"  {_quoted(name)}:\n{textwrap.indent(block, '    ')}" for name, block in blocks
    )


def _block(staging: Staging, stem: str, table: InputTable, alone: bool) -> Iterator[str]:
    written = dict(zip(table.columns, table.headings or table.columns, strict=True))
    plain = {name.replace("_", ""): name for name in table.columns}
    roles: dict[str, str] = {}
    for role, pattern in _ROLES.items():
        for name in (name for key, name in plain.items() if re.fullmatch(pattern, key)):
            if name not in roles.values():
                roles.setdefault(role, name)
    if "time" in roles and _is_duration(staging, table, roles["time"]):
        del roles["time"]
    if long := _long_table(stem, table, alone):
        yield f"table: {long}\n"
        roles = {k: v for k, v in roles.items() if k in sum(LAYOUT[long], ())}
        roles |= find_headings(long, table, {})
    yield "columns:\n"
    if "patient_id" not in roles:
        yield "  # patient_id: HEADING   (without it, each row is a patient)\n"
    if not long and not {"start_time", "time"} & set(roles):
        yield "  # start_time: HEADING   (the admission date, if there is one; likewise end_time)\n"
    if not long and "died" not in roles:
        yield "  # died: HEADING   (a column that says who died in the stay)\n"
    for role, name in roles.items():
        yield f"  {role}: {_column(staging, table, role, name, _quoted(written[name]))}\n"
    if long:
        return
    rest = [name for name in table.columns if name not in roles.values()]
    for fate, pattern in _CODES.items():
        if found := [name for name in rest if re.fullmatch(pattern, name.replace("_", ""))]:
            yield f"{fate}: [{', '.join(_quoted(written[name]) for name in found)}]\n"
            rest = [name for name in rest if name not in found]
    is_timed = {"time", "hours", "days"} & set(roles)
    yield _ADVICE.format(at_time="known_at_time: []    # at the row's time\n" if is_timed else "")
    yield "undecided:\n"
    for name in rest:
        heading = _quoted(written[name] or name)
        is_death = "died" not in roles and _PERHAPS_DEATH.search(name)
        hint = f"   # if it says who died in the stay, move it to columns, as died: {heading}"
        yield f"  - {heading}{hint * bool(is_death)}\n"


def _is_duration(staging: Staging, table: InputTable, name: str) -> bool:
    """Survival data calls the days of follow-up `time`. Excel's numbers for dates are larger."""
    number = f"try_cast({table.optional(name)}::VARCHAR AS DOUBLE)"
    with table.scan(staging.db) as rows:
        query = f"SELECT median({number}) < 10000 FROM {rows} AS input"
        return bool(staging.db.execute(query).fetchall()[0][0])


def _long_table(stem: str, table: InputTable, alone: bool) -> str | None:
    """The store table that a file with a row for each record seems to be."""
    if stem in LAYOUT and not alone:
        return stem
    if "code" in find_headings("events", table, {}) and len(table.columns) < 15:
        return "events"
    return "notes" if "text" in table.columns else None


def _column(staging: Staging, table: InputTable, role: str, name: str, heading: str) -> str:
    if role not in ("patient_id", "sex"):
        return heading
    text = f"tidy_id({table.optional(name)}::VARCHAR)"
    with table.scan(staging.db) as rows:
        [(empty, numbers)] = staging.db.execute(
            f"""SELECT avg(({text} IS NULL)::INTEGER), list(DISTINCT {text} ORDER BY {text})
                    FILTER (regexp_full_match({text}, '\\d'))
                FROM {rows} AS input"""
        ).fetchall()
    if role == "patient_id" and (empty or 0) > 0.2:
        return f"{{heading: {heading}, fill_down: yes}}   # an empty id repeats the one above"
    if role == "sex" and numbers:
        unknown = ", ".join(f"{number}: unknown" for number in numbers)
        return f"{{heading: {heading}, recode: {{{unknown}}}}}   # write F or M for each"
    return heading


def _quoted(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"\w[\w ./()%-]*", text) else json.dumps(text, ensure_ascii=False)
