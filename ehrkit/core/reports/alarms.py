"""A task's own metrics, and what repeated predictions would mean in alarms."""

from ehrkit.core.base.sections import Rows, Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports.cohort_tables import footnoted
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.wording import percent, with_interval

_ALARMS = (
    "Every prediction at or above the threshold counts as an alarm. A case is caught if an alarm "
    "comes before the outcome and within the time for which it is predicted; its lead time runs "
    "from the first such alarm."
)


def is_withheld(material: Material, metric: str, hides_scored: bool) -> bool:
    """Whether one of the task's metrics would give a small count away."""
    return hides_scored or material.screen.small(material.task_metrics[metric]["patients"])


def alarm_table(material: Material, hides_scored: bool) -> Table | None:
    rows: Rows = []
    for name, facts in material.task_metrics.items():
        cuts = [cut for cut in facts["thresholds"] if cut is not None]
        cells = [
            with_interval(material.scores_of()[name]),
            percent(sum(cuts) / len(cuts)) if cuts else "",
        ]
        hidden = is_withheld(material, name, hides_scored)
        rows.append([facts["title"], *([WITHHELD, ""] if hidden else cells)])
    notes = ["With 95% intervals. No test patient had a part in choosing a threshold."]
    notes += ["The threshold is the mean over the splits."] * (len(material.metrics["splits"]) > 1)
    notes += [_ALARMS] * ("cases_caught" in material.task_metrics)
    caption = footnoted(" ".join(notes), rows)
    columns = ["Measure", "Value", "Alarm from a risk of"]
    return Table(columns=columns, rows=rows, caption=caption) if rows else None
