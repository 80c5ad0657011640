"""A paper's Methods, written from the run."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports.divisions import OUTCOME, SIZE
from ehrkit.core.reports.performance import Performance
from ehrkit.core.reports.settings import shown_population
from ehrkit.core.reports.subgroups import subgroup_methods
from ehrkit.core.reports.wording import CENSORING_METHODS, counted, listed, percent, spell_days
from ehrkit.core.statistics.methods import METHODS

TRIPOD = (
    "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting "
    "clinical prediction models that use regression or machine learning methods. BMJ "
    "2024;385:e078378."
)
_DECISION_CURVE = (
    "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction "
    "models. Med Decis Making 2006;26:565-574."
)
_YOUDEN = "Youden WJ. Index for rating diagnostic tests. Cancer 1950;3:32-35."
_CENSORING = (
    "Vock DM, Wolfson J, Bandyopadhyay S, et al. Adapting machine learning techniques to censored "
    "time-to-event health record data: a general-purpose approach using inverse probability of "
    "censoring weighting. J Biomed Inform 2016;61:119-131."
)
_FALLBACKS = {"wilson", "mover"}
_INPUT_NAMES = {"labs": "measurements", "other": "other coded events", "notes": "clinical notes"}


@dataclass
class Methods:
    """Sentences by topic, so that the checklist can quote them."""

    topics: dict[str, str] = field(default_factory=dict)
    references: list[str] = field(default_factory=list)

    def add(self, topic: str, sentence: str, citations: Iterable[str] = ()) -> None:
        cited = list(citations)
        self.references += [each for each in dict.fromkeys(cited) if each not in self.references]
        if numbers := sorted({self.references.index(each) + 1 for each in cited}):
            sentence = f"{sentence.rstrip('.')} [{', '.join(map(str, numbers))}]."
        self.topics[topic] = f"{self.topics.get(topic, '')} {sentence}".strip()

    @property
    def paragraphs(self) -> list[str]:
        groups = (
            ("question", "source", "design", "participants", "size", "censoring"),
            ("inputs", "missing", "splits", "model", "calibration", "threshold"),
            ("measures", "intervals", "subgroups", "software"),
        )
        return [" ".join(filter(None, map(self.topics.get, group))) for group in groups]

    def text(self) -> str:
        numbered = (f"{number}. {each}" for number, each in enumerate(self.references, 1))
        return "\n\n".join([*self.paragraphs, "\n".join(numbered)]) + "\n"


def methods_of(performance: Performance) -> Methods:
    methods = Methods()
    for write in (_cohort, _development, _analysis):
        write(methods, performance)
    return methods


def _cohort(methods: Methods, performance: Performance) -> None:
    material = performance.material
    record, cohort = material.record, material.record.cohort
    aim = "validated an existing model" if record.trained_in else "developed and tested a model"
    if record.task_options.get("query"):  # Its question is put to the user, not to a reader.
        methods.add("question", f"We {aim} for an outcome that we defined in a query.")
    else:
        methods.add("question", f"We {aim} for the question: {record.question}")
    kind = "synthetic records" if record.synthetic else "health records"
    methods.add("source", f'The data were the {kind} of the source "{record.source}".')
    for sentence in cohort.get("description", []):
        methods.add("design", sentence)
    if record.population:
        condition = shown_population(record.population)
        which = f"the condition {condition}" if condition == record.population else "a condition"
        methods.add("participants", f"Patients were restricted by {which} in SQL.")
    if reasons := [step["step"] for step in cohort["attrition"][1:] if step["excluded"]]:
        methods.add("participants", f"The reasons for exclusion were: {'; '.join(reasons)}.")
    if record.uses_hindsight or record.protocol == "paper":
        methods.add(
            "participants",
            "Patients were selected with hindsight, by records from after the prediction time."
            if record.uses_hindsight
            else "Selection followed a published design, which may use later records.",
        )
    whole = performance.divisions and performance.divisions.whole
    if whole and not whole.hidden[SIZE]:
        size = counted(cohort["patients"], "patient")
        if cohort["examples"] != cohort["patients"]:
            size = f"{counted(cohort['examples'], 'prediction time')} of {size}"
        if material.has_events and not whole.hidden[OUTCOME]:
            size += f", {cohort['positives']:,} with the outcome"
        methods.add("size", f"All who were eligible were used: {size}.")
    if censoring := material.metrics.get("censoring"):
        methods.add(
            "censoring",
            "Loss to follow-up was handled by inverse-probability-of-censoring weights, estimated "
            f"by {CENSORING_METHODS[censoring['method']]} and capped at {censoring['cap']}, in "
            "training and in every score.",
            [_CENSORING],
        )
    if material.kind == "survival":
        target = record.targets[0]
        competing = ", and death without the event was a competing risk" * target.competing  # type: ignore[union-attr]
        horizon = spell_days(target.horizon)  # type: ignore[union-attr, arg-type]
        methods.add(
            "censoring", f"Times were right-censored, with a horizon of {horizon}{competing}."
        )


def _development(methods: Methods, performance: Performance) -> None:
    material = performance.material
    record, splits = material.record, len(material.metrics["splits"])
    inputs = listed([_INPUT_NAMES.get(kind, kind) for kind in record.inputs or ()])
    when = (
        "from each patient's whole record"
        if record.frozen.get("whole_record")
        else "as far as they were known at the prediction time"
    )
    methods.add("inputs", f"The model read {inputs or 'the records'}, {when}.")
    methods.add(
        "missing",
        "Nobody was left out for lacking an input, other than by the exclusions above. A condition "
        "or test without a record was given to the model as not recorded.",
    )
    for sentence in record.cohort.get("missing_predictors", ()):
        methods.add("missing", material.screen.text(sentence))
    if record.trained_in:
        methods.add("splits", "The model, its calibration and any threshold were left unchanged.")
        overlap = "could not be recognised" if record.shared else "were left out, if recognised"
        methods.add("splits", f"Patients on whom it was trained {overlap}.")
    else:
        methods.add("splits", _splitting(performance))
    if method := record.method:
        lead = "The model was" if record.trained_in else "We fitted"
        methods.add("model", f"{lead} {material.screen.name(method.text)}.", method.references)
    else:
        methods.add("model", f"The model was ehrkit's {record.model}.")
    for key in record.calibration.split(" and "):
        if key in METHODS and METHODS[key].text:
            text = METHODS[key].text
            if record.out_of_fold:
                text = text.replace("validation patients", "out-of-fold predictions")
            methods.add("calibration", text, METHODS[key].citations)
    thresholds = [each.get("threshold") for each in material.metrics["details"].values()]
    if any(threshold is not None for threshold in thresholds):
        value = f" ({percent(thresholds[0])})" if len(thresholds) == splits == 1 else ""
        whose = "out-of-fold predictions" if record.out_of_fold else "validation patients"
        sentence = f"The decision threshold{value} maximised Youden's index on {whose}."
        methods.add("threshold", sentence, [_YOUDEN])


def _splitting(performance: Performance) -> str:
    record = performance.material.record
    everything = (
        "Test patients played no part in fitting, tuning or calibration."
        if performance.material.metrics["scored_on"] == "test"
        else "No patients were kept for a test."
    )
    if record.folds:
        unit = record.split_by or "patient, stratified by outcome"
        how = f"We used {record.folds}-fold cross-validation by {unit}"
        return f"{how}, with validation patients set aside within each fold. {everything}"
    total = sum(record.split_patients.values())
    parts = {name: count for name, count in record.split_patients.items() if count}
    # Shares in steps of 5% give no count away.
    shares = [f"{name} (about {5 * round(20 * count / total)}%)" for name, count in parts.items()]
    sets = listed([name.replace("train ", "training ") for name in shares])
    later = f", with test patients first predicted for after {record.test_after}"
    again = f", {record.repeats} times over" * (record.repeats > 1)
    how = later * bool(record.test_after)
    if record.test_on:
        how = f", with the patients of {record.test_on.replace('=', ' ', 1)} as the test set"
    if record.split_by:
        how = f", with no {record.split_by} in both the training and the test set"
    how += again
    randomly = " at random, stratified by outcome," * record.random_split
    return f"Patients were divided{randomly} into {sets} sets{how}. {everything}"


def _analysis(methods: Methods, performance: Performance) -> None:
    material = performance.material
    record, results = material.record, material.metrics
    names = listed([_in_prose(material.title_of(name)) for name in material.leading])
    sentence = f"Performance on the {results['scored_on']} patients was measured by {names}"
    views = performance.target_views  # With few patients, the curve is withheld.
    if material.kind == "binary" and any("decision-curve" in view.curves for view in views):
        methods.add("measures", f"{sentence}, and by decision curves.", [_DECISION_CURVE])
    else:
        methods.add("measures", f"{sentence}.")
    statistics = results.get("statistics")
    about = "this fitted model" if len(results["splits"]) == 1 else "the modelling method"
    if statistics:
        methods.add("intervals", f"Intervals are 95% confidence intervals, and describe {about}.")
        unused = _FALLBACKS - _shown_methods(performance)
        for used in (each for key, each in statistics["methods"].items() if key not in unused):
            text = used.get("text") or f"They come from {used['name']}."
            methods.add("intervals", text, used["citations"])
    else:
        methods.add("intervals", f"Intervals of 95% come from {performance.interval_methods[0]}.")
    groups = performance.divisions.groups if performance.divisions else ()
    if divisions := list(dict.fromkeys(group.by for group in groups if group.is_scorable)):
        methods.add("subgroups", f"Performance was also estimated by {listed(divisions)}.")
    version = record.versions.get("ehrkit", "")
    methods.add("software", f"We used ehrkit {version}, with seed {record.seed}.")
    methods.add("software", "Counts of 1 to 10 patients are withheld." * (not material.exact))
    methods.add("software", "The checklist of TRIPOD+AI is appended.", [TRIPOD])


def _shown_methods(performance: Performance) -> set[str]:
    """Those behind an interval that is not withheld."""
    material, divisions = performance.material, performance.divisions
    overall = material.metrics["metrics"]
    shown = [score for name, score in overall.items() if performance.overall(name) != WITHHELD]
    shown += [one for own in material.metrics.get("targets", {}).values() for one in own.values()]
    by_subgroup = subgroup_methods(material, divisions) if divisions else set()
    return {score.get("method") for score in shown} | by_subgroup


def _in_prose(name: str) -> str:
    name, _, how = name.partition(", ")
    keeps_case = name.startswith(("AU", "Brier", "Harrell", "R\N{SUPERSCRIPT TWO}"))
    return (name if keeps_case else name[0].lower() + name[1:]) + (f" ({how})" if how else "")
