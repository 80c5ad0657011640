"""Which of the columns that nobody mapped may stay in the store, as patients' attributes."""

import re
from collections.abc import Collection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.staging import Staging

_USUAL_SUBGROUP = re.compile(
    r"(primary|preferred|admitting)?(race|ethnic(ity)?|raceethnicity|insur(er|ance)|pay[eo]r|language"
    r"|marital|religion|site|hospital|cent(er|re)|facility|clinic|region|country|state|smok(er|ing)"
    r"|education|arm)(name|id|group|type|status|code|category)?"
)
_IDENTIFYING = re.compile(
    r"(^|_)(first|last|middle|given|family|full|sur|fore|maiden|patient|pat|pt|[flm])?_?names?(_|$)"
    r"|^(first|last|middle|given|family|maiden)$|(^|_)(ssn|mrn|nhs|zip|zipcode|dob|tel|fax|kin)(_|$)"
    r"|social_?sec|passport|licen[cs]e|address|street|post(al)?_?code|phone|mobile|e_?mail"
)
_MOST_GROUPS = 250
_MOST_USUAL_GROUPS = 5000
_LEAST_MEAN_SIZE = 5
_LEAST_SIZE = 3


def keep_subgroups(staging: Staging, asked: Collection[str] = ()) -> None:
    """Drop the attributes that could tell who a patient is, unless the user `asked` for them.

    Call it once all patients are added, if their attributes come from unknown columns.
    """
    db = staging.db
    db.execute(
        """CREATE TEMP TABLE attribute_values AS
           SELECT key, value, count(*) AS patients
           FROM (SELECT unnest(map_entries(attributes), recursive := true) FROM staged_patients)
           GROUP BY ALL"""
    )
    found = db.execute(
        f"""SELECT key, count(*), sum(patients), min(patients) < {_LEAST_SIZE}
            FROM attribute_values GROUP BY key ORDER BY key"""
    ).fetchall()
    if absent := set(asked) - {key for key, *_ in found}:
        raise EhrkitError(
            f"--attributes names {', '.join(sorted(absent))}, but the patients' other columns with "
            f"any value are: {', '.join(key for key, *_ in found) or 'none'}."
        )
    whole: list[str] = []
    pooled: list[str] = []
    dropped: list[str] = []
    for key, groups, patients, has_rare in found:
        # In a handful of patients every value is rare, so the heading must decide.
        repeats = groups <= min(max(patients / 2, 10), _MOST_USUAL_GROUPS)
        if key in asked or (repeats and _USUAL_SUBGROUP.fullmatch(key.replace("_", ""))):
            whole.append(key)
        elif _IDENTIFYING.search(key) or groups > min(patients / _LEAST_MEAN_SIZE, _MOST_GROUPS):
            dropped.append(key)
        else:
            (pooled if has_rare else whole).append(key)
    if pooled or dropped:
        common = f"key IN {_list(pooled)} AND patients >= {_LEAST_SIZE}"
        stays = f"pair.key NOT IN {_list(pooled)} OR pair IN common"
        db.execute(
            f"""UPDATE staged_patients SET attributes = map_from_entries([
                    (pair.key, if({stays}, pair.value, 'other'))
                    FOR pair IN map_entries(attributes) IF pair.key NOT IN {_list(dropped)}
                ])
                FROM (
                    SELECT coalesce(list(struct_pack(key, value)), []) AS common
                    FROM attribute_values WHERE {common}
                )"""
        )
    db.execute("DROP TABLE attribute_values")
    for keys, fate in (
        (whole + pooled, "Kept as attributes, for subgroups: {}. No model sees them."),
        (pooled, "Values of {} that only one or two patients have are stored as `other`."),
        (dropped, "Not stored, as they could identify a patient: {}. --attributes keeps a column."),
    ):
        if keys:
            staging.remark(fate.format(", ".join(keys)))


def _list(texts: Collection[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"
