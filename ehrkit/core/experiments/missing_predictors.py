"""What a model learned from and other data lacks. The model takes it for not recorded."""

from ehrkit.core.evaluation.strata import UNKNOWN
from ehrkit.core.examples.examples import Examples
from ehrkit.core.experiments.common_tests import FAR, lacking_tests
from ehrkit.core.reports.wording import listed
from ehrkit.core.runs.saved import SavedRun


def missing_predictors(run: SavedRun, examples: Examples) -> list[str]:
    """Sentences on age, sex and the tests that were common in training."""
    reads_them = "demographics" in (run.record.inputs or ())
    shares = {
        name: examples.table[name].count() / len(examples) for name in ("age", "sex") if reads_them
    }
    scarce = [
        name
        for name, share in shares.items()
        if share < 1 / FAR and share < _share_in_training(run, name) / FAR
    ]
    groups = {
        "every patient": [name for name in scarce if not shares[name]],
        "most patients": [name for name in scarce if shares[name]],
    }
    return [
        *(f"This data lacks {listed(names)} for {who}." for who, names in groups.items() if names),
        *lacking_tests(examples, run.record.common_tests),
    ]


def _share_in_training(run: SavedRun, name: str) -> float:
    """Of the examples that have an age, or a sex. All, if the run does not describe them."""
    if run.record.shared or run.record.trained_in or not (run.folder / "metrics.json").exists():
        return 1.0
    described = run.results["characteristics"]
    known = sum(
        group["columns"]["all"]["examples"]
        for group in described["strata"]
        if group["by"] == name and group["name"] != UNKNOWN
    )
    return known / described["columns"]["all"]["examples"]
