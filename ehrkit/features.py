"""Featurisers: from examples to matrices and sequences."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.features.channels import Channel as Channel
    from ehrkit.core.features.channels import blocks as blocks
    from ehrkit.core.features.channels import count_occurrences as count_occurrences
    from ehrkit.core.features.channels import day as day
    from ehrkit.core.features.columnwise import ColumnwiseModel as ColumnwiseModel
    from ehrkit.core.features.columnwise import Problem as Problem
    from ehrkit.core.features.columnwise import Scorer as Scorer
    from ehrkit.core.features.columnwise import log_odds as log_odds
    from ehrkit.core.features.flat import sparse_values as sparse_values
    from ehrkit.core.features.labs import TEST as TEST
    from ehrkit.core.features.labs import LabBins as LabBins
    from ehrkit.core.features.labs import measurements as measurements
    from ehrkit.core.features.labs import spell_test as spell_test
    from ehrkit.core.features.modalities import EVENT_KINDS as EVENT_KINDS
    from ehrkit.core.features.notes_options import Span as Span
    from ehrkit.core.features.options import PAPER_MODALITIES as PAPER_MODALITIES
    from ehrkit.core.features.pretrained import CHUNK_TOKENS as CHUNK_TOKENS
    from ehrkit.core.features.pretrained import TextEncoder as TextEncoder
    from ehrkit.core.features.pretrained_options import TextOptions as TextOptions
    from ehrkit.core.features.summaries import SummaryFeatures as SummaryFeatures
    from ehrkit.core.features.vocabulary import Vocabulary as Vocabulary
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
