"""A reader with all of a run's tables and curves tries to work out a count of 1 to 10 patients."""

import re

import numpy as np
import polars as pl
from scipy.optimize import linprog

from ehrkit.core.reports.run import RunReport
from tests.evaluation.frames import cohort_of, simulated
from tests.reports.pages import material_of, read_table


def study(seed, exact):
    random = np.random.default_rng(seed)
    size = int(random.choice([150, 500, 1500]))
    parts = random.choice(["train", "validation", "test"], size, p=[0.3, 0.2, 0.5])
    rows = simulated(size, seed + 100, random.uniform(-2, 0), split=parts)
    sites = random.choice(list("ABCD"), size, p=random.dirichlet([1.5] * 4))
    cohort = cohort_of(rows, site=sites)
    return material_of(rows, cohort, subgroups=["site"], exact=exact)


def known_groups(material, folder):
    """For each number in the files, the patients whom it counts, or whose count its rate gives."""
    rows, sites = material.predictions, material.cohort["site"]
    event, tested = (rows["label"] == 1).to_numpy(), (rows["split"] == "test").to_numpy()
    risk, threshold = (
        rows["probability"].to_numpy(),
        material.metrics["details"]["label"]["threshold"],
    )
    common = sites.value_counts().filter(pl.col("count") >= 11)["site"].to_list()
    names = np.where(sites.is_in(common), sites, "rare values, pooled")
    groups = {f"site: {name}": names == name for name in set(names)}
    groups["Patients"] = np.ones(len(rows), bool)
    known = [tested, groups["Patients"]]

    def learn(file, masks):
        for name, *cells in read_table(folder / f"{file}.csv"):
            for cell, mask in zip(cells[-len(masks) :], masks, strict=True):
                if name in groups and mask is not None and re.match(r"\d", cell):
                    known.extend(groups[name] & each for each in mask)

    yes = tested & (risk >= threshold)
    learn("characteristics", [[event | ~event], [event], [~event]])
    learn("subgroups", [[tested], [tested & event], None, None, None])
    learn("subgroup-calibration", [[yes & event, tested & event], [yes & event, yes]])
    cuts = []
    for rule, *rates in read_table(folder / "decisions.csv"):
        cuts += [0.5 if "50%" in rule else threshold] * any(re.match(r"\d", rate) for rate in rates)
    known += [tested & (risk >= cut) & side for cut in cuts for side in (event, ~event)]
    atoms = np.column_stack([event, tested, yes, np.unique(names, return_inverse=True)[1]])

    ranked = np.sort(risk[tested])[::-1]
    if (folder / "precision-recall.csv").exists():
        known.append(tested & event)
        for _, x, y in read_table(folder / "roc.csv")[1:]:
            above = float(x) * (tested & ~event).sum() + float(y) * (tested & event).sum()
            cuts.append(ranked[round(above) - 1])
    bands = np.searchsorted(np.sort(cuts), risk, side="right") * tested
    return known, atoms, np.column_stack([event, bands])[tested]


def exposed(material, folder):
    RunReport(material).write_paper(folder)
    known, atoms, bands = known_groups(material, folder)
    _, atom, sizes = np.unique(atoms, axis=0, return_inverse=True, return_counts=True)
    sums = np.array([np.bincount(atom, mask) / sizes for mask in known])
    sums = sums[np.isin(sums, (0, 1)).all(axis=1)]
    most = [
        -linprog(-np.eye(len(sizes))[small], A_eq=sums, b_eq=sums @ sizes).fun
        for small in np.flatnonzero(sizes < 11)
    ]
    steps = np.unique(bands, axis=0, return_counts=True)[1]
    has_steps = len(np.unique(bands[:, 1])) > 1
    return sum(bound < 10.5 for bound in most), has_steps * int((steps < 11).sum()), len(sums)


def test_nothing_small_follows_from_the_files(tmp_path_factory):
    found = [exposed(study(seed, False), tmp_path_factory.mktemp("paper")) for seed in range(12)]
    cells, steps, numbers = np.sum(found, axis=0)
    assert (cells, steps) == (0, 0)
    assert numbers > 150


def test_the_reader_succeeds_where_nothing_is_withheld(tmp_path):
    cells, steps, _ = exposed(study(1, True), tmp_path)
    assert cells and steps
