"""The part of a report that says how loss to follow-up was made up for."""

from collections.abc import Mapping
from typing import Any

from ehrkit.core.base.sections import Rows, Section, Table
from ehrkit.core.reports.wording import censoring_sentence, percent

_WHY = (
    "Ignoring the lost would overstate the risk, since an early outcome is seen even in a patient "
    "who leaves later. So each example with a label is weighted by the inverse of its probability "
    "of being followed until that label was settled. Training, calibration, thresholds and every "
    "score and curve use these inverse-probability-of-censoring weights."
)
_ASSUMPTIONS = {
    "kaplan-meier": "Too few were lost to learn who is, or the inputs did not predict it, so the "
    "probability depends on time alone. This assumes that the lost had the same risk as the rest.",
    "hazard": "The probability comes from a discrete-time hazard model on what was known at the "
    "prediction time. This assumes that the lost had the same risk as others with the same inputs.",
}
_TEST_APART = (
    "The test patients were lost at another rate than the training patients, so their weights "
    "were fitted on their own follow-up."
)


def censoring_section(metrics: Mapping[str, Any], positives: int) -> Section | None:
    """None where nothing was censored, and for a run of format 1."""
    if not (censoring := metrics.get("censoring")):
        return None
    scored = f"{metrics['scored_on']} examples"
    rows: Rows = [
        ["Examples with a label", censoring["labelled"]],
        ["Examples lost to follow-up", censoring["censored"]],
        ["With the outcome, of those with a label", percent(positives / censoring["labelled"])],
        ["Estimated risk, with the weights", percent(censoring["prevalence"])],
        ["Effective sample size", round(censoring["effective_size"])],
        [f"Effective sample size of the {scored}", round(censoring["effective_size_scored"])],
        [f"Largest weight (capped at {censoring['cap']})", f"{censoring['largest_weight']:.1f}"],
    ]
    paragraphs = [f"{censoring_sentence(censoring)} {_WHY}", _ASSUMPTIONS[censoring["method"]]]
    if censoring["test_method"]:
        paragraphs.append(_TEST_APART)
    caption = "Each split has its own weights. These are the first split's."
    table = Table(
        columns=["Censoring weights", ""],
        rows=rows,
        caption=caption if len(metrics["splits"]) > 1 else "",
    )
    return Section(title="Loss to follow-up", text="\n\n".join(paragraphs), blocks=[table])
