"""Applying a design's exclusions in order, and counting what each one removes."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import NoData
from ehrkit.core.cohorts.cohort import Step
from ehrkit.core.cohorts.task import Exclusion


class EmptyCohort(NoData):
    """No example is left."""

    def __init__(self, message: str, rule: str = "") -> None:
        super().__init__(message)
        self.rule = rule


class Attrition:
    """Follows the table `patients`, and then the table `candidates`, as rows are removed."""

    def __init__(self, db: DuckDBPyConnection, subject: str) -> None:
        self.db = db
        self.subject = subject
        self.steps: list[Step] = []

    def count_patients(self, rule: Exclusion) -> None:
        [(patients,)] = self.db.execute("SELECT count(*) FROM patients").fetchall()
        before = self.steps[-1].patients if self.steps else patients
        self._record(rule, before - patients, None, patients)

    def exclude(self, entry: Exclusion, rules: Sequence[Exclusion]) -> None:
        """Delete the candidates that meet a rule, charging each to the first that it meets."""
        cases = "".join(f"WHEN ({rule.when}) THEN {i} " for i, rule in enumerate(rules))
        first_met = f"CASE {cases}ELSE {len(rules)} END" if rules else "0"
        left = ", ".join(
            f"[count(*) FILTER (met >= {i}), count(DISTINCT patient_id) FILTER (met >= {i})]"
            for i in range(len(rules) + 1)
        )
        judged = f"SELECT patient_id, {first_met} AS met FROM candidates"
        [counts] = self.db.execute(f"SELECT {left} FROM ({judged})").fetchall()
        self._record(entry, self.steps[-1].patients - counts[0][1], *counts[0])
        for rule, before, after in zip(rules, counts, counts[1:], strict=False):
            self._record(rule, before[0] - after[0], *after)
        self.db.execute(f"DELETE FROM candidates WHERE {first_met} < {len(rules)}")

    def exclude_if_any(self, rule: Exclusion) -> None:
        """Apply a rule that is worth a line only when it removes something."""
        [(excluded,)] = self.db.execute(f"DELETE FROM candidates WHERE {rule.when}").fetchall()
        if excluded:
            self.count_examples(rule, "true")

    def apply(self, rule: Exclusion) -> None:
        self.db.execute(f"DELETE FROM candidates WHERE {rule.when}")
        self.count_examples(rule, "true")

    def count_examples(self, rule: Exclusion, kept: str) -> None:
        query = f"SELECT count(*), count(DISTINCT patient_id) FROM candidates WHERE {kept}"
        [(examples, patients)] = self.db.execute(query).fetchall()
        self._record(rule, (self.steps[-1].examples or 0) - examples, examples, patients)

    def _record(self, rule: Exclusion, excluded: int, examples: int | None, patients: int) -> None:
        self.steps.append(Step(rule.reason, excluded, examples, patients))
        if patients == 0:
            unit = "examples" if len(self.steps) > 1 and self.steps[-2].examples else "patients"
            remedy = rule.remedy.rstrip(".") or "see what the source holds with `ehrkit info`"
            raise EmptyCohort(
                f'{self.subject} is empty: the rule "{rule.reason}" removed the last '
                f"{excluded:,} {unit}. {remedy[0].upper()}{remedy[1:]}.",
                rule.reason,
            )
