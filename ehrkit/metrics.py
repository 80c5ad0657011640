"""Scores and intervals, for tables that a run's own metrics do not hold."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.evaluation.bootstrap import Bootstrap as Bootstrap
    from ehrkit.core.evaluation.bootstrap import Estimate as Estimate
    from ehrkit.core.evaluation.ranking import areas as areas
    from ehrkit.core.studies.scores import METRICS as METRICS
    from ehrkit.core.studies.scores import scores_by_split as scores_by_split
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
