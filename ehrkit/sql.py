"""Writing SQL safely.

`literal`, `identifier` and `parquet_file` quote a value, a name and a path. `load_sql` reads a
statement that is kept in a file.
"""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.base.sql import identifier as identifier
    from ehrkit.core.base.sql import literal as literal
    from ehrkit.core.base.sql import load_sql as load_sql
    from ehrkit.core.base.sql import parquet_file as parquet_file
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
