"""Tokens, vocabularies, topics and mentions in clinical text."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.features.topics import Topics as Topics
    from ehrkit.core.features.topics_options import TopicOptions as TopicOptions
    from ehrkit.core.text.context.mentions import mentions as mentions
    from ehrkit.core.text.context.status import Status as Status
    from ehrkit.core.text.context.tokens import token_statuses as token_statuses
    from ehrkit.core.text.corpus import Corpus as Corpus
    from ehrkit.core.text.ragged import Ragged as Ragged
    from ehrkit.core.text.ragged import offsets_of as offsets_of
    from ehrkit.core.text.ragged import ranges as ranges
    from ehrkit.core.text.ragged import slices_within as slices_within
    from ehrkit.core.text.tokeniser import tokenise as tokenise
    from ehrkit.core.text.vocabulary import UNKNOWN as UNKNOWN
    from ehrkit.core.text.vocabulary import WordVocabulary as WordVocabulary
    from ehrkit.core.text.vocabulary import distinct_notes as distinct_notes
    from ehrkit.core.text.vocabulary import notes_by_example as notes_by_example
    from ehrkit.core.text.vocabulary import sample_notes as sample_notes
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
