"""What tasks are written with. The manual's page "Writing a task" shows them in use."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.base.lists import read_edited as read_edited
    from ehrkit.core.base.lists import read_rows as read_rows
    from ehrkit.core.cohorts import eligibility as eligibility
    from ehrkit.core.cohorts.classes import frozen_classes as frozen_classes
    from ehrkit.core.cohorts.classes import require_positive as require_positive
    from ehrkit.core.cohorts.classes import text_labels as text_labels
    from ehrkit.core.cohorts.queries import checked_query as checked_query
    from ehrkit.core.cohorts.task import Records as Records
    from ehrkit.core.cohorts.timeline import WholeDays as WholeDays
    from ehrkit.core.cohorts.timeline import add_timeline_views as add_timeline_views
    from ehrkit.core.cohorts.timeline import interval as interval
    from ehrkit.core.cohorts.timeline import latest_records as latest_records
    from ehrkit.core.cohorts.timeline import prediction_timeline as prediction_timeline
    from ehrkit.core.cohorts.timeline import timestamp as timestamp
    from ehrkit.core.cohorts.timeline import whole_days as whole_days
    from ehrkit.core.targets import AnyTarget as AnyTarget
    from ehrkit.core.targets import RegressionTarget as RegressionTarget
    from ehrkit.core.targets import SurvivalTarget as SurvivalTarget
    from ehrkit.core.vocabulary.lists import CodeList as CodeList
    from ehrkit.core.vocabulary.lists import read_codes as read_codes
    from ehrkit.core.vocabulary.lists import typed_entries as typed_entries
    from ehrkit.core.vocabulary.matching import code_condition as code_condition
    from ehrkit.core.vocabulary.matching import code_groups as code_groups
    from ehrkit.core.vocabulary.matching import matching_events as matching_events
    from ehrkit.core.vocabulary.notation import Code as Code
    from ehrkit.core.vocabulary.notation import by_group as by_group
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
