"""Noticing that one set of test patients has been scored by many models."""

from pathlib import Path

from ehrkit.core.base.files import digest
from ehrkit.core.runs.folder import list_runs
from ehrkit.core.runs.record import RunRecord

_MANY = 10


def overuse(record: RunRecord, runs: Path) -> list[str]:
    """A warning, if the earlier runs on these test patients tried many models or settings."""
    same = [other for other in list_runs(runs).values() if _test_of(other) == _test_of(record)]
    tried = {digest(each.model, each.model_options) for each in (*same, record)}
    if len(tried) < _MANY or not record.split_patients.get("test"):
        return []
    return [
        f"These test patients have now been scored by {len(tried)} models or settings. The best "
        "of so many scores is optimistic. Choose settings with --tune, which leaves the test "
        "patients alone, and confirm your choice on other patients with `ehrkit evaluate`."
    ]


def _test_of(record: RunRecord) -> list[object]:
    """What settles the test patients and their labels."""
    drawn = record.random_split or record.split_by
    return [
        (record.store, record.source, record.question, record.population, record.trained_in),
        (record.cohort.get("examples"), record.cohort.get("positives")),
        (record.test_after, record.test_on, record.split_by, record.folds),
        # Cross-validation tests everybody, whatever the seed.
        record.seed if drawn and not record.folds else None,
    ]
