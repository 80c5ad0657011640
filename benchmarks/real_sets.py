"""The public sets of real patients on which models are compared: their stores, tasks and folds.

Each patient of a store has the attribute `fold`. Choices were made on the `DEVELOPMENT` folds.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

import ehrkit
from benchmarks.real_text import abstract_tables, abstracts, data_folder, ingest_tables

DEVELOPMENT = ("0", "1")
_DAY = datetime(2008, 1, 1)
_CUTOFF = _DAY + timedelta(days=1)
_NUMBER = "regexp_extract(source_id, '[0-9]+')::BIGINT"
# Those who died or went to a hospice cannot come back.
_NO_RETURN = ["11", "13", "14", "19", "20", "21"]
_COUNTS = "^(time_in_hospital|num(ber)?_.*)$"
_FACTS = [
    *("admission_type_id", "discharge_disposition_id", "admission_source_id", "race", "weight"),
    *("payer_code", "medical_specialty", "max_glu_serum", "A1Cresult", "change", "diabetesMed"),
]


@dataclass(frozen=True)
class RealSet:
    source: str
    """The folder of the public data. Sets that share it share a store."""
    task: str
    metrics: tuple[str, ...]
    splits: Mapping[str, dict]
    """By name: what `Store.run` needs to hold that part out."""
    options: Callable[[], dict] = dict
    """The task's."""
    published: Mapping[str, str] = field(default_factory=dict)

    def store(self, folder: Path) -> ehrkit.Store:
        """It is built in `folder`, unless it is there."""
        if not (path := folder / f"{self.source}.duckdb").exists():
            folder.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=folder) as scratch:
                draft = ehrkit.open(Path(scratch, path.name))
                _BUILDERS[self.source](draft, Path(scratch, "tables"))
                draft.path.rename(path)
        return ehrkit.open(path)


def number_folds(path):
    """Give each patient the attributes `fold` and `quarter`, from the number in their id."""
    parts = f"MAP {{'fold': ({_NUMBER} % 5)::VARCHAR, 'quarter': ({_NUMBER} % 4)::VARCHAR}}"
    with duckdb.connect(path) as db:
        added = f"map_concat(coalesce(attributes, MAP {{}}), {parts})"
        db.execute(f"UPDATE patients SET attributes = {added}")


def _challenge(name):
    def build(store, _):
        store.ingest(name, data_folder(name))
        number_folds(store.path)

    return build


def _first_stays():
    """Diabetes 130 (Strack et al. 2014, UCI, CC BY 4.0), numbered in a shuffled order."""
    file = data_folder("diabetes130") / "diabetic_data.csv.gz"
    stays = pl.read_csv(file, infer_schema=False, null_values="?")
    first = stays.sort(pl.col("encounter_id").cast(int)).unique("patient_nbr", maintain_order=True)
    alive = first.remove(pl.col("discharge_disposition_id").is_in(_NO_RETURN))
    return alive.sample(fraction=1, shuffle=True, seed=0).with_row_index("patient_id")


def _diabetes(store, folder):
    """The file has no dates, so everything is recorded on one day."""
    stays = _first_stays()
    drugs = stays.columns[stays.columns.index("metformin") : stays.columns.index("change")]
    written, column = pl.col("value"), pl.col("variable")
    # The codes have lost their leading zeros: 38.9 is 038.9.
    head, tail = (written.str.extract(r"^(\w+)\.?(\d*)$", part) for part in (1, 2))

    def events(of, kind, system, **more):
        cells = stays.select("patient_id", *of).unpivot(index="patient_id")
        cells = cells.drop_nulls().remove(written == "No")
        return cells.select("patient_id", kind=pl.lit(kind), system=pl.lit(system), **more)

    parts = [
        events(["^diag_.$"], "diagnosis", "ICD9CM", code=head.str.zfill(3) + tail),
        events(drugs, "medication", "drug", code=column),
        events([*_FACTS, "insulin"], "other", "stay", code=column + " " + written),
        events([_COUNTS], "measurement", "stay", code=column, value=written.cast(pl.Float64)),
    ]
    age = pl.col("age").str.extract(r"(\d+)").cast(int) + 5
    patients = stays.select("patient_id", sex="gender", birth_date=pl.date(_DAY.year - age, 1, 1))
    rows = pl.concat(parts, how="diagonal").with_columns(time=_DAY, known_at=_DAY)
    ingest_tables(store, folder, patients=patients, events=rows)
    number_folds(store.path)


def _readmissions():
    label = pl.col("readmitted") == "<30"
    return {"query": _first_stays().select(source_id="patient_id", label=label, cutoff=_CUTOFF)}


def _deepsurv_split():
    return pl.read_csv(data_folder("support") / "deepsurv_split.csv.gz")


def _support(store, folder):
    data = _deepsurv_split().rename({"id": "patient_id"})
    values = data.unpivot(pl.selectors.starts_with("x"), index="patient_id", variable_name="code")
    patients = data.select("patient_id", part="split")
    ingest_tables(store, folder, patients=patients, events=values.with_columns(time=_DAY))
    number_folds(store.path)


def _survival():
    rows = _deepsurv_split().select(source_id="id", label="died", duration="days", cutoff=_CUTOFF)
    return {"query": rows, "target": "survival"}


def _abstracts(store, folder):
    texts = abstracts().sample(fraction=1, shuffle=True, seed=0).with_row_index("patient_id")
    ingest_tables(store, folder, **abstract_tables(texts))
    number_folds(store.path)


_BUILDERS = {
    "physionet2012": _challenge("physionet2012"),
    "physionet2019": _challenge("physionet2019"),
    "diabetes130": _diabetes,
    "support": _support,
    "text-abstracts": _abstracts,
}
_FOLDS = {str(fold): {"test_on": f"fold={fold}"} for fold in range(5)}
_RANKING = "auroc", "auprc"

SETS = {
    "physionet2012": RealSet(
        "physionet2012",
        "physionet2012",
        _RANKING,
        _FOLDS,
        published={
            "GRU-D (Li et al. 2023), 12,000 stays split 80/10/10": "AUROC 0.819, AUPRC 0.461",
            "ViTST (Li et al. 2023), the same": "AUROC 0.851, AUPRC 0.511",
        },
    ),
    "physionet2012-a-to-b": RealSet(
        "physionet2012",
        "physionet2012",
        ("event_1", *_RANKING),
        {"b": {"test_on": "set=B"}},
        published={"The winner, set A to C, at a threshold fixed beforehand": "event 1 0.5353"},
    ),
    "physionet2019": RealSet(
        "physionet2019",
        "physionet2019",
        ("utility", *_RANKING),
        _FOLDS,
        published={"The winner (Morrill et al.), 40,336 stays in five folds": "utility 0.430"},
    ),
    "physionet2019-quarter": RealSet(
        "physionet2019",
        "physionet2019",
        ("utility", *_RANKING),
        {"quarter": {"test_on": "quarter=2"}},
    ),
    "diabetes130": RealSet("diabetes130", "custom", _RANKING, _FOLDS, _readmissions),
    "support": RealSet(
        "support",
        "custom",
        ("c_index",),
        {"test": {"test_on": "part=test"}},
        _survival,
        published={"DeepSurv (Katzman et al. 2018), on this split": "C-index 0.618"},
    ),
    "text-abstracts": RealSet(
        "text-abstracts", "phenotyping", _RANKING, _FOLDS, lambda: {"labels": "subjects"}
    ),
}
