"""The TRIPOD+AI checklist, with what a run can answer. The items are summarised in `tripod.csv`."""

import csv
from collections.abc import Collection
from importlib.resources import files

from ehrkit.core.base.sections import Table
from ehrkit.core.reports.methods import Methods
from ehrkit.core.reports.performance import Performance
from ehrkit.core.reports.wording import listed

FOR_THE_AUTHORS = "For the authors."
_OUTPUTS = {
    "regression": "A predicted value.",
    "survival": "A risk at any time up to the horizon.",
    "multi-class": "A probability for each class.",
    "multi-label": "A probability for each label.",
}


def tripod_table(performance: Performance, methods: Methods, exhibits: Collection[str]) -> Table:
    """`exhibits` names the tables and figures that the run has."""
    answers = _answers(performance, methods, exhibits)
    items = csv.DictReader(
        files(__package__).joinpath("tripod.csv").read_text("utf-8").splitlines()
    )
    return Table(
        columns=["Item", "What to report", "From this run"],
        rows=[
            [row["item"], row["ask"], answers.get(row["item"]) or FOR_THE_AUTHORS] for row in items
        ],
        caption="The items are summarised, not quoted: submit the official checklist. Numbers in "
        "brackets are the references of the Methods.",
    )


def _answers(
    performance: Performance, methods: Methods, exhibits: Collection[str]
) -> dict[str, str]:
    material = performance.material
    record, is_external = material.record, bool(material.record.trained_in)

    def said(*topics: str) -> str:
        return " ".join(filter(None, map(methods.topics.get, topics)))

    def see(*stems: str) -> str:
        found = [f"{stem}.csv" for stem in stems if stem in exhibits]
        return f"See {listed(found)}." if found else ""

    def partly(answer: str, rest: str) -> str:
        return f"{answer} For the authors: {rest}.".strip()

    scores = "; ".join(
        f"{material.title_of(name)} {performance.overall(name)}" for name in material.leading
    )
    warnings = " ".join(
        map(material.screen.text, [*material.metrics["flags"], *record.cohort["caveats"]])
    )
    by_subgroup = [stem for stem in exhibits if stem.startswith("subgroup")]
    development_only = "Not applicable: no existing model was evaluated."
    same_source = "Both come from one source, with the same eligibility, outcome and inputs."
    return {
        "1": partly(said("question"), "the title"),
        "4": said("question"),
        "5a": partly(said("source"), "how they were collected, and how typical they are"),
        "6b": said("design", "participants"),
        "7": partly(
            "ehrkit parsed the records, dated each by when it became known, and set aside rows "
            "that it could not read. `ehrkit info` lists its findings.",
            "any earlier processing",
        ),
        "8a": partly(said("censoring"), "what the query's label means")
        if record.task_options.get("query")
        else f"{record.question} {said('censoring')}".strip(),
        "8b": partly("ehrkit took the outcome from the records.", "who recorded it"),
        "9a": "" if record.inputs is None else "Whole kinds of input were given to the model.",
        "9b": said("inputs"),
        "10": partly(said("size"), "why that is enough"),
        "11": partly(
            f"{said('missing', 'censoring')} {see('missing-data')}",
            "how the model treats an absent value, from its page in the manual",
        ),
        "12a": said("splits"),
        "12b": see("coefficients") and f"Each term's unit is given. {see('coefficients')}",
        "12c": said("model", "calibration"),
        "12e": f"{said('measures')} The Methods say how the intervals were made.",
        "12f": "None was done." if is_external else development_only,
        "12g": "By `ehrkit evaluate`, from the saved model." if is_external else development_only,
        "13": partly(said("calibration"), "any class weights among the model's options")
        if material.kind != "regression"
        else "Not applicable: the outcome is a number.",
        "14": said("subgroups"),
        "15": f"{_OUTPUTS.get(material.kind, 'A probability.')} {said('threshold')}".strip(),
        "16": ""
        if is_external
        else f"{same_source} {said('splits') * bool(record.test_after or record.test_on)}".strip(),
        "18f": partly(f"ehrkit {record.versions.get('ehrkit', '')}; see the command.", "a link"),
        "20a": see("flow"),
        "20b": see("characteristics", "outcome", "missing-data"),
        "20c": f"Compare with the report of {record.trained_in}."
        if is_external
        else development_only,
        "21": f"{said('size')} {see('flow')}".strip(),
        "22": f"{see('coefficients')} `ehrkit share` makes a copy that predicts.".strip(),
        "23a": f"{scores}. {see('scores', *by_subgroup)}",
        "24": "None was done." if is_external else development_only,
        "26": partly(warnings, "the other limitations") if warnings else "",
    }
