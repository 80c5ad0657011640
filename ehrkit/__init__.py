"""From raw health records to a prediction model you can trust."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports
from ehrkit.core.base.version import __version__ as __version__

if TYPE_CHECKING:
    from ehrkit import features as features
    from ehrkit import ingest as ingest
    from ehrkit import metrics as metrics
    from ehrkit import nn as nn
    from ehrkit import sql as sql
    from ehrkit import tasks as tasks
    from ehrkit import testing as testing
    from ehrkit import text as text
    from ehrkit.api.demonstration import demo as demo
    from ehrkit.api.store import Store as Store
    from ehrkit.api.store import open as open
    from ehrkit.authoring.checking import check_plugin as check_plugin
    from ehrkit.authoring.checking import run_checks as run_checks
    from ehrkit.authoring.checks import CheckResult as CheckResult
    from ehrkit.authoring.scaffold import new_plugin as new_plugin
    from ehrkit.authoring.trial import Trial as Trial
    from ehrkit.core.base.durations import parse_duration as parse_duration
    from ehrkit.core.base.durations import spell_duration as spell_duration
    from ehrkit.core.base.durations import tidy_duration as tidy_duration
    from ehrkit.core.base.errors import EhrkitError as EhrkitError
    from ehrkit.core.base.errors import NoData as NoData
    from ehrkit.core.base.files import digest as digest
    from ehrkit.core.base.files import private_folder as private_folder
    from ehrkit.core.base.progress import Advance as Advance
    from ehrkit.core.base.progress import progress as progress
    from ehrkit.core.base.resources import current_resources as current_resources
    from ehrkit.core.base.sections import MIN_PATIENTS as MIN_PATIENTS
    from ehrkit.core.base.sections import Bars as Bars
    from ehrkit.core.base.sections import Confusions as Confusions
    from ehrkit.core.base.sections import Lines as Lines
    from ehrkit.core.base.sections import Section as Section
    from ehrkit.core.base.sections import Table as Table
    from ehrkit.core.cohorts.cohort import Cohort as Cohort
    from ehrkit.core.cohorts.cohort import Selection as Selection
    from ehrkit.core.cohorts.task import Design as Design
    from ehrkit.core.cohorts.task import Exclusion as Exclusion
    from ehrkit.core.cohorts.task import Source as Source
    from ehrkit.core.cohorts.task import Task as Task
    from ehrkit.core.cohorts.task import TaskOptions as TaskOptions
    from ehrkit.core.cohorts.task import Withheld as Withheld
    from ehrkit.core.contracts.choosing import list_plugins as list_plugins
    from ehrkit.core.contracts.choosing import load_plugin as load_plugin
    from ehrkit.core.contracts.hooks import hookimpl as hookimpl
    from ehrkit.core.contracts.options import CommaSeparated as CommaSeparated
    from ehrkit.core.contracts.options import Duration as Duration
    from ehrkit.core.contracts.options import Options as Options
    from ehrkit.core.contracts.registry import registry as registry
    from ehrkit.core.examples.examples import Examples as Examples
    from ehrkit.core.experiments.comparing import compare as compare
    from ehrkit.core.experiments.comparing import report as report
    from ehrkit.core.experiments.model_options import model as model
    from ehrkit.core.experiments.preparation import Prepared as Prepared
    from ehrkit.core.experiments.run import Run as Run
    from ehrkit.core.experiments.run import load_run as load_run
    from ehrkit.core.features.arrays import Visits as Visits
    from ehrkit.core.features.estimator import EstimatorModel as EstimatorModel
    from ehrkit.core.features.flat import Flat as Flat
    from ehrkit.core.features.flat import FlatFeatures as FlatFeatures
    from ehrkit.core.features.notes import NoteFeatures as NoteFeatures
    from ehrkit.core.features.notes_arrays import Notes as Notes
    from ehrkit.core.features.notes_options import NoteOptions as NoteOptions
    from ehrkit.core.features.options import FeatureOptions as FeatureOptions
    from ehrkit.core.features.options import Modalities as Modalities
    from ehrkit.core.features.visits import VisitFeatures as VisitFeatures
    from ehrkit.core.formats.adapter import Adapter as Adapter
    from ehrkit.core.formats.adapter import Export as Export
    from ehrkit.core.formats.synthesis import synth as synth
    from ehrkit.core.ingest.options import ReadOptions as ReadOptions
    from ehrkit.core.ingest.staging import Staging as Staging
    from ehrkit.core.ingest.summary import IngestSummary as IngestSummary
    from ehrkit.core.models.model import Coverage as Coverage
    from ehrkit.core.models.model import Featuriser as Featuriser
    from ehrkit.core.models.model import FitContext as FitContext
    from ehrkit.core.models.model import Model as Model
    from ehrkit.core.networks.batches import map_batches as map_batches
    from ehrkit.core.networks.model import NetworkModel as NetworkModel
    from ehrkit.core.networks.multihot import MultiHot as MultiHot
    from ehrkit.core.networks.network import Network as Network
    from ehrkit.core.networks.options import TrainingOptions as TrainingOptions
    from ehrkit.core.networks.recurrence import GRU as GRU
    from ehrkit.core.networks.recurrence import BiLSTM as BiLSTM
    from ehrkit.core.studies.study import Findings as Findings
    from ehrkit.core.studies.study import Study as Study
    from ehrkit.core.studies.study import StudyOptions as StudyOptions
    from ehrkit.core.studies.workbench import Workbench as Workbench
    from ehrkit.core.targets import MISSING as MISSING
    from ehrkit.core.targets import Target as Target
    from ehrkit.core.targets import Targets as Targets
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
