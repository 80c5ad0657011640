from importlib.resources import files

import polars as pl
import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import FitContext
from ehrkit.core.targets import Target, Targets
from ehrkit.plugins.models.rules.model import Rules
from ehrkit.tasks import by_group, read_codes
from tests.tasks.timelines import Label, Note, Patient, store_of


def scores(folder, targets, texts, **options):
    """Each text is one example's note; None is an example without one."""
    numbers = [i for i, text in enumerate(texts) if text is not None]
    examples = Examples.from_frames(
        pl.DataFrame({"patient": range(len(texts))}),
        notes=pl.DataFrame({"patient": numbers, "text": [texts[i] for i in numbers]}),
        whole_record=True,
        scratch=folder,
    )
    model = Rules(**options)
    model.targets = Targets(tuple(targets))
    model.fit(examples, examples, FitContext(0, folder, folder))
    return model.predict(examples)


def decisions(folder, target, texts, **options):
    return [target.classes[i] for i in scores(folder, [target], texts, **options).argmax(axis=1)]


def test_textual_and_intuitive_judgments(tmp_path):
    texts, textual, intuitive = zip(
        ("History of type 2 diabetes.", "Y", "Y"),
        ("Non-insulin dependent DM, no neuropathy.", "Y", "Y"),
        ("No history of hypertension or diabetes.", "N", "N"),
        ("Possible diabetes.", "Q", "Q"),
        ("Mother had diabetes.", "U", "N"),
        ("Takes metformin.", "U", "Y"),
        ("Allergic to metformin.", "U", "N"),
        ("Central diabetes insipidus.", "U", "N"),
        ("Admitted for a rash.", "U", "N"),
        (None, "U", "N"),
        strict=True,
    )
    assert decisions(tmp_path, Target("Diabetes", tuple("NUQY")), texts) == list(textual)
    assert decisions(tmp_path, Target("Diabetes", tuple("NQY")), texts) == list(intuitive)


def test_smoking(tmp_path):
    cases = {
        "She smokes a pack a day.": "current smoker",
        "He was advised to quit smoking.": "current smoker",
        "Quit smoking in 1990.": "past smoker",
        "Ex-smoker.": "past smoker",
        "Tobacco: 40 pack-years.": "smoker",
        "He does not smoke.": "non-smoker",
        "Non-smoker.": "non-smoker",
        "Denies alcohol or tobacco.": "non-smoker",
        "Her husband smokes in the house.": "unknown",
    }
    target = Target("SMOKING", tuple(sorted(set(cases.values()))))
    assert decisions(tmp_path, target, [*cases]) == [*cases.values()]


def test_every_icd_group_has_rules_and_mentions_add_up(tmp_path):
    groups = by_group(read_codes(files("ehrkit.plugins.tasks.phenotyping") / "icd_groups.csv"))
    found = scores(
        tmp_path, map(Target, groups), ["No gout.", "ST depression.", "Gout.", "Gout, gout."]
    )
    gout = found[:, [*groups].index("Gout")]
    assert found.shape == (4, 15)
    assert gout[0] < gout[1] < 0 < gout[2] < gout[3]
    assert (found > 0).sum() == 2


def test_a_target_without_rules_is_named(tmp_path):
    with pytest.raises(EhrkitError, match=r"no rules for Migraine\. .*rules\.file"):
        scores(tmp_path, [Target("Gout"), Target("Migraine")], ["text"])


def test_a_run_keeps_the_users_rules(tmp_path):
    patients = {
        f"p{i}": Patient(
            [Note(None, ["No migraine.", "Has migraines."][i % 2]), Label("Migraine", "NY"[i % 2])]
        )
        for i in range(60)
    }
    file = tmp_path / "mine.csv"
    file.write_text("\ufeffTarget;Keywords\r\nmigraine;migraine*\r\n", encoding="utf-8")
    store = store_of(tmp_path, patients)
    run = store.run("rules", "phenotyping", labels="set", options={"file": file})
    file.unlink()
    assert run.metrics["auroc"]["value"] == 1
    again = ehrkit.load_run(run.folder).predict(store)
    assert again.sort("source_id")["score"].equals(run.predictions.sort("source_id")["score"])
