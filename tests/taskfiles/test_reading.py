"""Task files as users save them, and their mistakes."""

import codecs
import json

import jsonschema
import pytest
import yaml

from ehrkit import EhrkitError
from ehrkit.core.taskfiles.choosing import choose_task, restore_task
from ehrkit.core.taskfiles.samples import gallery, json_schema
from tests.docs.blocks import ROOT, blocks_of
from tests.taskfiles.drawing import random_file

FILE = """\
question: Is sepsis à venir?
sets:
  diabetes: [250.00, ICD10CM:E11]
  sepsis:
    - 038
  clear: {codes: [LOINC:600-7], result: no}
  unused: [I50]
predict_at: {visit: inpatient, moment: end}
require:
  - has: diabetes
  - lacks: {set: clear, within: 1y}
history: 1y
outcome: {event: sepsis, within: 30d}
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "task.yaml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return choose_task(file, {})

    return read


def test_scalars_stay_text_and_unused_sets_are_ignored(read):
    assert read(FILE).options.definition["sets"] == {
        "diabetes": {"codes": ["ICD9CM:25000", "ICD10CM:E11"]},
        "clear": {"codes": ["LOINC:600-7"], "result": ["no"]},
        "sepsis": {"codes": ["ICD9CM:038"]},
    }


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FILE.replace("\n", "\r\n").encode(),
        FILE.encode("utf-16"),
        FILE.encode("cp1252"),
        FILE.replace("\n", "\r"),
        FILE.replace("  ", "\N{NO-BREAK SPACE}" * 2),
        FILE.replace("history: 1y", "history:\t1y\t# a year\n\t"),
        f"%YAML 1.2\n---\n{FILE}hindsight:\n...\n---\n",
        FILE.replace("ICD10CM:E11", "ICD10CM: E11").replace("inpatient", "Inpatient"),
        FILE.replace(
            "{set: clear, within: 1y}", "{<<: {set: clear, within: 2y}, within: &y 1Y}"
        ).replace("history: 1y", "history: *y"),
    ],
    ids=range(9),
)
def test_any_way_of_saving_gives_the_same_task(read, saved):
    assert read(saved).options.definition == read(FILE).options.definition


@pytest.mark.parametrize(
    ("right", "wrong", "line", "said"),
    [
        ("require:", "requires:", 9, "no key 'requires'. Did you mean require?"),
        ("has: diabetes", "has: diabetis", 10, "no set 'diabetis'. Did you mean diabetes?"),
        ("has: diabetes", "has: death", 10, "alive at the cutoff"),
        ("has: diabetes", "has: [diabetes, sepsis]", 10, "takes one set"),
        (
            "has: diabetes",
            "not:\n      any:\n        - sex: F\n        - sex: femal",
            13,
            "female?",
        ),
        ("has: diabetes", "age: {min: 65, max: 18}", 10, "no more than max"),
        ("has: diabetes", "has:", 10, "value is missing"),
        ("set: clear,", "set: clear, atleast: 2,", 11, "Did you mean at_least?"),
        ("inpatient", "inpatent", 8, "Did you mean inpatient?"),
        ("moment: end", "moment:end", 8, "space after the colon"),
        ("moment: end", "moment: end, every: 12h", 8, "from the end of a visit"),
        ("history: 1y", "history: 1 year", 12, "not a duration"),
        ("history: 1y", "history: 1y\nhistory: 2y", 13, "twice, first on line 12"),
        ("  - has", "\t- has", 10, "a tab"),
        ("- 038", "- 038\n    - 38", 6, "code system is not clear"),
        ("- 038", "- lost.csv", 5, "lost.csv cannot be read"),
        ("[I50]", "[I50", 7, "Close each bracket"),
        ("[I50]", "!!python/object/apply:os.getcwd []", 7, "tags are not read"),
        ("[I50]", "&self [*self]", 7, "no &self is complete"),
        ("[I50]", "[" * 5000, 7, "50 levels"),
        ("result: no", "above: 1.5 mg/dL", 6, "not a number"),
        ("result: no", "rise: 50%", 6, "needs `within`"),
        ("within: 30d", "within: visit", 13, "nothing is left of a visit"),
        ("within: 30d", "within: next-visit", 13, "Did you mean next_visit?"),
        ("within: 30d", "within: 30d, after: 30d", 13, "leaves no window"),
        ("event: sepsis", "time_to: sepsis", 13, "which takes horizon"),
        ("event: sepsis", "each_of: CSS", 13, "Did you mean CCS?"),
        ("à venir", "coming: yes", 1, "holds a colon"),
        ("outcome: {event: sepsis, within: 30d}", "", 1, "the key outcome is missing"),
        ("history: 1y", "---\nhistory: 1y", 13, "second document"),
        (FILE, BOMB, 19, "aliases"),
        (FILE, "", 1, "the key predict_at is missing"),
        (FILE, "\n\0", 2, "not plain text"),
    ],
    ids=lambda value: str(value)[:20].replace("\0", ""),
)
def test_a_mistake_names_its_line_and_cause(read, right, wrong, line, said):
    with pytest.raises(EhrkitError) as refusal:
        read(FILE.replace(right, wrong))
    assert f"task.yaml, line {line}: " in str(refusal.value)
    assert said in str(refusal.value)


def test_what_a_run_keeps_reads_back_the_same(read):
    for text in [*gallery().values(), *(yaml.safe_dump(random_file(seed)) for seed in range(16))]:
        task = read(text)
        kept = restore_task(task.name, json.loads(task.options.model_dump_json()))
        assert kept.definition.as_json() == task.options.definition
        assert read(task.files()["standalone.yaml"]).definition == task.definition


def test_the_published_schema_is_current():
    published = ROOT / "docs" / "tasks" / "task.schema.json"
    assert published.read_text() == json_schema(), f"Run: ehrkit gallery --schema > {published}"


def test_the_schema_tells_sound_files_from_mistakes():
    validator = jsonschema.Draft202012Validator(json.loads(json_schema()))
    for text in [FILE, *gallery().values()]:
        validator.validate(yaml.safe_load(text))
    for right, wrong in [("has:", "hass:"), ("inpatient", "ward"), ("30d", "30"), ("set:", "of:")]:
        assert not validator.is_valid(yaml.safe_load(FILE.replace(right, wrong)))


def test_the_manual_shows_the_gallery():
    shown = blocks_of(ROOT / "docs" / "tasks" / "gallery.md", "yaml")
    assert [block.code for block in shown] == list(gallery().values())
