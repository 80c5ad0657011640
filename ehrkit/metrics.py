"""Scores and intervals, for tables that a run's own metrics do not hold."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.base.suppression import WITHHELD as WITHHELD
    from ehrkit.core.base.suppression import WITHHELD_MEANS as WITHHELD_MEANS
    from ehrkit.core.base.suppression import is_small as is_small
    from ehrkit.core.base.suppression import pooled_steps as pooled_steps
    from ehrkit.core.base.suppression import withheld_rows as withheld_rows
    from ehrkit.core.evaluation.scores import mean_auroc as mean_auroc
    from ehrkit.core.evaluation.scores import scores_by_split as scores_by_split
    from ehrkit.core.statistics.estimates import Difference as Difference
    from ehrkit.core.statistics.estimates import Estimate as Estimate
    from ehrkit.core.statistics.task_metric import TaskMetric as TaskMetric
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
