"""Where each table of records goes. No column that tells how a stay went on is named here."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Layout:
    system: str
    """The code system is eICU-SYSTEM, unless `columns` gives another."""
    kind: str
    offsets: str
    """The column for when it happened and, after a space, any for when it was entered."""
    required: str
    """The other columns that the SQL reads, separated by spaces."""
    columns: Mapping[str, str]
    skip: Mapping[str, str] = field(default_factory=dict)
    variables: str = ""
    """In a wide table, the columns of values."""


def _after(column: str, prefix: str) -> str:
    return f"regexp_replace({column}, '^(?:{prefix})', '')"


def _vitals(variables: str) -> Layout:
    columns = {"code": "variable", "value": "cell"}
    return Layout("vital", "measurement", "observationoffset", "", columns, variables=variables)


def _flowsheet(system: str, prefix: str) -> Layout:
    columns = {"code": "cellattribute", "result": "cellattributevalue"}
    offsets = f"{prefix}offset {prefix}entryoffset"
    return Layout(system, "measurement", offsets, " ".join(columns.values()), columns)


def _named(system: str, kind: str, offsets: str, column: str, prefix: str = "") -> Layout:
    code = _after(column, prefix) if prefix else column
    return Layout(system, kind, offsets, column, {"code": code})


_EXAM = _after("physicalexampath", "notes/Progress Notes/Physical Exam/(Physical Exam/)?")
# The path ends in a choice, such as Eyes Score/4, or in a field whose content is the text.
_IS_CHOICE = (
    "physicalexamvalue = physicalexamtext AND ends_with(physicalexampath, physicalexamtext)"
)
_HAS_ICD = "tidy(icd9code) IS NOT NULL"
_NURSE_ITEM = """if(nursingchartcelltypevalname IN ('Value', nursingchartcelltypevallabel),
    nursingchartcelltypevallabel,
    concat_ws(': ', nursingchartcelltypevallabel, nursingchartcelltypevalname))"""
_UNIT_OF_RATE = r"\s*\(([^()]*)\)\s*$"

AT_ADMISSION = (
    "admissionheight", "admissionweight", "unittype", "unitadmitsource", "hospitaladmitsource",
)  # fmt: skip

LAYOUTS = {
    "lab": Layout(
        "lab",
        "measurement",
        "labresultoffset labresultrevisedoffset",
        "labname labresult labmeasurenamesystem",
        {"code": "labname", "value": "labresult", "unit": "labmeasurenamesystem"},
    ),
    "customlab": Layout(
        "custom",
        "measurement",
        "labotheroffset",
        "labothername labotherresult labothervaluetext",
        {"code": "labothername", "value": "labotherresult", "value_text": "labothervaluetext"},
    ),
    # The table does not say when a result came, so it waits for the end of the hospital stay.
    "microlab": Layout(
        "culture",
        "measurement",
        "culturetakenoffset",
        "culturesite organism antibiotic sensitivitylevel",
        {
            "code": "concat_ws(': ', culturesite, organism, tidy(antibiotic))",
            "result": "sensitivitylevel",
            "billed": "true",
        },
    ),
    "vitalperiodic": _vitals(
        "temperature sao2 heartrate respiration cvp etco2 systemicsystolic systemicdiastolic "
        "systemicmean pasystolic padiastolic pamean st1 st2 st3 icp"
    ),
    "vitalaperiodic": _vitals(
        "noninvasivesystolic noninvasivediastolic noninvasivemean paop cardiacoutput cardiacinput "
        "svr svri pvr pvri"
    ),
    "nursecharting": Layout(
        "nurse",
        "measurement",
        "nursingchartoffset nursingchartentryoffset",
        "nursingchartcelltypevallabel nursingchartcelltypevalname nursingchartvalue",
        {"code": _NURSE_ITEM, "value": "nursingchartvalue"},
    ),
    "respiratorycharting": Layout(
        "respiratory",
        "measurement",
        "respchartoffset respchartentryoffset",
        "respchartvaluelabel respchartvalue",
        {"code": "respchartvaluelabel", "value": "respchartvalue"},
    ),
    "intakeoutput": Layout(
        "fluid",
        "measurement",
        "intakeoutputoffset intakeoutputentryoffset",
        "cellpath cellvaluenumeric",
        {
            "code": _after("cellpath", r"flowsheet\|Flowsheet Cell Labels\|I&O\|"),
            "value": "cellvaluenumeric",
        },
    ),
    "physicalexam": Layout(
        "exam",
        "measurement",
        "physicalexamoffset",
        "physicalexampath physicalexamvalue physicalexamtext",
        {
            "code": f"if({_IS_CHOICE}, left({_EXAM}, -1 - length(physicalexamtext)), {_EXAM})",
            "value": "physicalexamtext",
        },
    ),
    "nurseassessment": _flowsheet("assessment", "nurseassess"),
    "nursecare": _flowsheet("care", "nursecare"),
    "careplangeneral": Layout(
        "plan",
        "other",
        "cplitemoffset",
        "cplgroup cplitemvalue",
        {"code": "concat_ws(': ', cplgroup, tidy(cplitemvalue))"},
    ),
    # The core splits a cell such as "401.9, I10", and tells the revisions apart.
    "diagnosis": Layout(
        "diagnosis",
        "diagnosis",
        "diagnosisoffset",
        "diagnosisstring icd9code",
        {
            "system": f"if({_HAS_ICD}, 'ICD9CM', 'eICU-diagnosis')",
            "code": f"if({_HAS_ICD}, icd9code, diagnosisstring)",
        },
    ),
    "admissiondx": _named(
        "reason", "other", "admitdxenteredoffset", "admitdxpath", r"admission diagnosis\|"
    ),
    "pasthistory": _named(
        "history",
        "other",
        "pasthistoryoffset pasthistoryenteredoffset",
        "pasthistorypath",
        "notes/Progress Notes/Past History/(Organ Systems/)?",
    ),
    "allergy": _named("allergy", "other", "allergyoffset allergyenteredoffset", "allergyname"),
    "treatment": _named("treatment", "procedure", "treatmentoffset", "treatmentstring"),
    "medication": Layout(
        "order",
        "medication",
        "drugstartoffset drugorderoffset",
        "drugname drughiclseqno drugordercancelled",
        {
            "system": "if(tidy(drugname) IS NULL, 'HICL', 'drug')",
            "code": "coalesce(tidy(drugname), tidy_id(drughiclseqno::VARCHAR))",
        },
        skip={"the order was cancelled": "read_flag(drugordercancelled::VARCHAR)"},
    ),
    "infusiondrug": Layout(
        "infusion",
        "medication",
        "infusionoffset",
        "drugname drugrate",
        {
            "system": "'drug'",
            "code": f"regexp_replace(drugname, '{_UNIT_OF_RATE}', '')",
            "value": "try_cast(drugrate AS DOUBLE)",
            "unit": f"regexp_extract(drugname, '{_UNIT_OF_RATE}', 1)",
        },
    ),
    "admissiondrug": Layout(
        "home",
        "medication",
        "drugoffset drugenteredoffset",
        "drugname",
        {"system": "'drug'", "code": "drugname"},
    ),
}
