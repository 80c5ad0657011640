"""What adapters are written with, besides `Adapter` and `Staging`.

`Staging.find_files` gives `InputFile`s, `files_by_table` groups them, and `Staging.read` makes an
`InputTable` of each. The rest reads what a format says about its visits, and
`titles` gives ICD's own name for each code.
"""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.base.yaml_files import read_text as read_text
    from ehrkit.core.base.yaml_forms import Form as Form
    from ehrkit.core.base.yaml_forms import Mistake as Mistake
    from ehrkit.core.base.yaml_forms import nearest as nearest
    from ehrkit.core.base.yaml_forms import read_form as read_form
    from ehrkit.core.ingest.attributes import keep_subgroups as keep_subgroups
    from ehrkit.core.ingest.coma_scores import add_coma_scores as add_coma_scores
    from ehrkit.core.ingest.inputs import InputFile as InputFile
    from ehrkit.core.ingest.options import VisitKindOptions as VisitKindOptions
    from ehrkit.core.ingest.shards import files_by_table as files_by_table
    from ehrkit.core.ingest.table_choice import TableChoiceOptions as TableChoiceOptions
    from ehrkit.core.ingest.tables import InputTable as InputTable
    from ehrkit.core.ingest.tables import column_name as column_name
    from ehrkit.core.ingest.tables import unique_columns as unique_columns
    from ehrkit.core.ingest.unpivoting import add_wide as add_wide
    from ehrkit.core.ingest.visits import decide_kinds as decide_kinds
    from ehrkit.core.ingest.visits import died_by_destination as died_by_destination
    from ehrkit.core.ingest.visits import notice_shifted_dates as notice_shifted_dates
    from ehrkit.core.vocabulary.icd import titles as titles
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
