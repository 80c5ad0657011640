"""Learners on a matrix, their cross-validation by patient, and the base of models that use one."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.learning.boosting import Boosting as Boosting
    from ehrkit.core.learning.columnwise import MANY_TARGETS as MANY_TARGETS
    from ehrkit.core.learning.columnwise import ColumnwiseModel as ColumnwiseModel
    from ehrkit.core.learning.learner import Learner as Learner
    from ehrkit.core.learning.linear import Cox as Cox
    from ehrkit.core.learning.linear import Lasso as Lasso
    from ehrkit.core.learning.linear import LinearSvm as LinearSvm
    from ehrkit.core.learning.linear import Ridge as Ridge
    from ehrkit.core.learning.linear_model import LinearModel as LinearModel
    from ehrkit.core.learning.options import TuningOptions as TuningOptions
    from ehrkit.core.learning.outcomes import Outcomes as Outcomes
    from ehrkit.core.learning.partial_likelihood import TimeProblem as TimeProblem
    from ehrkit.core.learning.problem import NumberProblem as NumberProblem
    from ehrkit.core.learning.problem import Problem as Problem
    from ehrkit.core.learning.pruning import Trees as Trees
    from ehrkit.core.learning.ranks import OnRanks as OnRanks
    from ehrkit.core.learning.sections import listed as listed
    from ehrkit.core.learning.sections import settings_section as settings_section
    from ehrkit.core.learning.sections import top_features as top_features
    from ehrkit.core.learning.selection import NaiveBayesWeighted as NaiveBayesWeighted
    from ehrkit.core.learning.selection import OnColumns as OnColumns
    from ehrkit.core.learning.selection import Screened as Screened
    from ehrkit.core.learning.selection import column_moments as column_moments
    from ehrkit.core.learning.stacking import Stack as Stack
    from ehrkit.core.learning.tfidf import inverse_document_frequency as inverse_document_frequency
    from ehrkit.core.learning.tfidf import tf_idf as tf_idf
    from ehrkit.core.learning.thinning import thinned as thinned
    from ehrkit.core.learning.validation import Candidate as Candidate
    from ehrkit.core.learning.validation import CrossValidation as CrossValidation
    from ehrkit.core.learning.validation import best_of as best_of
    from ehrkit.core.learning.validation import rank_loss as rank_loss
    from ehrkit.core.models import references as references
    from ehrkit.core.models.description import Method as Method
    from ehrkit.core.models.description import any_models_names as any_models_names
    from ehrkit.core.models.description import inputs_of as inputs_of
    from ehrkit.core.models.model import ALL_KINDS as ALL_KINDS
    from ehrkit.core.models.model import CLASS_KINDS as CLASS_KINDS
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
