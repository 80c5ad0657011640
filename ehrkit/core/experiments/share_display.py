"""What a user is told of a shared copy."""

from ehrkit.core.base.sections import MIN_PATIENTS, Rows
from ehrkit.core.reports.displays import Display, Grid
from ehrkit.core.reports.wording import HINDSIGHT, SYNTHETIC, metric_name
from ehrkit.core.runs.saved import SavedRun

_WITHHELD = {
    "population": "The run's --population may name patients, as may a task file's SQL. The copy "
    "holds neither, and asks for a --population. Tell those who get it whom the model is for.",
    "query": "The copy does not hold the run's --query, so it cannot `evaluate`. Tell those who "
    "get it what the label means, and when it is predicted.",
}


def copy_display(copy: SavedRun) -> Display:
    shared = copy.record.shared
    assert shared
    metric = metric_name(shared.metric)
    what = "the predicted value" if copy.targets.kind == "regression" else "risk"
    rows: Rows = [
        [f"Mean change in {what}", f"{shared.mean_change:.4f}"],
        [f"Largest change in {what}", f"{shared.largest_change:.4f}"],
        [f"{metric} of the run, on its {shared.scored_on} examples", shared.score_before],
        [f"{metric} of the copy", shared.score_after],
    ]
    parts: list[str | Grid] = [
        f"{copy.folder} is a copy of the run {shared.run}, without the words, values and rows "
        f"that fewer than {MIN_PATIENTS} patients have.",
        Grid(["How far predictions moved", "Value"], rows),
        *(_WITHHELD[option] for option in shared.withheld),
        *copy.results["flags"],
    ]
    notices = [HINDSIGHT] * copy.record.uses_hindsight + [SYNTHETIC] * copy.record.synthetic
    return Display([*parts, *notices])
