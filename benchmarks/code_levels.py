"""Diagnoses at several levels against ICD-9 categories, on readmission in Diabetes 130.

    python -m benchmarks.code_levels DIR [--part development]

DIR holds `diabetic_data.csv.gz` (Strack et al. 2014, UCI, CC BY 4.0). The patients are cut in two
by their number. Choices are made on the development third, and the figures in the manual come from
the rest, by cross-validation with the same folds for every level.
"""

import argparse
import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

import ehrkit

DAY = datetime(2008, 1, 1)
NUMBERS = "^(time_in_hospital|num(ber)?_.*)$"
FACTS = ["admission_type_id", "discharge_disposition_id", "admission_source_id", "A1Cresult"]
# Those who died or went to a hospice cannot come back.
NO_RETURN = ["11", "13", "14", "19", "20", "21"]
RESAMPLES = 200
# Lighter than the default tuning, and the same for every level.
MODELS = {"lightgbm": {"tune": False}, "lasso": {"folds": 2}}


def read_stays(folder: Path) -> pl.DataFrame:
    """The file has no dates, so each stay is a record of its own, on one day."""
    stays = pl.read_csv(folder / "diabetic_data.csv.gz", infer_schema=False, null_values="?")
    stays = stays.remove(pl.col("discharge_disposition_id").is_in(NO_RETURN))
    return stays.with_columns(person=pl.col("patient_nbr").cast(pl.Int64))


def as_examples(stays: pl.DataFrame, scratch: Path) -> ehrkit.Examples:
    stays = stays.with_row_index("patient")
    columns = stays.columns
    drugs = columns[columns.index("metformin") : columns.index("change")]
    written, column = pl.col("value"), pl.col("variable")
    # The codes have lost their leading zeros: 38.9 is 038.9.
    head, tail = (written.str.extract(r"^(\w+)\.?(\d*)$", part) for part in (1, 2))

    def events(of: str | list[str], kind: str, system: str, **more: pl.Expr) -> pl.DataFrame:
        cells = stays.select("patient", *([of] if isinstance(of, str) else of))
        cells = cells.unpivot(index="patient").drop_nulls().remove(written == "No")
        return cells.select("patient", kind=pl.lit(kind), system=pl.lit(system), **more)

    parts = [
        events("^diag_.$", "diagnosis", "ICD9CM", code=head.str.zfill(3) + tail),
        events(drugs, "medication", "drug", code=column),
        events(FACTS, "other", "stay", code=column + " " + written),
        events(NUMBERS, "measurement", "stay", code=column, value=written.cast(pl.Float64)),
    ]
    age = pl.col("age").str.extract(r"(\d+)").cast(pl.Int64) + 5
    people = stays.select(
        "patient",
        cutoff=DAY,
        sex=pl.col("gender").replace_strict({"Female": "F", "Male": "M"}, default=None),
        birth_date=pl.datetime(DAY.year - age, 1, 1),
    )
    return ehrkit.Examples.from_frames(
        people,
        events=pl.concat(parts, how="diagonal").with_columns(time=DAY, known_at=DAY),
        labels=(stays["readmitted"] == "<30").cast(pl.Int8).to_numpy()[:, None],
        scratch=scratch,
    )


def cross_validate(
    examples: ehrkit.Examples, folds: np.ndarray, name: str, scratch: Path, /, **options: object
) -> np.ndarray:
    scores = np.zeros(len(examples))
    for fold in np.unique(folds):
        folder = scratch / f"{name}-{fold}-{'-'.join(map(str, options.values()))}"
        (folder / "shared").mkdir(parents=True)
        model = ehrkit.model(name, **options)
        model.targets = ehrkit.Targets((ehrkit.Target("readmission"),))
        train, test = examples.take(folds != fold), examples.take(folds == fold)
        model.fit(train, train.take([]), ehrkit.FitContext(0, folder, folder / "shared"))
        scores[folds == fold] = model.predict(test.unlabelled())[:, 0]
    return scores


def gain(labels: np.ndarray, people: np.ndarray, new: np.ndarray, old: np.ndarray) -> str:
    """The difference in AUROC, with a 95% interval from resampling patients."""
    _, owner = np.unique(people, return_inverse=True)
    random = np.random.default_rng(0)
    draws = (random.poisson(size=owner.max() + 1)[owner] for _ in range(RESAMPLES))
    whole, *resampled = (
        roc_auc_score(labels, new, sample_weight=weights)
        - roc_auc_score(labels, old, sample_weight=weights)
        for weights in (None, *draws)
    )
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{whole:+.4f} ({low:+.4f} to {high:+.4f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=["development", "test"], default="test")
    parser.add_argument("--models", nargs="+", default=[*MODELS])
    parser.add_argument("--inputs", nargs="+", default=["everything", "diagnoses"])
    parser.add_argument("--folds", type=int, default=3)
    arguments = parser.parse_args()

    stays = read_stays(arguments.folder)
    people, owner = np.unique(stays["person"].to_numpy(), return_inverse=True)
    place = np.random.default_rng(0).permutation(len(people))[owner]
    chosen = (place % 3 == 0) == (arguments.part == "development")
    stays, folds = stays.filter(chosen), place[chosen] // 3 % arguments.folds
    with TemporaryDirectory() as folder:
        examples = as_examples(stays, Path(folder))
        labels, people = examples.labels[:, 0], stays["person"].to_numpy()
        print(f"{len(labels):,} stays, {labels.sum():,} followed by a readmission")
        for name in arguments.models:
            for inputs in arguments.inputs:
                options = MODELS[name] | ({} if inputs == "everything" else {"modalities": inputs})
                scores = {}
                for level in ("category", "all"):
                    start = time.process_time()
                    scores[level] = cross_validate(
                        examples, folds, name, Path(folder), code_level=level, **options
                    )
                    seconds = time.process_time() - start
                    auroc = roc_auc_score(labels, scores[level])
                    auprc = average_precision_score(labels, scores[level])
                    print(f"{name}, {inputs}, {level}: {auroc=:.4f} {auprc=:.4f} {seconds=:.0f}")
                print(
                    "  all less category:", gain(labels, people, scores["all"], scores["category"])
                )


if __name__ == "__main__":
    main()
