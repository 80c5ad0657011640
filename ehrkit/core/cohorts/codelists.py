"""Code sets, under the names that `ehrkit.tasks` exports."""

from ehrkit.core.vocabulary.lists import CodeList, code_entries, read_codes, typed_entries
from ehrkit.core.vocabulary.matching import code_condition, code_groups, matching_events
from ehrkit.core.vocabulary.notation import Code, by_group

__all__ = [
    "Code",
    "CodeList",
    "by_group",
    "code_condition",
    "code_entries",
    "code_groups",
    "matching_events",
    "read_codes",
    "typed_entries",
]
