"""Whether a cohort has enough events, said before any time is spent on training."""

from collections.abc import Iterable, Sequence

import numpy as np

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.evaluation.flags import ENOUGH_EVENTS
from ehrkit.core.experiments.splits import TEST, TRAIN, Split
from ehrkit.core.reports.wording import counted

FEWEST_EVENTS = 2
"""With fewer test patients of either outcome, an AUROC has no interval."""
_EVENTS_TO_TUNE = 500


def judge_sample_size(cohort: Cohort, splits: Sequence[Split]) -> str:
    """A sentence on the events. It stops if there are test patients who cannot be scored."""
    tested = np.any([split.parts == TEST for split in splits], axis=0)
    training, test = (_scarce_patients(cohort, rows) for rows in (splits[0].parts == TRAIN, tested))
    scarce = cohort.targets.items[0].scarce_patients
    outcome = scarce if len(test) == 1 else scarce.replace("rarer", "rarest")
    if not tested.any():
        return f"Training has {counted(training.min(), 'patient')} with {outcome}."
    scorable = any(_scarce_patients(cohort, split.parts == TEST).any() for split in splits)
    if test.max() < FEWEST_EVENTS or not scorable:
        everyone = _scarce_patients(cohort, np.ones(cohort.examples, bool)).max()
        can_fold = everyone >= 5 and cohort.table["split"].is_null().all()
        folds = " With --folds 5, every patient is tested once." if can_fold else ""
        few, wider = ("events", ", or a commoner outcome") if cohort.positives else ("labels", "")
        raise EhrkitError(
            f"The {cohort.task} cohort has too few {few} to score a model: "
            f"{counted(everyone, 'patient')} with {scarce}, and {test.max()} among the "
            f"test patients. Use more patients{wider}.{folds} "
            "`ehrkit cohort` shows who is left out."
        )
    verdict = (
        "That is enough to score a model"
        if test.min() >= ENOUGH_EVENTS
        else f"Precise scores take about {ENOUGH_EVENTS} in the test, so expect wide intervals"
    )
    counts = f"{training.min():,} to train on, {test.min():,} to test on"
    if len(splits) > 1:
        counts = (
            f"{test.min():,} to test on over all {len(splits)} splits, and about "
            f"{training.min():,} to train on in each"
        )
    return f"Patients with {outcome}: {counts}. {verdict}."


def enough_folds(cohort: Cohort, folds: Iterable[Split]) -> list[Split]:
    """As few as hold out enough events to tell settings apart; all of them if none do."""
    chosen, events = [], 0.0
    for fold in folds:
        chosen.append(fold)
        events += np.median(_scarce_patients(cohort, fold.parts == TEST))
        if events >= _EVENTS_TO_TUNE:
            break
    return chosen


def _scarce_patients(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    """For each outcome, the patients among these examples on whom its score rests."""
    patients = cohort.table["source_id"].rle_id().to_numpy()[rows]
    return np.array(
        [
            min(np.count_nonzero(np.bincount(patients[side])) for side in sides)
            for target, labels in cohort.targets.each(cohort.labels[rows])
            for sides in target.scarce(labels)
        ]
    )
