"""Where MIMIC's charts, fluids, cultures, administrations and transfers go in the store."""

from dataclasses import replace

from ehrkit.adapters.mimic.layouts import OF_ADMISSION, Layout, dictionary

ITEM = "MIMIC-ITEM"
COMA_SCORE_PARTS = ("220739", "223900", "223901")
"""MetaVision charts no total."""

_ITEM_ID = "tidy_id(itemid::VARCHAR)"
# Under the drug's own code, the total of an infusion would be taken for another dose.
_TOTAL_ID = f"{_ITEM_ID} || '/total'"
# The chart items that have the LOINC code of a lab item, and would count its results twice.
_COPIED_LABS = """
    776 778 780 1126 1529 220228 220235 220545 220546 220581 220587 220602 220603 220615 220621
    220624 220632 220635 220644 220645 220650 220734 223830 224828 225612 225624 225625 225634
    225638 225639 225640 225641 225642 225643 225651 225667 225668 225671 225672 225677 225684
    225690 225693 225695 225698 226534 226536 226537 226540 227073 227429 227441 227442 227443
    227444 227445 227456 227457 227464 227465 227466 227467 227468 227470 227471 229357 229358
    229359 229360 229361 229761
"""
LAB_COPIES = {
    "a copy of a result in labevents": (f"{_ITEM_ID} IN (SELECT unnest({_COPIED_LABS.split()}))")
}
_REWRITTEN = {"rewritten": "statusdescription = 'Rewritten'"}
_CANCELLED = {"cancelled": "try_cast(cancelreason AS INTEGER) > 0"}
_HAS_RATE = "NOT is_blank(rate::VARCHAR)"
_CULTURED = "if(is_blank(charttime::VARCHAR), chartdate::VARCHAR, charttime::VARCHAR)"
_GIVEN = "(?i)^(delayed |partial )?(administered|applied|(re)?started|rate change)|applied new"


def _events(
    kind: str, system: str, code: str, required: str, skip: dict[str, str], **columns: str
) -> Layout:
    return Layout(
        "events",
        f"subject_id hadm_id {required}",
        {**OF_ADMISSION, "kind": f"'{kind}'", "system": f"'{system}'", "code": code, **columns},
        skip=skip,
    )


def _items(kind: str, required: str, skip: dict[str, str], **columns: str) -> Layout:
    columns = {"time": "charttime", "known_at": "storetime", **columns}
    return _events(kind, ITEM, _ITEM_ID, f"itemid storetime {required}", skip, **columns)


def _errors(column: str) -> dict[str, str]:
    return {"marked as an error": f"try_cast({column} AS INTEGER) = 1"} if column else {}


def _charts(error: str = "") -> Layout:
    required = f"charttime value valuenum valueuom {error}"
    columns = {"value": "valuenum", "value_text": "value", "unit": "valueuom"}
    return _items("measurement", required, _errors(error), **columns)


def _outputs(error: str = "") -> Layout:
    required = f"charttime value valueuom {error}"
    return _items("measurement", required, _errors(error), value="value", unit="valueuom")


def _inputs(skip: dict[str, str], more: str = "") -> Layout:
    """A rate is known once it is entered, but the amount that it gave only when it has ended."""
    required = f"starttime endtime amount amountuom rate rateuom statusdescription {more}"
    # ISO times sort as text.
    ended = "greatest(endtime::VARCHAR, storetime::VARCHAR)"
    given = _items(
        "medication",
        required,
        skip,
        time="starttime",
        known_at=f"if({_HAS_RATE}, storetime::VARCHAR, {ended})",
        value=f"if({_HAS_RATE}, rate, amount)",
        unit=f"if({_HAS_RATE}, rateuom, amountuom)",
    )
    skip = skip | {"no infusion": f"NOT ({_HAS_RATE})", "no end": "is_blank(endtime::VARCHAR)"}
    columns = {"time": "endtime", "known_at": "storetime", "value": "amount", "unit": "amountuom"}
    totals = _events("measurement", ITEM, _TOTAL_ID, "", skip, **columns)
    return given.then("totals of infusions", totals)


def _procedures(skip: dict[str, str], more: str = "") -> Layout:
    """The value, a duration, is left out: it would tell when the procedure will end."""
    return _items("procedure", f"starttime statusdescription {more}", skip, time="starttime")


