"""Random task files give the same examples as the twin, on random timelines.

EHRKIT_RANDOM_FILES sets how many are drawn.
"""

import os

import pytest
import yaml

from ehrkit import EhrkitError
from tests.taskfiles import twin
from tests.taskfiles.drawing import DRUGS, GROUPS, random_file, random_patients
from tests.tasks.timelines import night, store_of


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    drawn = [
        (random_patients(seed), until) for seed, until in enumerate([None, night(34), night(25)])
    ]
    return [(*world, store_of(tmp_path_factory.mktemp("world"), *world)) for world in drawn]


def labels(cohort):
    table = cohort.table
    if cohort.targets.kind == "survival":
        causes = table["label"] + 2 * table["competing"].cast(int)
        return [
            (round(days, 4), cause) for days, cause in zip(table["duration"], causes, strict=True)
        ]
    return [
        tuple(one) if isinstance(one, list) else round(one, 4) for one in table["label"].to_list()
    ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("EHRKIT_RANDOM_FILES", 24))))
def test_the_twin_agrees(worlds, seed, tmp_path):
    patients, until, store = worlds[seed % len(worlds)]
    content, file = random_file(seed), tmp_path / "task.yaml"
    file.write_text(yaml.safe_dump(content, sort_keys=False))
    grouping = content["outcome"].get("each_of")
    groups = {"CCS": sorted({*GROUPS.values()}), "drug": DRUGS}.get(str(grouping))
    try:
        cohort = store.cohort(file, allow_gaps=True, allow_unmatched=True)
        found = list(
            zip(*cohort.table.select("source_id", "cutoff", "start"), labels(cohort), strict=True)
        )
        groups = groups and [entry for entry, _ in cohort.frozen["groups"]]
    except EhrkitError as error:
        found = str(error)
    expected = [
        (name, *example)
        for name, patient in patients.items()
        for example in twin.examples(patient, content, until, groups)
    ]
    if isinstance(found, list):
        assert set(found) == set(expected), file.read_text()
        assert len(found) == len(expected)
    elif "is empty" in found:
        assert not expected
    else:
        assert "never outcomes" in found or "no example has a record" in found
        assert all(label == 0 or not any(label) for *_, label in expected)
