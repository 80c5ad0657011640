"""The columns of a query that hold numbers: a numeric label, or a duration."""

from ehrkit import EhrkitError, Source

MISSING_WORDS = "('', 'na', 'n/a', 'nan', 'null')"


def as_number(source: Source, column: str, types: dict[str, str]) -> str:
    """SQL for a column of `custom_rows` as a number. An interval is in days."""
    kind = types[column]
    if kind == "INTERVAL":
        return f"epoch({column}) / 86400"
    if kind.startswith(("DATE", "TIME", "STRUCT", "MAP", "BLOB")) or kind.endswith("]"):
        raise EhrkitError(
            f"--query returns {column} as {kind}. Return a number, such as the days between two "
            "times: date_diff('day', cutoff, later)."
        )
    if not kind.startswith(("VARCHAR", "ENUM")):
        return f"{column}::DOUBLE"
    text = f"trim({column}::VARCHAR, e' \\t\\r' || chr(160))"
    unreadable = source.db.execute(
        f"SELECT min({text}), count(*) FROM custom_rows "
        f"WHERE try_cast({text} AS DOUBLE) IS NULL AND lower({text}) NOT IN {MISSING_WORDS}"
    )
    [(example, count)] = unreadable.fetchall()
    if count:
        raise EhrkitError(
            f"--query returns a {column} that is no number in {count:,} of its rows, such as "
            f"{example[:30]!r}. Convert it in the query, as in replace({column}, ',', '.'), or "
            f"make it missing, as in nullif({column}, '?')."
        )
    return f"try_cast({text} AS DOUBLE)"