def _cultures(specimen: str, more: str = "", **clocks: str) -> Layout:
    """A result with no time of its own waits for the discharge."""
    required = f"chartdate charttime spec_type_desc org_name ab_name interpretation {more}"
    isolate = f"subject_id, hadm_id, {_CULTURED}, {specimen}, org_name"
    order = clocks.get("known_at", "ab_name")
    again = f"row_number() OVER (PARTITION BY {isolate} ORDER BY {order}) > 1"
    clocks |= {"time": _CULTURED, "billed": "true"}
    organisms = _events(
        "measurement",
        "MIMIC-CULTURE",
        specimen,
        required,
        {"no specimen": f"tidy({specimen}) IS NULL", "another row of the same organism": again},
        result="coalesce(tidy(org_name), 'no organism listed')",
        **clocks,
    )
    skip = {"no antibiotic": "tidy(ab_name) IS NULL"}
    tested = _events(
        "measurement",
        "MIMIC-SUSCEPTIBILITY",
        "ab_name",
        "",
        skip,
        result="interpretation",
        **clocks,
    )
    return organisms.with_dates().then("susceptibilities", tested.with_dates())


def _places(system: str, code: str, time: str, required: str) -> Layout:
    skip = {"names no place, as a discharge does": f"tidy({code}) IS NULL"}
    return _events("other", system, code, f"{time} {required}", skip, time=time, billed="false")


_DRG_SYSTEM = "'DRG-' || tidy(drg_type)"
_DRGS = Layout(
    "events",
    "subject_id hadm_id drg_type drg_code description",
    {
        **OF_ADMISSION,
        "kind": "'other'",
        "system": _DRG_SYSTEM,
        "code": "drg_code",
        "billed": "true",
    },
).then("names", dictionary("", _DRG_SYSTEM, "drg_code", "description"))
_TOTALS = replace(
    dictionary("", f"'{ITEM}'", _TOTAL_ID, "tidy(label) || ', total infused'"),
    skip={"an item of CareVue": "try_cast(itemid AS INTEGER) < 220000"},
)
_OF_BOTH = {
    "drgcodes": _DRGS,
    "services": _places("MIMIC-SERVICE", "curr_service", "transfertime", "curr_service"),
    "d_items": dictionary("itemid label", f"'{ITEM}'", _ITEM_ID, "label").then(
        "totals of infusions", _TOTALS
    ),
}
_HAS_AMOUNT = "NOT is_blank(amount::VARCHAR)"
_WARD = "coalesce(tidy(curr_careunit), if(is_blank(curr_wardid::VARCHAR), NULL, 'ward'))"

BEDSIDE_III = {
    "chartevents": _charts("error"),
    "outputevents": _outputs("iserror"),
    # In CareVue an amount is charted at the end of its hour, and a rate at its start.
    "inputevents_cv": _items(
        "medication",
        "charttime amount amountuom rate rateuom",
        {},
        value=f"if({_HAS_AMOUNT}, amount, rate)",
        unit=f"if({_HAS_AMOUNT}, amountuom, rateuom)",
    ),
    "inputevents_mv": _inputs(_REWRITTEN | _CANCELLED, "cancelreason"),
    "procedureevents_mv": _procedures(_REWRITTEN | _CANCELLED, "cancelreason"),
    "microbiologyevents": _cultures("spec_type_desc"),
    "transfers": _places("MIMIC-UNIT", _WARD, "intime", "curr_careunit curr_wardid"),
    **_OF_BOTH,
}

BEDSIDE_IV = {
    "chartevents": _charts(),
    "outputevents": _outputs(),
    "inputevents": _inputs(_REWRITTEN),
    "procedureevents": _procedures(_REWRITTEN),
    "microbiologyevents": _cultures(
        "concat_ws(': ', tidy(spec_type_desc), tidy(test_name))",
        "test_name storedate storetime",
        # Outside an admission there is no discharge to wait for. Cultures are final within a week.
        known_at="""coalesce(tidy(storetime::VARCHAR), tidy(storedate::VARCHAR), if(
            is_blank(hadm_id::VARCHAR), (try_cast(chartdate AS DATE) + 7)::VARCHAR, NULL))""",
    ),
    "emar": _events(
        "medication",
        "MIMIC-EMAR",
        "lower(medication)",
        "charttime storetime medication event_txt",
        {
            "no code": "tidy(medication) IS NULL",
            "not given, or only checked": f"regexp_matches(event_txt, '{_GIVEN}') IS NOT true",
        },
        time="charttime",
        known_at="storetime",
    ),
    "omr": Layout(
        "events",
        "subject_id chartdate result_name result_value",
        {
            "patient_id": "subject_id",
            "time": "chartdate",
            "kind": "'measurement'",
            "system": "'MIMIC-OMR'",
            "code": "result_name",
            "value": "result_value",
        },
    ).with_dates(),
    "transfers": _places("MIMIC-UNIT", "nullif(careunit, 'UNKNOWN')", "intime", "careunit"),
    **_OF_BOTH,
}
