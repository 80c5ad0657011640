from collections import defaultdict
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.features import channels
from ehrkit.core.features.options import PAPER_MODALITIES, VisitOptions
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.features.visits import VisitFeatures
from tests.features.records import context_in, diagnosis, event, examples_of, lab


def spelled(features, visits):
    """Per example, a list of (days before the cutoff, feature names)."""
    names = features.labels["name"].to_numpy()
    per_visit = np.split(visits.features, visits.feature_offsets[1:-1])
    listed = [(d, list(names[ids])) for d, ids in zip(visits.days_before, per_visit, strict=True)]
    return [listed[a:b] for a, b in pairwise(visits.visit_offsets)]


def names_given(features, folder, events, codes=()):
    """The names of the features of each event, when it is an example's only one."""
    examples = examples_of(folder, len(events), events, codes=codes)
    return [visits[0][1] for visits in spelled(features, features.transform(examples))]


def test_visits_equal_an_obvious_twin(tmp_path, monkeypatch):
    monkeypatch.setattr(channels, "BLOCK", 16)
    random = np.random.default_rng(0)
    groups = {"4019": "401", "4011": "401", "E8497": "E849", "E8500": "E850", "V4581": "V45"}
    events, twin = [], defaultdict(lambda: defaultdict(set))
    for _ in range(150):
        example, code = int(random.integers(50)), str(random.choice(list(groups)))
        days = random.choice([None, 0, 1, 30])
        events.append(diagnosis(example, days, code))
        twin[example][days].add(f"ICD9CM {groups[code]}")
    examples = examples_of(tmp_path / "data", 51, events)
    features = VisitFeatures().fit(examples, context_in(tmp_path))
    visits = features.transform(examples)

    expected = [
        [(days or 0, sorted(twin[row][days])) for days in (None, 30, 1, 0) if days in twin[row]]
        or [(0, [])]
        for row in range(51)
    ]
    assert spelled(features, visits) == expected
    rows = [50, 7, 3, 7]
    assert spelled(features, visits.take(rows)) == [expected[row] for row in rows]
    assert len(features.transform(examples.take(np.zeros(51, bool)))) == 0


def test_icd10_codes_find_the_features_of_icd9(tmp_path):
    seen = ["311", "311", "29620", "41401", "41071", "E8889", "V5861"]
    train = examples_of(tmp_path / "old", 7, [diagnosis(i, 1, c) for i, c in enumerate(seen)])
    features = VisitFeatures().fit(train, context_in(tmp_path))
    # I21A1 is newer than the mapping, and E889 is a metabolic disorder, not ICD-9's fall.
    new = {"F329": "311", "I2510": "414", "I21A1": "410", "Z7901": "V58", "E889": None}
    events = [diagnosis(i, 1, code, "ICD10CM") for i, code in enumerate(new)]
    assert names_given(features, tmp_path / "new", events) == [
        [f"ICD9CM {group}"] if group else [] for group in new.values()
    ]
    assert features.coverage(examples_of(tmp_path / "new", 5, events)) == {"diagnoses": (4, 5)}


def test_drug_products_share_a_feature_by_name(tmp_path):
    def order(example, system, code):
        return event(example, 1, "medication", system, code)

    codes = [("NDC", "1", "Aspirin"), ("NDC", "2", " ")]
    events = [order(0, "NDC", "1"), order(1, "drug", "aspirin"), order(2, "NDC", "2")]
    train = examples_of(tmp_path / "old", 3, events, codes=codes)
    features = VisitFeatures().fit(train, context_in(tmp_path))
    assert features.labels["name"].to_list() == ["NDC 2", "drug aspirin"]

    events = [order(0, "NDC", "1"), order(1, "RxNorm", "9"), order(2, "NDC", "2")]
    codes = [("RxNorm", "9", "ASPIRIN"), ("NDC", "2", "heparin")]
    assert names_given(features, tmp_path / "new", events, codes) == [
        ["drug aspirin"],
        ["drug aspirin"],
        ["NDC 2"],
    ]


