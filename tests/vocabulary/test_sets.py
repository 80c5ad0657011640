"""The notation, the built-in groups, and codes that only a description gives away."""

import json
import random
from importlib.resources import files

import polars as pl
import pytest

from ehrkit import EhrkitError
from ehrkit.core.base.sql import load_sql
from ehrkit.core.cohorts.sources import open_source
from ehrkit.core.store.connection import reading, writing
from ehrkit.core.vocabulary import icd
from ehrkit.core.vocabulary.groupers import group_of, parents
from ehrkit.core.vocabulary.lists import code_entries
from ehrkit.core.vocabulary.products import narrowing_words
from ehrkit.tasks import Code, matching_events, read_codes
from tests.tasks.timelines import Event, Patient, clinic, day, labels_of, night, store_of


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("i60-i69", "ICD10CM:I60-I69"),
        ("425.4 - 425.9", "ICD9CM:4254-4259"),
        ("F32.-", "ICD10CM:F32"),
        ("atc:n06a*", "ATC:N06A"),
        ("ATC:J01X", "ATC:J01X"),
        ("ICD10PCS:021X", "ICD10PCS:021X"),
        ("N06AB06", "ATC:N06AB06"),
        ("ICD-9-PCS:36.1", "ICD9Proc:361"),
        ("ICD10GM:I50", "ICD10CM:I50"),
        ("rxcui:4603", "RxNorm:4603"),
        ("SCTID:<< 84114007 |Heart failure|", "SNOMED:84114007"),
        ("SNOMED:84114007.0", "SNOMED:84114007"),
        ("I50\nI11.0", "ICD10CM:I50"),
        ("ccsr:cir019", "CCSR:CIR019"),
        ("charlson:Renal disease", "Charlson:renal_disease"),
        ("hf=-EXACT:snomed:84114007", "hf=-exact:SNOMED:84114007"),
    ],
)
def test_entries_as_typed(typed, meant):
    assert code_entries([typed, "I10"])[0] == meant


@pytest.mark.parametrize(
    ("typed", "content", "message"),
    [
        ("Elixhauser:obesety", None, "Did you mean obesity"),
        ("ATC:antidepressants", None, "is no ATC code"),
        ("SNOMED:2.81E+11", None, "rounded by a spreadsheet"),
        ("CPT:3353*", None, "is no CPT4 code"),
        ("set.csv", "code,exclude\nI50,maybe\n", "'maybe' in the column exclude"),
        ("drug:metoprolol,-drug:metoprolol tartrate", None, "all of drug:metoprolol.*-exact:"),
        ("I69-I60", None, "is no range"),
        ("set.json", '{"items": [', "is not JSON.*line 1"),
        ("set.json", '{"items": [{"concept": {}}]}', "item 1 has no concept"),
        ("set.json", '{"ConceptSets": [{}, {}]}', "several concept sets"),
    ],
)
def test_mistaken_sets(tmp_path, typed, content, message):
    if content:
        (tmp_path / typed).write_text(content)
    with pytest.raises(ValueError, match=message):
        code_entries(typed, tmp_path)


def test_a_list_as_others_publish_it(tmp_path):
    (tmp_path / "set.csv").write_text(
        "Code System,code,is_excluded,Include\n10,I50,NA,1\nNA,428,F,\nICD9PCS,3615,include,y\n"
        "http://snomed.info/sct,84114007,,\nhttp://loinc.org,2160-0,,\nICD-10,I50.1,TRUE,\n"
        "ICD-10,I51,,no\n"
    )
    assert " ".join(code_entries("set.csv", tmp_path)) == (
        "ICD10CM:I50 ICD9CM:428 ICD9Proc:3615 SNOMED:84114007 LOINC:2160-0 -ICD10CM:I501"
    )


