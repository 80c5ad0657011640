"""Dividing a cohort's patients into training, validation and test, with outcomes spread evenly."""

from dataclasses import dataclass

import numpy as np

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.cohorts.cohort import Cohort

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True, eq=False)
class Split:
    repeat: int
    fold: int
    parts: np.ndarray
    """For each example, an index into `PARTS`."""


def make_splits(cohort: Cohort, seed: int, repeats: int, folds: int | None) -> list[Split]:
    """The splits depend on the cohort and the seed alone, so every model gets the same ones."""
    _require_two_classes(cohort)
    patient = cohort.table["source_id"].rle_id().to_numpy().astype(int)
    strata = _strata(cohort, patient)
    given = _given_parts(cohort, patient)
    if folds and given is not None:
        raise EhrkitError("This cohort's test patients are fixed, so --folds cannot be used.")
    if folds and folds > len(strata):
        raise EhrkitError(f"--folds {folds} is more than the cohort's {len(strata)} patients.")

    training_share, validation_share, test_share = cohort.split_shares
    splits = []
    for repeat in range(repeats):
        order = np.lexsort((np.random.default_rng([seed, repeat]).random(len(strata)), strata))
        for fold in range(folds or 1):
            parts = np.full(len(strata), TRAIN) if given is None else given.copy()
            if folds:
                parts[order[fold::folds]] = TEST
            elif given is None:
                _set_aside(parts, order, strata, TEST, test_share)
            if VALIDATION not in parts:
                share = validation_share / (training_share + validation_share)
                _set_aside(
                    parts,
                    np.roll(order, -fold * len(order) // (folds or 1)),
                    strata,
                    VALIDATION,
                    share,
                )
            _require_enough(cohort, parts[patient], needs_test=test_share > 0)
            splits.append(Split(repeat, fold, parts[patient]))
    return splits


def _strata(cohort: Cohort, patient: np.ndarray) -> np.ndarray:
    """Each patient's rarest outcome, so that the rare ones are the ones spread evenly."""
    firsts = np.flatnonzero(np.diff(patient, prepend=-1))
    return np.minimum.reduceat(cohort.targets.strata(cohort.labels), firsts)


def _set_aside(
    parts: np.ndarray, order: np.ndarray, strata: np.ndarray, part: int, share: float
) -> None:
    """Move a share of each stratum's training patients to `part`."""
    available = order[parts[order] == TRAIN]
    owed = 0.0
    for stratum in np.unique(strata[available]):
        members = available[strata[available] == stratum]
        owed += share * len(members)
        count = min(max(round(owed), share > 0), len(members) - 1)
        parts[members[:count]] = part
        owed -= count


def _given_parts(cohort: Cohort, patient: np.ndarray) -> np.ndarray | None:
    """The cohort's own split, unless it puts everybody in training."""
    named = cohort.table["split"].fill_null(PARTS[TRAIN])
    parts = np.zeros(patient.max() + 1, int)
    parts[patient] = named.replace_strict(PARTS, range(len(PARTS))).to_numpy()
    return parts if parts.any() else None


def _require_two_classes(cohort: Cohort) -> None:
    if not cohort.targets.varies(cohort.labels):
        raise EhrkitError(
            f"The {cohort.task} cohort has only one class ({cohort.positives:,} of its "
            f"{cohort.examples:,} examples are positive), so there is nothing to learn. "
            f"Try another window or population; `ehrkit cohort {cohort.task}` shows why."
        )


def _require_enough(cohort: Cohort, parts: np.ndarray, needs_test: bool) -> None:
    if not cohort.targets.varies(cohort.labels[parts == TRAIN]):
        lacking = "training patients of both classes"
    elif VALIDATION not in parts:
        lacking = "validation patients"
    elif needs_test and TEST not in parts:
        lacking = "test patients"
    else:
        return
    raise EhrkitError(
        f"Splitting the {cohort.task} cohort ({cohort.patients:,} patients, "
        f"{cohort.positives:,} positive examples) leaves no {lacking}. "
        "Use more patients or, if the split is your own, change it."
    )
