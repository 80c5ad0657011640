"""SQL text: statements kept in files, and names and values that must stay text."""

import glob
from importlib.resources import files
from pathlib import Path


def load_sql(package: str, name: str) -> str:
    """The statement in `name`.sql beside a module; pass the module's `__package__`."""
    return files(package).joinpath(f"{name}.sql").read_text(encoding="utf-8")


def identifier(name: str) -> str:
    """A table or column name, quoted."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str | Path) -> str:
    """A string constant, for the places where SQL takes no parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def parquet_file(path: Path) -> str:
    """A table expression for exactly this file, whatever brackets or `=` its folders have."""
    return f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
