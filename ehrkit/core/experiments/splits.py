"""Dividing a cohort's patients into training, validation and test, with outcomes spread evenly."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.censoring.weights import censoring_weights
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.cohorts.holding_out import SPLIT_GROUP
from ehrkit.core.examples.snapshot import Snapshot

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST, _UNUSED = range(4)
_INNER_FOLDS, _INNER_VALIDATION_SHARE = 5, 1 / 8
# Of fewer hospitals, a whole one is too much to spend on validation.
_FEWEST_GROUPS_TO_VALIDATE = 4
# In standard errors. Chance takes a stratum's mean draw further 7 times in a million.
_FURTHEST_BY_CHANCE = 4.5


@dataclass(frozen=True, eq=False)
class Split:
    repeat: int
    fold: int
    parts: np.ndarray
    """For each labelled example, an index into `PARTS`."""
    censored_parts: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The same for each censored example."""
    weights: np.ndarray | None = None
    """For each labelled example, how many it stands for. None where nothing is censored."""
    censoring: dict[str, Any] | None = None
    """How the weights were made, for `metrics.json`."""

    def weighted(self, cohort: Cohort, snapshot: Snapshot) -> Self:
        """With weights that make up for censoring, fitted on the training patients."""
        if not len(self.censored_parts):
            return self
        parts = np.append(self.parts, self.censored_parts)
        masks = (parts == TRAIN, parts == TEST) if TRAIN in parts else ()
        weights, censoring = censoring_weights(cohort, lambda: snapshot, *masks)
        return replace(self, weights=weights, censoring=censoring)


def external_split(cohort: Cohort, snapshot: Snapshot) -> Split:
    """Everybody is a test patient, so the weights are fitted on the whole cohort."""
    labelled, censored = (np.full(rows.height, TEST) for rows in (cohort.table, cohort.censored))
    return Split(0, 0, labelled, censored).weighted(cohort, snapshot)


