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
        self._record(rule, None, self.db.execute("SELECT count(*) FROM patients").fetchall()[0][0])

    def exclude(self, entry: Exclusion, rules: Sequence[Exclusion]) -> None:
        """Delete the candidates that meet a rule, charging each to the first that it meets."""
        cases = "".join(f"WHEN ({rule.when}) THEN {i} " for i, rule in enumerate(rules))
        first_met = f"CASE {cases}ELSE {len(rules)} END" if rules else "0"
        [(examples, affected, patients)] = self.db.execute(
            f"""WITH judged AS MATERIALIZED (SELECT patient_id, {first_met} AS met FROM candidates)
            SELECT (SELECT histogram(met) FROM judged),
                (SELECT histogram(met) FROM (SELECT DISTINCT * FROM judged)), histogram(met)
            FROM (SELECT max(met) AS met FROM judged GROUP BY patient_id)"""
        ).fetchall()
        for position, rule in enumerate([entry, *rules]):
            left = (
                sum(count for met, count in (counts or {}).items() if met >= position)
                for counts in (examples, patients)
            )
            examples_left, patients_left = left
            self._record(rule, examples_left, patients_left, (affected or {}).get(position - 1))
        self.db.execute(f"DELETE FROM candidates WHERE {first_met} < {len(rules)}")

    def apply(self, rule: Exclusion, always_listed: bool = False) -> None:
        """Most later rules are worth a line only when they remove something."""
        counts = self._counts(f"({rule.when}) IS NOT TRUE")
        if affected := counts[-1]:
            self.db.execute(f"DELETE FROM candidates WHERE {rule.when}")
        if affected or always_listed:
            self._record(rule, *counts)

    def count_examples(self, rule: Exclusion, kept: str) -> None:
        self._record(rule, *self._counts(kept))

    def _counts(self, kept: str) -> tuple[int, int, int]:
        """The examples and patients that are kept, and the patients who lose an example."""
        return self.db.execute(
            f"""SELECT count(*) FILTER (is_kept), count(DISTINCT patient_id) FILTER (is_kept),
                count(DISTINCT patient_id) FILTER (is_kept IS NOT TRUE)
            FROM (SELECT patient_id, {kept} AS is_kept FROM candidates)"""
        ).fetchall()[0]

    def _record(
        self, rule: Exclusion, examples: int | None, patients: int, affected: int | None = None
    ) -> None:
        before = self.steps[-1] if self.steps else Step("", 0, None, patients)
        unit, excluded = "patients", before.patients - patients
        if before.examples and examples is not None:
            unit, excluded = "examples", before.examples - examples
        self.steps.append(Step(rule.reason, excluded, examples, patients, affected))
        if patients == 0:
            remedy = rule.remedy.rstrip(".") or "see what the source holds with `ehrkit info`"
            raise EmptyCohort(
                f'{self.subject} is empty: the rule "{rule.reason}" removed the last '
                f"{excluded:,} {unit}. {remedy[0].upper()}{remedy[1:]}.",
                rule.reason,
            )
