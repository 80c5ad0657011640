"""The exclusions that tasks share: faulty records, adulthood and death.

Conditions read the columns of the views `lives` and `stays`, and `cutoff`.
"""

from datetime import datetime

from ehrkit.core.cohorts.task import Exclusion
from ehrkit.core.cohorts.timeline import timestamp

NO_STAY = Exclusion(
    "no inpatient stay", "", "This task needs visits whose kind is inpatient; see `ehrkit info`."
)
FAULTY_STAYS = (
    Exclusion("stay has no admission time", "admitted IS NULL"),
    Exclusion("stay ends before it starts", "discharged < admitted"),
    Exclusion("death dated before admission", "died_by < admitted"),
)
OPEN_STAY = Exclusion("stay has no discharge time", "discharged IS NULL")
DIED_IN_STAY = Exclusion("died in hospital", "died_in_stay OR died_by < cutoff")
SEVERAL_ADMISSIONS = Exclusion(
    "more than one admission", "admissions > 1", "--protocol prospective keeps such patients."
)
UNKNOWN_AGE = {"age unknown": "birth_date IS NULL"}


def adults(time: str = "cutoff") -> tuple[Exclusion, ...]:
    """Leave out those known to be under 18 at a time. Count the unknown with `UNKNOWN_AGE`."""
    return (
        Exclusion("visit dated before birth", f"{time} < birth_date"),
        Exclusion("under 18", f"{time} < birth_date + INTERVAL 18 YEAR"),
    )


def dead_by(at: datetime | None) -> tuple[Exclusion, ...]:
    """Nobody asks on a given day for the risk of a patient who has died by then."""
    dead = Exclusion("has died since", f"died_by <= {timestamp(at)} OR death_undated")
    return (dead,) if at else ()
