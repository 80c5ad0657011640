"""Every model on every real set, with default options and on the same splits.

    python -m benchmarks.models [--sets support,diabetes130] [--models fusion,lightgbm]
        [--folds 2,3,4] [--scripts DIR] [--pyhealth PYTHON] [--no-fit]

It prints a Markdown table for each set. EHRKIT_TEST_DATA names the folder of the public data. Each
finished fit is kept in --out and is not run again, so the tables can be made in several sittings.
Models are fitted one by one, so that none is spared the time of features that another has made.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

import ehrkit
from benchmarks.real_sets import SETS
from benchmarks.real_text import data_folder
from ehrkit.core.base.files import write_text
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.evaluation.comparison import paired_differences

TF_IDF = "TF-IDF logistic regression"
PYHEALTH = {"PyHealth's RNN": "RNN", "PyHealth's Transformer": "Transformer"}
_FLAT = "lightgbm", "lasso", "rf", "mlp", "svm", "vae-rf"
_SERIES = "transformer", "gru-d", "hcet"
MODELS = {
    "physionet2012": (*_FLAT, *_SERIES),
    "physionet2019": ("lightgbm", "lasso", "gru-d", "transformer"),
    "diabetes130": (*_FLAT, "transformer", "hcet", *PYHEALTH),
    "support": ("lightgbm", "lasso", "cox", "mlp", *_SERIES),
    "text-abstracts": (TF_IDF, "bow-svm", "lightgbm", "lasso", "han", "cnn", "transformer"),
}
"""By source, beside `fusion`: those that can read its inputs and target, in reasonable time."""
_TOKENS = """
    SELECT source_id, ['sex ' || coalesce(sex, ''), 'born ' || year(birth_date)]
        || list(concat_ws(' ', system, code, value) ORDER BY system, code) AS tokens
    FROM events JOIN patients USING (patient_id) GROUP BY source_id, sex, birth_date"""
TITLES = {"auroc": "AUROC", "auprc": "AUPRC", "c_index": "C-index", "event_1": "Event 1"}


def fitted(name, model, split, given):
    """The run and its CPU seconds, or None if it is neither kept nor to be made now."""
    chosen, file = SETS[name], given.out / name / f"{model}-{split}.json"
    if not file.exists():
        if given.no_fit:
            return None
        print(f"Fitting {model} on {name}, part {split}", file=sys.stderr, flush=True)
        store, options = chosen.store(given.out), chosen.options()
        # As in its paper, hcet leaves out labs unless it is asked.
        options |= {"options": {"modalities": "all"}} if model == "hcet" else {}
        started = time.process_time()
        run = store.run(model, chosen.task, **chosen.splits[split], **options)
        kept = {"run": str(run.folder.relative_to(given.out)), "cpu": time.process_time() - started}
        write_text(file, json.dumps(kept))
    kept = json.loads(file.read_bytes())
    return ehrkit.load_run(given.out / kept["run"]), kept["cpu"]


def pooled(runs):
    """The predictions of runs that each tested on one fold, as those of a cross-validation."""
    numbered = enumerate(run.predictions for run in runs)
    return pl.concat(rows.with_columns(fold=pl.lit(fold, pl.Int32)) for fold, rows in numbered)


def tf_idf(store, predictions):
    """`predictions` with scikit-learn's risks, and the CPU seconds of a fold.

    It learns from the validation patients too, having no other use for them.
    """
    texts = store.sql("SELECT source_id, text FROM notes JOIN patients USING (patient_id)")
    parts, started = [], time.process_time()
    for rows in predictions.partition_by("fold"):
        own = rows.unique("source_id").join(texts, on="source_id").sort("source_id")
        known = (own["split"] != "test").to_numpy()
        vectoriser = TfidfVectorizer(sublinear_tf=True, min_df=2).fit(own["text"].filter(known))
        matrix = vectoriser.transform(own["text"])
        for target in rows.sort("source_id").partition_by("target"):
            model = LogisticRegression().fit(matrix[known], target["label"].filter(known))
            scores, risks = model.decision_function(matrix), model.predict_proba(matrix)[:, 1]
            parts.append(target.with_columns(score=scores, probability=risks))
    return pl.concat(parts), (time.process_time() - started) / predictions["fold"].n_unique()


def pyhealth(name, model, split, rows, given):
    """One split's predictions with PyHealth's risks, and its CPU seconds; None if not to be had.

    For a set whose records all precede the cutoff. Each record is a token, with any value.
    """
    folder = given.out / name / f"pyhealth-{PYHEALTH[model]}-{split}"
    if not (folder / "risks.json").exists():
        if given.no_fit or not given.pyhealth:
            return None
        tokens = SETS[name].store(given.out).sql(_TOKENS)
        examples = rows.join(tokens, on="source_id", maintain_order="left")
        examples = examples.select("tokens", "label", "split", patient_id="source_id")
        write_text(folder / "examples.json", examples.write_json())
        peer = Path(__file__).with_name("models_peer.py")
        command = [given.pyhealth, "-I", peer, PYHEALTH[model], folder]
        subprocess.run(command, check=True, capture_output=True)
    kept = json.loads((folder / "risks.json").read_bytes())
    risk = pl.col("source_id").replace_strict(kept["risks"], default=0.5, return_dtype=pl.Float64)
    return rows.with_columns(score=risk, probability=risk), kept["cpu"]


def best_event_1(run):
    """At the threshold that suits the test patients best, as the script reports it."""
    rows = run.predictions.filter(split="test")
    precision, recall, _ = precision_recall_curve(rows["label"], rows["score"])
    return np.minimum(precision, recall).max()


def leads(chosen, runs, own, theirs):
    """By metric: `fusion` less the other model, with a paired 95% interval."""
    tasks = None
    if {*chosen.metrics} & {*runs[0].results.get("task_metrics", ())}:
        tasks = dict.fromkeys(("other", "fusion"), (runs[0].task.metrics(), runs[0].cohort))
    both = {"other": theirs, "fusion": own}
    found = paired_differences(both, runs[0].targets, seed=0, metrics=chosen.metrics, tasks=tasks)
    return {row["metric"]: row for row in found}


def table(name, given):
    chosen = SETS[name]
    splits = [each for each in chosen.splits if each in given.folds or not each.isdigit()]
    own = [fitted(name, "fusion", split, given) for split in splits]
    if None in own:
        return
    runs = [run for run, _ in own]
    ours = {key: np.mean([run.metrics[key]["value"] for run in runs]) for key in chosen.metrics}
    titles = [TITLES.get(key, key.capitalize()) for key in chosen.metrics]
    rows = [["Model", *titles, f"`fusion` less it: {titles[0]} (95% interval)", "CPU seconds"]]
    rows += [["---"] * len(rows[0])]

    def add(model, values, lead, seconds):
        rows.append([model, *(f"{value:.3f}" for value in values), lead, f"{seconds:.0f}"])

    add("`fusion`", ours.values(), "", np.mean([seconds for _, seconds in own]))
    predictions, lines = pooled(runs), []
    best = {"fusion": best_event_1(runs[0])} if "event_1" in ours else {}
    for model in MODELS[chosen.source]:
        if model == TF_IDF:
            theirs, seconds = tf_idf(chosen.store(given.out), predictions)
        elif model in PYHEALTH:
            parts = zip(splits, predictions.partition_by("fold"), strict=True)
            fits = [pyhealth(name, model, split, rows, given) for split, rows in parts]
            if not all(fits):
                continue
            theirs, seconds = pl.concat(rows for rows, _ in fits), np.mean([cpu for _, cpu in fits])
        else:
            is_wanted = model in (given.models or [model])
            fits = [fitted(name, model, split, given) if is_wanted else None for split in splits]
            if None in fits:
                continue
            theirs, seconds = pooled(run for run, _ in fits), np.mean([cpu for _, cpu in fits])
            best |= {model: best_event_1(fits[0][0])} if best else {}
        found = leads(chosen, runs, predictions, theirs)
        lead = "{difference:+.3f} ({low:+.3f} to {high:+.3f})".format(**found[chosen.metrics[0]])
        values = (ours[key] - found[key]["difference"] for key in ours)
        add(model if model in (TF_IDF, *PYHEALTH) else f"`{model}`", values, lead, seconds)
    if best:
        listed = ", ".join(f"`{model}` {value:.3f}" for model, value in best.items())
        lines.append(f"- Event 1 at the test patients' best threshold: {listed}.")
    lines += [f"- {who}: {score}." for who, score in chosen.published.items()]
    lines += [f"- The script: {line}" for line in script(name, given)]
    print(f"\n### {name}, tested on {', '.join(splits)}\n")
    print(*(f"| {' | '.join(row)} |" for row in rows), "", *lines, sep="\n", flush=True)


def script(name, given):
    """What the script of this set's name prints, if --scripts has one."""
    file = given.out / name / "script.txt"
    found = [*given.scripts.glob(f"{name}_*.py")] if given.scripts else []
    if found and not file.exists() and not given.no_fit:
        command = [sys.executable, found[0], data_folder(SETS[name].source)]
        write_text(file, subprocess.check_output(command, text=True))
    return file.read_text(encoding="utf-8").splitlines() if file.exists() else []


def main():
    def listed(text):
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=listed, default=[*SETS], help=", ".join(SETS))
    parser.add_argument("--models", type=listed, help="beside fusion; by default all")
    parser.add_argument("--folds", type=listed, default=[*"01234"])
    parser.add_argument("--scripts", type=Path, help="holds SET_NAME.py, which takes the data")
    parser.add_argument("--pyhealth", type=Path, help="a Python with PyHealth: see peer.py")
    parser.add_argument("--no-fit", action="store_true", help="show only what is kept")
    parser.add_argument("--out", type=Path, default=Path("build/models"))
    given = parser.parse_args()
    if unknown := {*given.sets} - {*SETS}:
        parser.error(f"There is no set {', '.join(unknown)}. Choose from {', '.join(SETS)}.")
    for model in given.models or ():
        plugin_class("model", model)
    given.out = given.out.absolute()
    for name in given.sets:
        table(name, given)


if __name__ == "__main__":
    main()
