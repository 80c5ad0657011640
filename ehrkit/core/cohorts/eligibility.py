"""The exclusions that tasks share: faulty stays and adulthood.

Conditions read the columns of the views `lives` and `stays`, and `cutoff`.
"""

from ehrkit.core.cohorts.task import Exclusion

NO_STAY = Exclusion(
    "no inpatient stay",
    "admissions IS NULL",
    "This task needs visits whose kind is inpatient; see `ehrkit info`.",
)
FAULTY_STAYS = (
    Exclusion("stay has no admission time", "admitted IS NULL"),
    Exclusion("stay ends before it starts", "discharged < admitted"),
    Exclusion("death dated before admission", "died_by < admitted"),
)
OPEN_STAY = Exclusion("stay has no discharge time", "discharged IS NULL")
SEVERAL_ADMISSIONS = Exclusion(
    "more than one admission", "admissions > 1", "--protocol prospective keeps such patients."
)
UNDATED_DEATH = Exclusion("death has no date", "death_undated")
UNKNOWN_AGE = {"age unknown": "birth_date IS NULL"}


def adults(time: str = "cutoff") -> tuple[Exclusion, ...]:
    """Leave out those known to be under 18 at a time. Count the unknown with `UNKNOWN_AGE`."""
    return (
        Exclusion("visit dated before birth", f"{time} < birth_date", applies="both"),
        Exclusion("under 18", f"{time} < birth_date + INTERVAL 18 YEAR", applies="both"),
    )