def test_labs_are_binned_on_training_values_unit_by_unit(tmp_path):
    events = [lab(i, float(i)) for i in range(100)] + [lab(0, 5.0, "U/L"), lab(1, None)]
    features = VisitFeatures(["labs"])
    features.fit(examples_of(tmp_path / "old", 100, events), context_in(tmp_path))
    results = [(0.0, "mg/dL"), (19.5, "mg/dL"), (20.0, "mg/dL"), (900.0, "mg/dL")]
    results += [(float("nan"), "mg/dL"), (90.0, "U/L"), (None, "U/L"), (50.0, "cm")]
    given = names_given(features, tmp_path / "new", [lab(i, *r) for i, r in enumerate(results)])
    assert [[name.removeprefix("LOINC 2345-7 ") for name in names] for names in given] == [
        ["(mg/dL), quintile 1"],
        ["(mg/dL), quintile 1"],
        ["(mg/dL), quintile 2"],
        ["(mg/dL), quintile 5"],
        ["(mg/dL), no number"],
        ["(U/L), bin 1 of 1"],
        [],
        [],
    ]


def test_steps_before_1970_begin_at_midnight_too(tmp_path):
    events = [diagnosis(0, days, "311") for days in (20_000.9, 20_000, 19_999.9)]
    examples = examples_of(tmp_path / "data", 1, events)
    visits = VisitFeatures().fit(examples, context_in(tmp_path)).transform(examples)
    assert visits.days_before.tolist() == [20_000, 19_999]


def test_age_is_that_at_the_visit_and_unknowns_are_zero(tmp_path):
    births = [datetime(1980, 6, 1), datetime(1720, 1, 1), None]
    events = [diagnosis(0, 3653, "311"), diagnosis(0, 0, "311")]
    examples = examples_of(tmp_path / "data", 3, events, sex=["F", "M", None], birth_date=births)
    visits = VisitFeatures().fit(examples, context_in(tmp_path)).transform(examples)
    # At the cutoff the ages are 40 and 90: a mean of 65 and a spread of 25.
    assert visits.demographics == pytest.approx(
        np.array([[1, -1.4], [1, -1], [-1, 1], [0, 0]]), abs=1e-3
    )


def test_topics_mark_the_visits_whose_notes_have_them_and_survive_saving(tmp_path):
    heart, mood = "cardiac valve murmur artery " * 9, "tearful hopeless insomnia withdrawn " * 9
    notes = [note for i in range(20) for note in [(i, 5, heart), (i, 2, mood)]]
    examples = examples_of(tmp_path / "data", 20, [diagnosis(0, 5, "311")], notes)
    options = TopicOptions(count=2, iterations=30)
    context = context_in(tmp_path)
    VisitFeatures(PAPER_MODALITIES, options).fit(examples, context).save(tmp_path / "saved")
    features = VisitFeatures(topics=options).load(tmp_path / "saved")

    assert features.modalities == ["diagnoses", "topics"]
    assert features.feature_modality.tolist() == [0, 1, 1]
    assert [r.split()[5].strip(",") for r in context.remarks] == [
        "procedures",
        "medications",
        "demographics",
    ]
    words = dict(features.labels.select("name", "description").iter_rows())
    [(_, [code, first]), (_, [second])] = spelled(features, features.transform(examples))[0]
    assert code == "ICD9CM 311"
    assert "cardiac" in words[first] and "tearful" in words[second]


def test_having_none_of_the_inputs_is_explained(tmp_path):
    with pytest.raises(EhrkitError, match="have no labs by their cutoffs"):
        VisitFeatures(["labs"]).fit(examples_of(tmp_path / "data", 3), context_in(tmp_path))


@pytest.mark.parametrize(
    ("step", "level", "expected"),
    [
        ("1d", "category", [(1, ["401"]), (0, ["401"])]),
        ("6h", "code", [(1, ["4019"]), (0.5, ["4011"]), (0, ["4019"])]),
        ("1w", "code", [(0, ["4011", "4019"])]),
    ],
)
def test_time_step_and_code_level(tmp_path, step, level, expected):
    events = [diagnosis(0, 1, "4019"), diagnosis(0, 0.5, "4011"), diagnosis(0, 0.1, "4019")]
    examples, context = examples_of(tmp_path / "data", 1, events), context_in(tmp_path)
    VisitFeatures().fit(examples, context)
    features = VisitFeatures.from_options(VisitOptions(time_step=step, code_level=level))
    assert spelled(features.fit(examples, context), features.transform(examples)) == [
        [(days, [f"ICD9CM {code}" for code in codes]) for days, codes in expected]
    ]
