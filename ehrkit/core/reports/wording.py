"""How numbers and metrics are written, on a page and in the terminal. Imports quickly."""

import math
from collections.abc import Mapping
from typing import Any

UNDEFINED = "undefined"

METRIC_NAMES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
    "pooled_macro_f1": "Macro-F1, targets pooled by class",
    "pooled_micro_f1": "Micro-F1, targets pooled",
}
CENSORING_METHODS = {"kaplan-meier": "Kaplan-Meier", "hazard": "a hazard model on the inputs"}


def metric_name(metric: str, targets: int = 1) -> str:
    """With several targets, the name says how they were combined."""
    name = METRIC_NAMES.get(metric, metric)
    return name if targets == 1 or metric.startswith("pooled") else f"{name}, mean of targets"


def cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return value
    if value is None or not math.isfinite(value):
        return UNDEFINED
    if isinstance(value, int):
        return f"{value:,}"
    text = f"{value:z,.3f}" if abs(value) >= 0.001 or value == 0 else f"{value:.1e}"
    return text.replace("-", "\N{MINUS SIGN}")


def bounds(interval: Mapping[str, float | None]) -> str:
    """Its spaces do not break, so that an interval stays on one line."""
    low, high = (
        cell(None if x is None else round(x, 3)) for x in map(interval.get, ("low", "high"))
    )
    return f"{low}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{high}"


def with_interval(interval: Mapping[str, float | None] | None, key: str = "value") -> str:
    if interval is None or (value := interval[key]) is None:
        return UNDEFINED
    return f"{cell(round(value, 3))} ({bounds(interval)})"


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
