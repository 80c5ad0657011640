"""The part of a report that says how loss to follow-up was made up for."""

from ehrkit.core.base.sections import Rows, Section, Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports.flow import Flow
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.wording import percent

_WHY = (
    "Some patients were lost to follow-up inside the window. "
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


def censoring_section(material: Material, flow: Flow) -> Section | None:
    """None where nothing was censored, and for a run of format 1."""
    metrics, positives = material.metrics, material.record.cohort["positives"]
    if not (censoring := metrics.get("censoring")):
        return None
    scored = f"{metrics['scored_on']} examples"
    # Where the flow pools the lost with a small step, their number would give that step away.
    last, lost = flow.stages[-1], censoring["censored"]
    is_shown = last.excluded == lost and len(last.reasons) == 1
    rows: Rows = [
        ["Examples with a label", censoring["labelled"]],
        ["Examples lost to follow-up", lost if is_shown else WITHHELD],
        ["With the outcome, of those with a label", percent(positives / censoring["labelled"])],
        ["Estimated risk, with the weights", percent(censoring["prevalence"])],
        ["Effective sample size", round(censoring["effective_size"])],
        [f"Effective sample size of the {scored}", round(censoring["effective_size_scored"])],
        [f"Largest weight (capped at {censoring['cap']})", f"{censoring['largest_weight']:.1f}"],
    ]
    paragraphs = [_WHY, _ASSUMPTIONS[censoring["method"]]]
    if censoring["test_method"]:
        paragraphs.append(_TEST_APART)
    caption = "Each split has its own weights. These are the first split's."
    table = Table(
        columns=["Censoring weights", ""],
        rows=rows,
        caption=caption if len(metrics["splits"]) > 1 else "",
    )
    return Section(title="Loss to follow-up", text="\n\n".join(paragraphs), blocks=[table])
