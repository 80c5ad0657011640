"""The suppression routines, against a reader who solves for the hidden counts."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import linprog

from ehrkit.core.base.suppression import (
    is_small,
    pooled_steps,
    withheld_rows,
    without_small_counts,
)


def revealed(cells, published):
    """The small sums that a reader can prove small. Both are lists of masks over the cells."""
    known = np.array([mask.ravel() for mask in published], float)
    return [
        mask
        for mask in masks(cells)
        if is_small(cells[mask].sum())
        and -linprog(-1.0 * mask.ravel(), A_eq=known, b_eq=known @ cells.ravel()).fun < 10.5
    ]


def masks(cells):
    """Each cell. A sum of cells can be proved small only if its cells can."""
    return list(np.eye(cells.size, dtype=bool).reshape(-1, *cells.shape))


def mask(cells, *place):
    chosen = np.zeros(cells.shape, bool)
    chosen[place] = True
    return chosen


def publish(cells, rule):
    """Groups by outcome by decision, in three tables of growing detail, with their totals."""
    published, hidden = [], None
    for depth in range(3):
        parts = list(np.ndindex(cells.shape[1 : depth + 1]))
        table = [[cells[group, *part].sum() for part in parts] for group in range(len(cells))]
        hidden = rule(table, hidden)
        shown = [group for group, hide in enumerate(hidden) if not hide]
        if not depth or not withheld_rows([np.sum(table, axis=0)])[0]:
            shown.append(slice(None))
        published += [mask(cells, group, *part) for group in shown for part in parts]
    return published


def tables(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        shape = random.integers(2, 6), 2, 2
        cells = random.choice([0, 1, 4, 10, 11, 30], shape, p=[0.1, 0.04, 0.04, 0.04, 0.28, 0.5])
        yield cells


def test_no_small_count_can_be_solved_for():
    shown = 0
    for cells in tables(60):
        published = publish(cells, withheld_rows)
        assert not revealed(cells, published), cells
        shown += sum(each.sum() == 1 for each in published)
    assert shown > 200


def test_the_solver_beats_hiding_the_small_rows_alone():
    def primary(table, hidden):
        return is_small(table).any(axis=1)

    assert sum(bool(revealed(cells, publish(cells, primary))) for cells in tables(10)) >= 3


@pytest.mark.parametrize(
    ("patients", "overlapping", "hidden"),
    [
        ([40, 0, 11], False, [False, False, False]),
        ([40, 3, 20], False, [False, True, True]),
        ([40, 3, 4, 20], False, [False, True, True, True]),
        ([40, 6, 7, 20], False, [False, True, True, False]),
        ([40, 6, 7, 20], True, [False, True, True, True]),
        ([[0, 15], [3, 40], [20, 90], [30, 99]], False, [False, True, True, False]),
    ],
)
def test_no_more_is_hidden_than_needed(patients, overlapping, hidden):
    assert withheld_rows(patients, overlapping=overlapping) == hidden


def test_no_stretch_of_a_sequence_is_small():
    random = np.random.default_rng(1)
    for _ in range(200):
        steps = random.poisson(random.uniform(0, 12, 2), (random.integers(1, 30), 2))
        ends = pooled_steps(steps)
        assert ends[-1:] == ([] if is_small(steps.sum(axis=0)).any() else [len(steps)])
        for start, end in pairwise([0, *ends]):
            assert not is_small(steps[start:end].sum(axis=0)).any()
    assert pooled_steps([20, 3, 9, 0, 30, 2]) == [1, 3, 4, 6]


@pytest.mark.parametrize(
    ("sentence", "shown"),
    [
        ("3 labels. 2 test patients.", "A few labels. A few test patients."),
        ("It lacks 7 of 1,200 stays.", "It lacks a few stays."),
        ("It has 1,198 of the 1,200 patients.", "It has nearly all patients."),
        ("They include 4 with the outcome.", "They include a few with the outcome."),
        *[(same, same) for same in ("1,003 patients", "7 days of a visit", "0.5 events")],
        ("Fewer than 10 cases have 10 diagnoses.", "Fewer than 10 cases have a few diagnoses."),
        ("With --folds 5, each patient of 4 stays", "With --folds 5, each patient of a few stays"),
        ("It lacks 3, whose records are lost.", "It lacks a few whose records are lost."),
    ],
)
def test_a_sentence_loses_its_small_counts(sentence, shown):
    assert without_small_counts(sentence) == shown
