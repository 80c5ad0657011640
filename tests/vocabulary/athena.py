"""A small invented vocabulary in Athena's layout, and OMOP patients who use it."""

import zipfile

CONCEPTS = {
    10: ("SNOMED", "84114007", "Heart failure"),
    11: ("SNOMED", "42343007", "Congestive heart failure"),
    12: ("SNOMED", "83291003", '"Cor" pulmonale'),
    13: ("SNOMED", "38341003", "Hypertensive disorder"),
    14: ("SNOMED", "195111005", 'Heart failure of a 5" model'),
    20: ("ICD10CM", "I50.9", "Heart failure, unspecified"),
    21: ("ICD10CM", "I11.0", "Hypertensive heart disease with heart failure"),
    22: ("ICD10CM", "I10", "Essential hypertension"),
    30: ("ATC", "N06A", "ANTIDEPRESSANTS"),
    31: ("RxNorm", "36437", "sertraline"),
    32: ("RxNorm", "312940", "Product 25 MG Oral Tablet"),
    33: ("NDC", "00049496030", "A package of thirty"),
}
ANCESTORS = [(10, 11), (10, 12), (30, 31), (30, 32), (31, 32)]
RELATIONSHIPS = [
    (20, 10, "Maps to", ""),
    (21, 11, "Maps to", ""),
    (22, 13, "Maps to", ""),
    (22, 10, "Maps to", "D"),
    (13, 10, "Mapped from", ""),
    (33, 32, "Maps to", ""),
]

# By patient: the table, the standard concept and the source value of their one event.
EVENTS = {
    "parent": ("condition", 10, ""),
    "child": ("condition", 11, ""),
    "otherwise named": ("condition", 12, ""),
    "dotted": ("condition", 10, "I50.9"),
    "undotted": ("condition", 11, "I509"),
    "unmapped": ("condition", 0, "I11.0"),
    "hypertension": ("condition", 13, "I10"),
    "namesake": ("condition", 14, ""),
    "product": ("drug", 32, ""),
    "package": ("drug", 0, "0049-4960-30"),
}


def _lines(header, rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in [header.split(), *rows])


def athena_files():
    header = "concept_id concept_name domain_id vocabulary_id concept_class_id concept_code"
    concepts = [
        (number, name, "Any", system, "Ingredient" if number == 31 else "Other", code)
        for number, (system, code, name) in CONCEPTS.items()
    ]
    standard = [(n, n) for n, (system, *_) in CONCEPTS.items() if system in ("SNOMED", "RxNorm")]
    return {
        "CONCEPT.csv": _lines(header, concepts, "\t"),
        "CONCEPT_ANCESTOR.csv": _lines(
            "ancestor_concept_id descendant_concept_id min_levels_of_separation",
            [(*pair, 0) for pair in standard]
            + [(*pair, 2 if pair == (30, 32) else 1) for pair in ANCESTORS],
            "\t",
        ),
        "CONCEPT_RELATIONSHIP.csv": _lines(
            "concept_id_1 concept_id_2 relationship_id invalid_reason", RELATIONSHIPS, "\t"
        ),
    }


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def omop_files():
    """Everybody is seen in January, and has their event in March."""
    files = {
        "person.csv": _lines("person_id year_of_birth", [(p, 1950) for p in EVENTS], ","),
        "visit_occurrence.csv": _lines(
            "visit_occurrence_id person_id visit_concept_id visit_start_date visit_end_date",
            [(n, p, 9202, "2020-01-10", "2020-01-10") for n, p in enumerate(EVENTS)],
            ",",
        ),
        "cohort.csv": _lines(
            "cohort_definition_id subject_id cohort_start_date cohort_end_date",
            [(17, p, "2020-02-01", "2020-02-09") for p in ("child", "in another extract")],
            ",",
        ),
        "cohort_definition.csv": "cohort_definition_id,cohort_definition_name\n17,Our cases\n",
    }
    for name, kind in (("condition_occurrence", "condition"), ("drug_exposure", "drug")):
        start = "condition_start" if kind == "condition" else "drug_exposure_start"
        rows = [(p, "2020-03-01", *rest) for p, (of, *rest) in EVENTS.items() if of == kind]
        header = f"person_id {start}_date {kind}_concept_id {kind}_source_value"
        files[f"{name}.csv"] = _lines(header, rows, ",")
    return files
