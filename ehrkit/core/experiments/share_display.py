"""What a user is told of a shared copy."""

from ehrkit.core.base.sections import MIN_PATIENTS, Rows
from ehrkit.core.reports.displays import Display, Grid
from ehrkit.core.reports.wording import SYNTHETIC
from ehrkit.core.runs.saved import SavedRun

_WITHHELD = {
    "population": "The run's --population may name patients, so the copy does not hold it, and "
    "asks for one. Tell those who get the copy which patients the model is for.",
    "query": "The copy does not hold the run's --query, so it cannot `evaluate`. Tell those who "
    "get it what the label means, and when it is predicted.",
}


def copy_display(copy: SavedRun) -> Display:
    shared = copy.record.shared
    assert shared
    rows: Rows = [
        ["Mean change in risk", f"{shared.mean_change:.4f}"],
        ["Largest change in risk", f"{shared.largest_change:.4f}"],
        [f"AUROC of the run, on its {shared.scored_on} examples", shared.auroc_before],
        ["AUROC of the copy", shared.auroc_after],
    ]
    parts: list[str | Grid] = [
        f"{copy.folder} is a copy of the run {shared.run}, without the words, values and rows "
        f"that fewer than {MIN_PATIENTS} patients have.",
        Grid(["How far predictions moved", "Value"], rows),
        *(_WITHHELD[option] for option in shared.withheld),
        *copy.results["flags"],
    ]
    return Display(parts + [SYNTHETIC] * copy.record.synthetic)
