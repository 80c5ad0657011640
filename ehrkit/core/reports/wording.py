"""How numbers and metrics are written, on a page and in the terminal. Imports quickly."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ehrkit.core.statistics.methods import METHODS

if TYPE_CHECKING:
    from ehrkit.core.runs.record import RunRecord

UNDEFINED = "undefined"

SYNTHETIC = "Synthetic data: these figures say nothing about real patients."
HINDSIGHT = "Hindsight: patients were chosen by what was recorded after their cutoffs."

METRIC_NAMES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "sensitivity_at_threshold": "Sensitivity at the threshold",
    "specificity_at_threshold": "Specificity at the threshold",
    "precision_at_threshold": "PPV at the threshold",
    "f1": "F1",
    "accuracy": "Accuracy",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
    "mean_macro_f1": "Macro-F1, mean of targets",
    "pooled_macro_f1": "Macro-F1, targets pooled by class",
    "pooled_micro_f1": "Micro-F1, targets pooled by class",
    "mae": "Mean absolute error",
    "rmse": "Root mean squared error",
    "r2": "R\N{SUPERSCRIPT TWO}",
    "c_index": "Harrell's C",
    "integrated_brier": "Integrated Brier score",
    "auroc_at_horizon": "AUROC at the horizon",
    "brier_at_horizon": "Brier score at the horizon",
    "observed_to_expected": "Observed to expected",
}
CENSORING_METHODS = {"kaplan-meier": "Kaplan-Meier", "hazard": "a hazard model on the inputs"}

_MOST_CLASSES = 30
_LEADING = {
    "binary": "auroc auprc brier calibration_slope calibration_intercept",
    "multi-class": "macro_f1 accuracy auroc auprc",
    "multi-class, several": "macro_f1 pooled_macro_f1 pooled_micro_f1 auroc auprc",
    "multi-label": "auroc auprc macro_f1 micro_f1",
    "regression": "mae rmse r2 calibration_slope",
    "survival": "c_index integrated_brier auroc_at_horizon observed_to_expected",
}
_PER_TARGET = {
    "multi-label": "auroc auprc precision sensitivity f1",
    "multi-class": "macro_precision macro_recall macro_f1 accuracy auroc",
}


def leading_metrics(kind: str, targets: int, measured: Iterable[str]) -> list[str]:
    """Those of the `measured` metrics by which a task of this kind is judged first."""
    names = _LEADING.get(kind + ", several" * (targets > 1)) or _LEADING.get(kind, "")
    known = list(measured)
    return [name for name in names.split() if name in known] or known[:3]


def target_metrics(kind: str, measured: Iterable[str]) -> list[str]:
    """Those of the `measured` metrics that are listed for each of several targets."""
    known = list(measured)
    names = [name for name in _PER_TARGET.get(kind, "").split() if name in known]
    return names or leading_metrics(kind, 1, known)


def ranking_metric(measured: Iterable[str]) -> str:
    """The one score by which a run is listed."""
    known = list(measured)
    return next(name for name in ("auroc", "c_index", "r2", *known) if name in known)


def metric_name(metric: str, kind: str = "", targets: int = 1) -> str:
    """With several targets, the name says how they were combined."""
    name = METRIC_NAMES.get(metric, metric)
    is_overall = kind == "multi-label" and metric.startswith(("macro", "micro", "accuracy"))
    if targets == 1 or is_overall or metric.startswith(("pooled", "mean")):
        return name
    return f"{name}, mean of targets"


def listed(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def inputs_read(inputs: Sequence[str] | None) -> str:
    return "not stated" if inputs is None else ", ".join(inputs) or "none"


def unequal_inputs(inputs: Iterable[Sequence[str] | None]) -> str:
    """A warning, unless all the models that say what they read had the same."""
    stated = [set(kinds) for kinds in inputs if kinds is not None]
    if not stated or not (partial := set.union(*stated) - set.intersection(*stated)):
        return ""
    return (
        f"The models read different inputs: only some had {listed(sorted(partial))}. A gap between "
        "their scores may come from that, and not from the models."
    )


def with_advice(flags: Iterable[str], record: "RunRecord") -> list[str]:
    """Where events are few, the way to test on more of them, if this run could take it."""
    can_fold = record.random_split and not (record.folds or record.trained_in)
    advice = " With --folds 5, every patient is tested once, which narrows the intervals."
    return [flag + advice * (can_fold and flag.startswith("Too few")) for flag in flags]


def time_unit(horizon: float) -> tuple[str, float]:
    """The unit that suits a span of this many days, and its length in days."""
    if horizon < 3:
        return "hour", 1 / 24
    return ("year", 365) if horizon > 729 else ("day", 1)


def spell_days(days: float) -> str:
    unit, length = ("year", 365) if round(days) == 365 else time_unit(days)
    number = f"{days / length:.3g}"
    return f"{number} {unit}{'' if number == '1' else 's'}"


def cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return value
    if value is None or not math.isfinite(value):
        return UNDEFINED
    if isinstance(value, int):
        return f"{value:,}"
    text = f"{value:z,.3f}" if abs(value) >= 0.001 or value == 0 else f"{value:.1e}"
    return text.replace("-", "\N{MINUS SIGN}")


def rough(interval: Mapping[str, Any]) -> dict[str, Any]:
    """For a score of a few patients, whose digits and whose interval's width would count them."""
    ends = {"low": math.floor, "high": math.ceil}
    wider = {key: interval[key] and out(interval[key] * 10) / 10 for key, out in ends.items()}
    values = {key: interval.get(key) for key in ("value", "difference", "sd")}
    short = {key: value and float(f"{value:.2g}") for key, value in values.items()}
    return {**interval, **wider, **short, "rough": True}