def test_ranges_forms_and_ingredients_in_a_store(tmp_path):
    codes = ("CPT4:33533", "HCPCS:33534", "CPT4:33540", "CPT4:3353F", "drug:heparin")
    codes += ("drug:heparin lock flush", "drug:heparin dwell (1000 units/ml)")
    store = diagnosed(tmp_path, {code: code for code in codes})
    flush, dwell = "heparin lock flush", "heparin dwell (1000 units/ml)"
    concept = {"CONCEPT_ID": 1, "CONCEPT_NAME": "heparin", "CONCEPT_CLASS_ID": "Ingredient"}
    atlas = tmp_path / "set.json"
    atlas.write_text(json.dumps({"items": [{"concept": concept, "includeDescendants": True}]}))
    expected = {
        "CPT:33530-33539": {"33533", "33534"},
        "CPT:33530-33549": {"33533", "33534", "33540"},
        "drug:heparin,-drug:heparin flushes": {"heparin", dwell},
        "drug:heparin,-drug:flush,-drug:heparin dwell": {"heparin"},
        "drug:heparin dwell": {dwell},
        "drug:heparin nasal": set(),
        "drug:heparin sodium 5000 units/mL,-exact:drug:heparin": {flush, dwell},
        str(atlas): {"heparin", flush, dwell},
    }
    with reading(store.path) as db:
        source = open_source(db, "s")
        for typed, meant in expected.items():
            events = matching_events(source, code_entries(typed))
            assert {c for (c,) in db.execute(f"SELECT code FROM ({events})").fetchall()} == meant


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Furosemide (Lasix) 20mg/2mL", ""),
        ("losartan potassium", ""),
        ("toprol xl", ""),
        ("vitamin c", ""),
        ("normal saline", ""),
        ("piperacillin and tazobactam 4.5 g", ""),
        ("sertralina", ""),
        ("nicotine patch", "patch"),
        ("lasix IV", "intravenous"),
        ("heparin (CRRT priming)", "crrt priming"),
        ("heparin in sodium chloride", "chloride sodium"),
        ("heparin 封管", "封管"),
    ],
)
def test_the_words_that_narrow_a_drug(name, words):
    assert sorted(narrowing_words(name)) == words.split()


def test_a_code_in_a_further_ccsr_category_stops_until_it_is_settled(tmp_path):
    codes = ("ICD10CM:I509", "ICD10CM:I110", "ICD10CM:I119")
    store = store_of(
        tmp_path, {c: Patient([clinic(0), Event(day(9), c)]) for c in codes}, night(400)
    )
    with pytest.raises(EhrkitError, match=r"Among them: ICD10CM:I110\. "):
        store.cohort("onset", codes="CCSR:CIR019")
    assert store.cohort("onset", codes="CCSR:CIR019,I11.0").positives == 2


def test_parents_and_titles():
    expected = [
        ("ICD9CM", "25000", "ICD9CM:250", "CCS:49"),
        ("ICD10CM", "E119", "ICD10CM:E11", "CCS:49"),
        ("ICD9CM", "428", "ICD9CM:428", "CCS:108"),
        ("ICD10", "I500", "ICD10CM:I50", "CCS:108"),
        ("ICD10CM", "F32A", "ICD10CM:F32", "CCS:657"),
        ("ICD9CM", "E8859", "ICD9CM:E885", "CCS:2603"),
        ("ICD9CM", "V232", "ICD9CM:V23", "CCS:195"),
        ("ICD10PCS", "0DTJ4ZZ", "ICD10PCS:0DT", "CCSProc:80"),
        ("ATC", "N06AB06", "ATC:N06AB", "ATC:N06"),
        ("local", "428", None, None),
    ]
    codes = pl.DataFrame([row[:2] for row in expected], ["system", "code"], orient="row")
    assert parents(codes).rows() == expected
    assert group_of(codes, "CCSR").drop_nulls().to_list()[:2] == ["CCSR:END002", "CCSR:CIR019"]
    categories = pl.DataFrame({"system": ["ICD10CM", "ICD9CM"], "code": ["E11", "428"]})
    assert icd.titles(categories).to_list() == ["Type 2 diabetes mellitus", "Heart failure"]


def test_the_shipped_snomed_codes_pass_their_check_digit(tmp_path):
    lists = files("ehrkit.plugins.tasks.onset")
    entries = (*read_codes(lists / "conditions.csv"), *read_codes(lists / "depression_codes.csv"))
    codes = [code.code for code in map(Code.parse, entries) if code.system == "SNOMED"]
    with writing(tmp_path / "store.duckdb") as db:
        for script in ("times", "values", "codes"):
            db.execute(load_sql("ehrkit.core.ingest", f"sql/{script}"))
        sound = db.execute("SELECT c FROM unnest(?) AS t(c) WHERE is_snomed(c)", [codes]).fetchall()
    assert [code for (code,) in sound] == codes


def diagnosed(folder, descriptions):
    """A store with one patient for each code, named after it."""
    patients = {code: Patient([clinic(0), Event(day(9), code)]) for code in descriptions}
    store = store_of(folder, patients, night(400))
    with writing(store.path) as db:
        for code, name in descriptions.items():
            db.execute("INSERT INTO codes VALUES ('s', ?, ?, ?, ?)", [*code.split(":"), name, name])
    return store


def test_depression_is_known_by_its_description(tmp_path):
    cases = {
        "Major depressive disorder, single episode with postpartum onset (disorder)": True,
        "Depression": True,
        "Mixed anxiety and depressive disorder": True,
        "Family history of major depression": False,
        "Depression screening": False,
        "Severe ST segment depression": False,
        "Bipolar II disorder, most recent episode major depressive": False,
        "Depressed fracture of skull": False,
        "Adverse reaction to antidepressant": False,
    }
    names = {f"SNOMED:10000{n}": name for n, name in enumerate(cases)}
    labels = labels_of(diagnosed(tmp_path, names).cohort("depression", criteria="code"))
    assert {names[code]: bool(label) for code, label in labels.items()} == cases


