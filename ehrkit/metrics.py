"""Scores and intervals, for tables that a run's own metrics do not hold."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.evaluation.scores import mean_auroc as mean_auroc
    from ehrkit.core.evaluation.scores import scores_by_split as scores_by_split
    from ehrkit.core.statistics.bootstrap import Estimate as Estimate
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