def score(interval: Mapping[str, Any], key: str = "value") -> str:
    if (value := interval.get(key)) is None:
        return UNDEFINED
    if interval.get("rough"):
        return f"{value:z,g}".replace("-", "\N{MINUS SIGN}")
    return cell(round(float(value), 3))


def bounds(interval: Mapping[str, Any]) -> str:
    """Its spaces do not break, so that an interval stays on one line."""
    if interval.get("low") is None and interval.get("high") is None:
        return "no interval"
    return "\N{NO-BREAK SPACE}".join([score(interval, "low"), "to", score(interval, "high")])


def with_interval(interval: Mapping[str, Any], key: str = "value") -> str:
    return UNDEFINED if interval[key] is None else f"{score(interval, key)} ({bounds(interval)})"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else cell(p)


def difference_note(differences: Sequence[Mapping[str, Any]]) -> str:
    """For rows of `paired_differences`."""
    keys = dict.fromkeys(row.get("method") for row in differences)
    methods = listed([METHODS[key].name for key in keys if key in METHODS], "or")
    lower = dict.fromkeys(row["metric"] for row in differences if row.get("better") == "lower")
    sentences = [
        f"Paired on the same patients, with 95% intervals{f' from {methods}' if methods else ''}.",
        f"Lower is better for: {', '.join(map(metric_name, lower))}." if lower else "",
        "The p-values are two-sided, and not adjusted for the number of comparisons.",
    ]
    return " ".join(filter(None, sentences))


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def censoring_sentence(censoring: Mapping[str, Any]) -> str:
    """For the `censoring` of `metrics.json`."""
    methods = dict.fromkeys(filter(None, (censoring["method"], censoring["test_method"])))
    return (
        f"Lost to follow-up inside the window: {counted(censoring['censored'], 'example')}. The "
        f"other {censoring['labelled']:,} are weighted to stand in for them "
        f"({' and '.join(CENSORING_METHODS[method] for method in methods)}), which leaves an "
        f"effective sample size of {censoring['effective_size']:,.0f}."
    )


def cohort_sentence(cohort: Mapping[str, Any]) -> str:
    return (
        f"The cohort in {cohort['source']} ({cohort['protocol']} protocol): "
        f"{cohort['examples']:,} examples of {cohort['patients']:,} patients{_outcomes(cohort)}."
    )


def _outcomes(cohort: Mapping[str, Any]) -> str:
    kind, positives, risk = (
        cohort.get("kind", "binary"),
        cohort["positives"],
        cohort.get("prevalence"),
    )
    if label := cohort.get("label"):
        spread = "; median {median:,.4g} (quartiles {q1:,.4g} to {q3:,.4g}) {unit}"
        return spread.format(**label).rstrip()
    if follow_up := cohort.get("follow_up"):
        deaths = f", {follow_up['competing']:,} competing deaths" * bool(follow_up["competing"])
        estimate = UNDEFINED if risk is None else f"{risk:.1%}"
        return (
            f", {counted(positives, 'event')}{deaths}, {follow_up['censored']:,} censored; "
            f"the risk at {spell_days(follow_up['horizon'])} is {estimate}"
        )
    if kind == "multi-label":
        return f", {positives:,} with any of the labels"
    if kind != "binary":
        classes = [f"{name} {count:,}" for name, count in cohort.get("classes", {}).items()]
        return f"; by class: {', '.join(classes[:_MOST_CLASSES])}" if classes else ""
    share = positives / cohort["examples"]
    if risk is None or risk == share:
        return f", {positives:,} positive ({share:.1%})"
    return f", {positives:,} positive; the risk is {risk:.1%} with censoring accounted for"
