"""A cohort as Python users get it: it knows its store, and so can give its examples' inputs."""

from dataclasses import dataclass

from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.reports.displays import cohort_display


@dataclass(frozen=True)
class StoreCohort(Cohort):
    def _repr_html_(self) -> str:
        return cohort_display(self.summary()).html()
