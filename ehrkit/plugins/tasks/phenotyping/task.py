"""The `phenotyping` task."""

from dataclasses import replace
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated, Any

from ehrkit import (
    CommaSeparated,
    Design,
    EhrkitError,
    Exclusion,
    NoData,
    Source,
    Target,
    Task,
    TaskOptions,
    Withheld,
)
from ehrkit.sql import literal, load_sql
from ehrkit.tasks import (
    Records,
    add_timeline_views,
    by_group,
    code_condition,
    eligibility,
    frozen_classes,
    latest_records,
    read_codes,
    require_positive,
    text_labels,
)

if TYPE_CHECKING:
    from ehrkit import Trial

ICD = "icd"
_ICD_SYSTEMS = " OR ".join(
    f"{column} IN ('ICD9CM', 'ICD10CM', 'ICD10')" for column in ("system", "alt_system")
)
_WHOLE_RECORD = "Phenotyping reads the whole record: it describes patients, and predicts nothing."


class PhenotypingOptions(TaskOptions):
    labels: str
    """A label set of the store, such as intuitive or textual, or icd for 15 groups of diagnoses."""
    positive: Annotated[tuple[str, ...], CommaSeparated] = ()
    """The values of a label set that are the outcome, as in died. Others are then negative."""


class Phenotyping(Task):
    """Which conditions a patient has, judging by the whole record."""

    name = "phenotyping"
    options: PhenotypingOptions

    def design(self, source: Source) -> Design:
        add_timeline_views(source.db)
        from_codes = self.options.labels == ICD
        pretraining = from_codes and self.options.protocol == "paper"
        if source.labelled and not from_codes:
            targets, labelled = _label_set(source, self.options.labels, self.options.positive)
        else:
            targets, labelled = _icd_groups(source)
        latest = f"SELECT patient_id, cutoff FROM ({latest_records(None)})"
        stays = "LEFT JOIN first_stays USING (patient_id)" if pretraining else ""
        single_admission_adults = (
            eligibility.NO_STAY,
            *eligibility.FAULTY_STAYS,
            *(replace(rule, applies="training") for rule in eligibility.adults("admitted")),
            eligibility.SEVERAL_ADMISSIONS,
        )
        return Design(
            question=f"Which {self.options.labels} labels does the patient's record show?",
            candidates=f"FROM ({labelled}) LEFT JOIN ({latest}) USING (patient_id) {stays}",
            entry=Exclusion("no ICD diagnosis" if from_codes else "not in the label set"),
            exclusions=single_admission_adults if pretraining else (),
            outcome_records=(Records("events", _icd_codes()),) if from_codes else (),
            targets=targets,
            withheld=Withheld(f"kind = 'diagnosis' OR {_ICD_SYSTEMS}" if from_codes else "false"),
            whole_record=True,
            split_shares=(0.9, 0.1, 0.0) if pretraining else Design.split_shares,
            tallies={} if from_codes else {"a label masked, since judgments conflict": "conflict"},
            caveats=(_WHOLE_RECORD,),
            frozen=frozen_classes(targets),
        )

    @classmethod
    def check_options(cls, trial: "Trial") -> dict[str, Any]:
        return {"labels": ICD}


def _icd_codes() -> tuple[str, ...]:
    return read_codes(files(__package__) / "icd_groups.csv")


def _icd_groups(source: Source) -> tuple[list[Target], str]:
    """The targets, and a query for `patient_id` and `label`."""
    groups = by_group(_icd_codes())
    labels = ", ".join(f"bool_or(shows[{i + 1}])::INTEGER" for i in range(len(groups)))
    shows = ", ".join(code_condition(source, codes) for codes in groups.values())
    # Each distinct code is tested once, however often it occurs.
    key = "system, code, coalesce(alt_code, '') AS second"
    query = f"""
        SELECT patient_id, [{labels}] AS label
        FROM (SELECT patient_id, {key} FROM events)
        JOIN (SELECT DISTINCT {key}, [{shows}] AS shows FROM used_codes WHERE {_ICD_SYSTEMS})
            USING (system, code, second)
        GROUP BY patient_id"""
    return [Target(name) for name in groups], query


def _label_set(
    source: Source, label_set: str, positive: tuple[str, ...]
) -> tuple[list[Target], str]:
    """The targets, and a query for `patient_id`, `label`, `split` and `conflict`."""
    source.db.execute(load_sql(__package__, "judgments").format(label_set=literal(label_set)))
    taken = _values(source, label_set)
    require_positive(source, positive, (value for values in taken.values() for value in values))
    classes = dict(
        text_labels(source, name, values, f"min(value) FILTER (name = {literal(name)})", positive)
        for name, values in taken.items()
    )
    targets, labels = list(classes), ", ".join(classes.values())
    given = f"FROM labels WHERE label_set = {literal(label_set)} GROUP BY patient_id"
    torn = f"SELECT patient_id {given} HAVING count(DISTINCT lower(trim(split))) > 1"
    if found := source.db.execute(
        f"SELECT source_id FROM patients WHERE patient_id IN ({torn}) ORDER BY 1 LIMIT 1"
    ).fetchone():
        raise EhrkitError(
            f"In the label set {label_set}, patient {found[0]} is in more than one split. "
            "Give each patient one split, and ingest again."
        )
    query = f"""
        FROM (
            SELECT patient_id, [{labels}] AS label, bool_or(value IS NULL) AS conflict
            FROM judgments GROUP BY patient_id
        ) JOIN (SELECT patient_id, min(split) AS split {given}) USING (patient_id)"""
    return targets, query


def _values(source: Source, label_set: str) -> dict[str, list[str]]:
    taken = source.db.execute(
        "SELECT name, list(DISTINCT value ORDER BY value) FROM judgments WHERE value IS NOT NULL "
        "GROUP BY name ORDER BY lower(name), name"
    ).fetchall()
    if not taken:
        found = source.db.execute("SELECT DISTINCT label_set FROM labels ORDER BY 1").fetchall()
        raise NoData(
            f"Source {source.name} has no labels in a set {label_set!r}. "
            f"Give --labels one of: {', '.join([*(name for (name,) in found), ICD])}."
        )
    by_frequency = "WHERE value IS NOT NULL GROUP BY value ORDER BY count(*) DESC, value DESC"
    usual = [
        v for (v,) in source.db.execute(f"SELECT value FROM judgments {by_frequency}").fetchall()
    ]
    if len(usual) < 2:
        raise EhrkitError(
            f"Every label in the set {label_set} is {usual[0]!r}. A missing label means unknown, "
            "not negative, so add rows for the negative patients."
        )
    # A name with a single value borrows a second class from the set, so that it stays a target.
    return {
        name: values if len(values) > 1 else [*dict.fromkeys([*values, *usual])][:2]
        for name, values in taken
    }
