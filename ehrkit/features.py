"""Featurisers: from examples to matrices and sequences.

`VisitFeatures`, `SeriesFeatures` and `FlatFeatures` are ready to use. A flat matrix is made of
column groups: `Indicators`, `Summaries`, `Totals`, `LatestValues`, `LookBacks`, `Trajectories`,
`VisitCounts`, `Utilisation`, `RecentCodes`, `LabTrends`, or a `ColumnGroup` of your own, for which
`Histories` summarises any number of cutoffs in one pass. `tree_groups` lists those of `lightgbm`.
"""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.experiments.encoders import TimelineVectors as TimelineVectors
    from ehrkit.core.experiments.encoders import load_encoder as load_encoder
    from ehrkit.core.experiments.encoders import redact_encoder as redact_encoder
    from ehrkit.core.experiments.encoders import save_encoder as save_encoder
    from ehrkit.core.experiments.encoders import timeline_encoder as timeline_encoder
    from ehrkit.core.features.channels import Channel as Channel
    from ehrkit.core.features.channels import blocks as blocks
    from ehrkit.core.features.decay import ORDER as ORDER
    from ehrkit.core.features.decay import LabTrends as LabTrends
    from ehrkit.core.features.decay import RecentCodes as RecentCodes
    from ehrkit.core.features.decay import decayed as decayed
    from ehrkit.core.features.decay import learn_half_life as learn_half_life
    from ehrkit.core.features.flat import Flat as Flat
    from ehrkit.core.features.flat import FlatFeatures as FlatFeatures
    from ehrkit.core.features.histories import TIME as TIME
    from ehrkit.core.features.histories import Histories as Histories
    from ehrkit.core.features.histories import days_before as days_before
    from ehrkit.core.features.look_backs import LookBacks as LookBacks
    from ehrkit.core.features.matrix import ColumnGroup as ColumnGroup
    from ehrkit.core.features.matrix import Columns as Columns
    from ehrkit.core.features.matrix import FeatureMatrix as FeatureMatrix
    from ehrkit.core.features.modalities import Features as Features
    from ehrkit.core.features.notes_options import Span as Span
    from ehrkit.core.features.options import PAPER_MODALITIES as PAPER_MODALITIES
    from ehrkit.core.features.options import CodeLevel as CodeLevel
    from ehrkit.core.features.options import FeatureOptions as FeatureOptions
    from ehrkit.core.features.options import VisitOptions as VisitOptions
    from ehrkit.core.features.pretrained import CHUNK_TOKENS as CHUNK_TOKENS
    from ehrkit.core.features.pretrained import TextEncoder as TextEncoder
    from ehrkit.core.features.pretrained_options import TextOptions as TextOptions
    from ehrkit.core.features.series import SeriesFeatures as SeriesFeatures
    from ehrkit.core.features.series_arrays import Series as Series
    from ehrkit.core.features.series_arrays import Steps as Steps
    from ehrkit.core.features.summaries import Indicators as Indicators
    from ehrkit.core.features.summaries import Summaries as Summaries
    from ehrkit.core.features.summaries import tree_groups as tree_groups
    from ehrkit.core.features.timeline import TimelineFeatures as TimelineFeatures
    from ehrkit.core.features.timeline_arrays import Timelines as Timelines
    from ehrkit.core.features.timeline_arrays import Tokens as Tokens
    from ehrkit.core.features.totals import Totals as Totals
    from ehrkit.core.features.totals import Utilisation as Utilisation
    from ehrkit.core.features.totals import VisitCounts as VisitCounts
    from ehrkit.core.features.trajectories import Trajectories as Trajectories
    from ehrkit.core.features.values import LatestValues as LatestValues
    from ehrkit.core.features.visits import VisitFeatures as VisitFeatures
    from ehrkit.core.models.redaction import redact as redact
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
