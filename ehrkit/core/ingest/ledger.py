"""Keeps the account of every input table, and stops an ingest that rejects too much."""

from collections import Counter
from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.summary import InputAccount


class Ledger:
    def __init__(self, db: DuckDBPyConnection, max_rejects: float) -> None:
        self._db, self._max_rejects = db, max_rejects
        self._accounts: dict[str, InputAccount] = {}

    @property
    def accounts(self) -> list[InputAccount]:
        return list(self._accounts.values())

    def enter(
        self,
        name: str,
        *,
        into: str = "",
        stored: int = 0,
        skipped: Mapping[str, int] | None = None,
        rejected: int = 0,
        flagged: Mapping[str, int] | None = None,
    ) -> None:
        """Add rows to an input's account."""
        account = self._accounts.setdefault(name, InputAccount(name))
        account.into = ", ".join(filter(None, dict.fromkeys([*account.into.split(", "), into])))
        account.stored += stored
        account.rejected += rejected
        account.skipped = dict(Counter(account.skipped) + Counter(skipped))
        account.flagged = dict(Counter(account.flagged) + Counter(flagged))
        account.read = account.stored + sum(account.skipped.values()) + account.rejected

    def claim_rejects(self, name: str) -> None:
        """Say that the latest rows of `staged_rejects` belong to this input."""
        self._db.execute(f"UPDATE staged_rejects SET input = {literal(name)} WHERE input IS NULL")

    def is_over_limit(self, name: str) -> bool:
        account = self._accounts[name]
        return account.rejected > self._max_rejects * account.read

    def check(self, name: str) -> None:
        """Fail if too large a share of this input was rejected."""
        if not self.is_over_limit(name):
            return
        commonest = self._db.execute(
            f"""SELECT reason, arg_min((file, place, value), (file, strlen(place), place))
                FROM staged_rejects WHERE input = {literal(name)}
                GROUP BY reason ORDER BY count(*) DESC, reason LIMIT 3"""
        ).fetchall()
        causes = []
        for reason, (file, place, value) in commonest:
            example = ", ".join(filter(None, [file != name and file, place, value and repr(value)]))
            causes.append(f"{reason} ({example})" if example else reason)
        account = self._accounts[name]
        raise EhrkitError(
            f"{name}: {account.rejected:,} of {account.read:,} rows cannot be read, which is more "
            f"than {self._max_rejects * 100:g}%: {'; '.join(causes)}. Mend the file, or raise "
            "--max-rejects (a share, such as 0.05) to do without those rows."
        )
