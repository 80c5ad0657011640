"""What a run says of the search that chose its model's settings."""

from collections import Counter

from ehrkit.core.base.sections import Lines, Rows, Section, Table
from ehrkit.core.contracts.options import as_typed
from ehrkit.core.experiments.tuning import Search
from ehrkit.core.models.description import Method
from ehrkit.core.runs.record import RunRecord

_METRICS = {"auroc": "AUROC", "c_index": "C-index", "r2": "R²"}
_OPTUNA = (
    "Akiba T, Sano S, Yanase T, Ohta T, Koyama M. Optuna: a next-generation hyperparameter "
    "optimization framework. Proceedings of the 25th ACM SIGKDD Conference. 2019:2623-2631."
)
_HELD_OUT = "held-out folds of the training and validation patients"
_MOST_SHOWN = 20


def search_section(search: Search) -> Section:
    results, metric = search.results, _METRICS[search.fit.targets.ranking_metric]
    scores = [each.scores[-1] if each.state == "finished" else None for each in results]
    best_so_far = [
        max((score for score in scores[: n + 1] if score is not None), default=None)
        for n in range(len(scores))
    ]
    names = list(dict.fromkeys(name for each in results for name in each.settings))
    ranked = sorted((-score, n) for n, score in enumerate(scores) if score is not None)
    rows: Rows = [
        [n + 1, scores[n], *(as_typed(results[n].settings.get(name, "default")) for name in names)]
        for _, n in ranked[:_MOST_SHOWN]
    ]
    states = Counter(each.state for each in results)
    return Section(
        title="The search for settings",
        text=(
            f"Of {len(results)} trials, {states['finished']} finished, {states['pruned']} were "
            f"stopped early for trailing the others, and {states['failed']} failed. Each was "
            f"scored on {_HELD_OUT}, never on test patients. The best of many scores is "
            "optimistic, so quote the test score. Trial 1 is the model as it was given."
        ),
        blocks=[
            Lines(
                x=[float(n + 1) for n in range(len(results))],
                series={"Best so far": best_so_far},
                x_axis="Trial",
                y_axis=metric,
            ),
            Table(
                columns=["Trial", metric, *names],
                rows=rows,
                caption="The best finished trials. The model has the settings of the first row.",
            ),
        ],
    )


def search_remark(search: Search) -> str:
    chosen = " ".join(
        f"-o {name}={as_typed(value)}" for name, value in search.best.settings.items()
    )
    trials = f"{len(search.results)} trials of {search.model.name}"
    return f"Of {trials}, the best had {chosen or 'the settings that it was given'}."


def searched_record(record: RunRecord, search: Search) -> RunRecord:
    """With the options that the model was fitted with. Its command repeats the search."""
    fit, metric = search.best_fit(), _METRICS[search.fit.targets.ranking_metric]
    assert record.method
    text = (
        f"{record.method.text}, after choosing its hyperparameters in {len(search.results)} trials "
        f"of a tree-structured Parzen estimator (Optuna), by the {metric} on {_HELD_OUT}"
    )
    changes = {
        "model_options": fit.model(**fit.options).options.model_dump(mode="json"),
        "method": Method(text=text, references=[*record.method.references, _OPTUNA]),
        "remarks": [search_remark(search), *record.remarks],
    }
    return record.model_copy(update=changes)