def test_an_unlisted_code_that_names_the_condition_stops_until_it_is_settled(tmp_path):
    names = {
        "SNOMED:84114007": "Heart failure (disorder)",
        "SNOMED:42343007": "Congestive heart failure",
        "SNOMED:161505003": "History of heart failure",
        "SNOMED:100001": "Masked depression",
    }
    store = diagnosed(tmp_path, names)
    with pytest.raises(
        EhrkitError, match=r"SNOMED:42343007 \(Congestive heart failure\)\. .*vocab"
    ):
        store.cohort("onset", codes="84114007")
    settled = {"84114007,title:heart failure": 2, "84114007,-42343007": 1, "exact:84114007": 1}
    assert {codes: store.cohort("onset", codes=codes).positives for codes in settled} == settled
    with pytest.raises(EhrkitError, match=r"Masked depression.*--add-codes"):
        store.cohort("depression", criteria="code")
    assert store.cohort("depression", criteria="code", add_codes="100001").positives == 1


def test_random_sets_match_as_an_obvious_twin_does(tmp_path):
    dice = random.Random(0)
    snomed = {n: f"SNOMED:{100000 + n}" for n in range(25)}
    icd10 = {100 + n: f"ICD10CM:I{50 + n // 4}{n % 4}" for n in range(20)}
    above = {}
    for n in snomed:
        above[n] = {n}.union(*(above[parent] for parent in dice.sample(range(n), min(n, n % 3))))
    maps = {n: dice.sample(list(snomed), dice.randrange(3)) for n in icd10}
    codes = snomed | icd10
    people = {f"p{n}": (dice.choice(list(codes)), dice.choice([None, *snomed])) for n in range(120)}
    store = store_of(
        tmp_path, {name: Patient([Event(day(1), codes[n])]) for name, (n, _) in people.items()}
    )
    with writing(store.path) as db:
        tables = {
            "concepts (source, concept_id, system, code)": [
                (n, *code.split(":")) for n, code in codes.items()
            ],
            "concept_ancestors (source, ancestor_id, descendant_id)": [
                (top, n) for n in above for top in above[n]
            ],
            "concept_mappings": [(n, to) for n in maps for to in maps[n]],
        }
        for table, rows in tables.items():
            db.execute(f"INSERT INTO {table} SELECT 'v', * FROM (VALUES {str(rows)[1:-1]})")
        seconds = [second and str(100000 + second) for _, second in people.values()]
        db.execute(
            "UPDATE events SET alt_system = 'SNOMED', alt_code = $1[patient_id + 1] "
            "WHERE $1[patient_id + 1] IS NOT NULL",
            [[second or None for second in seconds]],
        )

    def covers(entry, n):
        code = Code.parse(entry)
        if code.system == "ICD10CM":
            return codes[n].startswith(f"ICD10CM:{code.code}")
        reached = {n} if n in snomed else set(maps[n])
        reached = reached if code.exact else set().union(*(above[one] for one in reached))
        return int(code.code) - 100000 in reached

    choices = [*codes.values(), *(f"exact:{code}" for code in snomed.values()), "I51", "I53"]
    sizes = set()
    with reading(store.path) as db:
        source = open_source(db, "s")
        for _ in range(15):
            listed, excluded = dice.sample(choices, 3), dice.sample(choices, dice.randrange(3))
            expected = {
                name
                for name, (first, second) in people.items()
                for own in [[first, *filter(None, [second])]]
                if any(covers(entry, n) for entry in listed for n in own)
                and not any(covers(entry, n) for entry in excluded for n in own)
            }
            events = matching_events(source, [*listed, *(f"-{entry}" for entry in excluded)])
            found = db.execute(f"SELECT source_id FROM ({events}) JOIN patients USING (patient_id)")
            assert {name for (name,) in found.fetchall()} == expected
            sizes.add(len(expected))
    assert len(sizes) > 5


def test_drug_codes_that_would_miss_their_own_drug(tmp_path):
    names = {"RxNorm:36437": "sertraline", "RxNorm:312941": "Zoloft 50 MG", "NDC:54429725": "Lasix"}
    store = diagnosed(tmp_path, names)
    with pytest.raises(EhrkitError, match="as in drug:sertraline"):
        store.cohort("onset", codes="RxNorm:36437")
    assert store.cohort("onset", codes="exact:RxNorm:36437,NDC:0054-4297-25").positives == 2