def make_splits(cohort: Cohort, seed: int, repeats: int, folds: int | None) -> list[Split]:
    """The splits depend on the cohort and the seed alone, so every model gets the same ones."""
    _require_variety(cohort)
    rows = pl.concat([cohort.table, cohort.censored])
    # Patients who have only censored examples come last, so they move nobody else's place.
    first_row = rows.select(pl.col("example_id").min().over("source_id")).to_series()
    patient = np.unique(first_row.to_numpy(), return_inverse=True)[1]
    given = _given_parts(rows, patient)
    is_tested = np.zeros(len(rows), bool) if given is None else given[patient] == TEST
    strata = _strata(cohort, patient, is_tested[: cohort.examples])
    if folds and given is not None:
        raise EhrkitError("This cohort's test patients are fixed, so --folds cannot be used.")
    if folds and folds > cohort.patients:
        raise EhrkitError(f"--folds {folds} is more than the cohort's {cohort.patients} patients.")

    groups = _groups(rows, patient, folds)
    training_share, validation_share, test_share = cohort.split_shares
    # Where only some are named for training, as those who chose the labels are, others are tested.
    is_free = np.isin(np.arange(len(strata)), patient[rows["split"].is_null().to_numpy()])
    is_free |= not is_free.any()
    free_share = min(test_share / float(is_free.mean()), max(test_share, 0.5))
    splits = []
    for repeat in range(repeats):
        order = _shuffled(strata, [seed, repeat])
        free = order[is_free[order]]
        random = np.random.default_rng([seed, repeat, 1])
        fold_of = _folds_of_groups(groups, folds, random) if folds and groups is not None else None
        for fold in range(folds or 1):
            parts = np.full(len(strata), TRAIN) if given is None else given.copy()
            if folds:
                parts[free[fold::folds] if fold_of is None else fold_of == fold] = TEST
            elif groups is not None:
                _set_groups_aside(parts, groups, TEST, test_share, random)
            elif given is None:
                _set_aside(parts, free, strata, TEST, free_share)
            share = validation_share / (training_share + validation_share)
            if groups is not None and len({*groups[parts == TRAIN]}) >= _FEWEST_GROUPS_TO_VALIDATE:
                _set_groups_aside(parts, groups, VALIDATION, share, random)
            if VALIDATION not in parts[: cohort.patients]:
                _set_aside(
                    parts,
                    np.roll(order, -fold * cohort.patients // (folds or 1)),
                    strata,
                    VALIDATION,
                    share,
                )
            labelled, censored = np.split(parts[patient], [cohort.examples])
            _require_enough(cohort, labelled, needs_test=test_share > 0)
            for target, labels in cohort.targets.each(cohort.labels[labelled == TRAIN]):
                target.require_learnable(labels)
            splits.append(Split(repeat, fold, labelled, censored))
    return splits


def inner_folds(cohort: Cohort, split: Split, seed: int) -> Iterator[Split]:
    """Five splits of this one's training and validation patients. Its test patients are in none."""
    patient = cohort.table["source_id"].rle_id().to_numpy()
    strata = _strata(cohort, patient, split.parts == TEST)
    order = _shuffled(strata, [seed, 2])
    order = order[np.isin(order, patient[split.parts != TEST])]
    for fold in range(_INNER_FOLDS):
        parts = np.full(len(strata), _UNUSED)
        parts[order] = TRAIN
        parts[order[fold::_INNER_FOLDS]] = TEST
        _set_aside(parts, np.roll(order, fold), strata, VALIDATION, _INNER_VALIDATION_SHARE)
        yield Split(split.repeat, fold, parts[patient], weights=split.weights)


def _strata(cohort: Cohort, patient: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
    """Each patient's rarest outcome, so that the rare ones are the ones spread evenly.

    Examples that are known to be for the test have no say in how the others are divided.
    """
    counted = ~is_tested | is_tested.all()
    outcomes = cohort.targets.strata(cohort.labels[counted])
    strata = np.full(patient.max() + 1, outcomes.max() + 1)
    np.minimum.at(strata, patient[: cohort.examples][counted], outcomes)
    return strata


def _shuffled(strata: np.ndarray, seed: list[int]) -> np.ndarray:
    """The patients by stratum, and in random order within each.

    A simulation with the same seed has drawn the same numbers, perhaps as ages, and then the
    youngest would be tested. So draws that foretell the outcome are replaced.
    """
    random = np.random.default_rng(seed)
    draws = random.random(len(strata))
    errors = np.sqrt(np.bincount(strata) / 12)
    if (abs(np.bincount(strata, draws - 0.5)) > _FURTHEST_BY_CHANCE * errors).any():
        draws = random.spawn(1)[0].random(len(strata))
    return np.lexsort((draws, strata))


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


def _groups(rows: pl.DataFrame, patient: np.ndarray, folds: int | None) -> np.ndarray | None:
    """Under --split-by, the number of each patient's value."""
    if SPLIT_GROUP not in rows.columns:
        return None
    groups = np.zeros(patient.max() + 1, int)
    groups[patient] = rows[SPLIT_GROUP].rank("dense").to_numpy() - 1
    if (values := groups.max() + 1) < (folds or 2):
        raise EhrkitError(
            f"The attribute of --split-by needs {folds or 2} values, and has {values} in this "
            "cohort. Give another attribute, or fewer --folds."
        )
    return groups


def _folds_of_groups(groups: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Each patient's fold. From the largest down, a group joins the fold that is smallest."""
    sizes, totals = np.bincount(groups), np.zeros(folds, int)
    fold_of = np.empty_like(sizes)
    for group in np.lexsort((random.random(len(sizes)), -sizes)):
        fold_of[group] = totals.argmin()
        totals[fold_of[group]] += sizes[group]
    return fold_of[groups]


def _set_groups_aside(
    parts: np.ndarray, groups: np.ndarray, part: int, share: float, random: np.random.Generator
) -> None:
    """Move whole groups of training patients to `part`, in random order, to about their share."""
    sizes = np.bincount(groups[parts == TRAIN])
    order = random.permutation(np.flatnonzero(sizes))
    chosen: list[int] = []
    owed = share * sizes.sum()
    for group in order:
        if sizes[group] < 2 * owed and len(chosen) < len(order) - 1:
            chosen.append(group)
            owed -= sizes[group]
    if share:
        parts[np.isin(groups, chosen or order[:1])] = part


def _given_parts(rows: pl.DataFrame, patient: np.ndarray) -> np.ndarray | None:
    """The cohort's own split, unless it puts everybody in training."""
    named = rows["split"].fill_null(PARTS[TRAIN])
    parts = np.zeros(patient.max() + 1, int)
    parts[patient] = named.replace_strict(PARTS, range(len(PARTS))).to_numpy()
    return parts if parts.any() else None


def _require_variety(cohort: Cohort) -> None:
    if not cohort.targets.varies(cohort.labels):
        raise EhrkitError(
            f"The {cohort.task} cohort has {cohort.targets.items[0].sameness} "
            f"({cohort.size}), so there is nothing to learn. "
            "Try another --population; `ehrkit cohort` shows why."
        )


def _require_enough(cohort: Cohort, parts: np.ndarray, needs_test: bool) -> None:
    if not cohort.targets.varies(cohort.labels[parts == TRAIN]):
        lacking = cohort.targets.items[0].variety
    elif VALIDATION not in parts:
        lacking = "validation patients"
    elif needs_test and TEST not in parts:
        lacking = "test patients"
    else:
        return
    raise EhrkitError(
        f"Splitting the {cohort.task} cohort ({cohort.patients:,} patients, "
        f"{cohort.size}) leaves no {lacking}. "
        "Use more patients or, if the split is your own, change it."
    )
