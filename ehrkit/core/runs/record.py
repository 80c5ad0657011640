"""`run.json`: everything about a run but its weights, predictions and scores."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from ehrkit.core.models.description import Method
from ehrkit.core.targets import AnyTarget

RUN_FORMAT = 2


class Sharing(BaseModel):
    """How a shared copy differs from the run that it was made of."""

    run: str
    mean_change: float
    largest_change: float
    """In the predictions for the run's own examples."""
    scored_on: str
    """The examples behind the two scores: `test`, or `validation` where there are none."""
    metric: str
    """`auroc`, `c_index` or `r2`."""
    score_before: float | None
    score_after: float | None
    withheld: list[str]
    """Those of `population` and `query` that the run has and the copy lacks.

    A task file's conditions in SQL count as a population.
    """


class Pretraining(BaseModel):
    """What a run of `ehrkit pretrain` read."""

    for_task: str | None
    read_until: date | None
    """The day of the latest record. None where dates are shifted."""


class RunRecord(BaseModel):
    format: int = RUN_FORMAT
    id: str
    name: str | None = None
    """What the user called it."""
    created: datetime
    command: str
    """The command line that repeats the run."""
    model: str
    model_options: dict[str, Any]
    inputs: list[str] | None = None
    """The kinds of input that the model read. None where it did not say, as in format 1."""
    method: Method | None = None
    task: str
    task_options: dict[str, Any]
    protocol: str
    question: str
    targets: tuple[AnyTarget, ...]
    source: str
    store: str = ""
    """The name of the store's file, since several stores may share a folder of runs."""
    ingested_at: datetime | None = None
    """Of the source, in UTC. It changes when the source is replaced."""
    synthetic: bool
    population: str | None = None
    test_after: date | None = None
    test_on: str | None = None
    split_by: str | None = None
    subgroups: tuple[str, ...] = ()
    hindsight: bool = False
    allow_gaps: bool = False
    allow_unmatched: bool = False
    seed: int
    repeats: int = 1
    folds: int | None = None
    random_split: bool = False
    """Whether ehrkit drew the patients of each part, with the outcomes spread evenly."""
    cohort: dict[str, Any]
    """`Cohort.summary()`."""
    frozen: dict[str, Any] = {}
    """What the design derived from the training data, and applies to all later patients."""
    history_reach: list[tuple[float, float]] = []
    """Lengths in days, each with the share of training histories that are longer."""
    common_tests: dict[str, float] = {}
    """By standard code, the rounded share of training patients who have each common test."""
    split_patients: dict[str, int]
    """Patients in `train`, `validation` and `test`, in the first split."""
    calibration: str
    out_of_fold: bool = False
    """Whether calibration and thresholds come from out-of-fold scores: see `Model.out_of_fold`."""
    remarks: list[str] = []
    """What the model had to say while it was fitted or applied."""
    training_seconds: float = 0
    """The mean over splits."""
    trained_in: str | None = None
    """For an external validation: the run whose model was scored."""
    shared: Sharing | None = None
    """For a copy that `ehrkit share` made, and for a validation of such a copy."""
    pretraining: Pretraining | None = None
    """For a run that learned from timelines alone. It gives vectors, but no predictions."""
    versions: dict[str, str]
    data_fingerprint: str
    key: str
    """Equal for two runs only if their data, options, seed and versions are."""
    checksums: dict[str, str] = {}
    """Of each file that `predict` relies on; for `run.json`, of the options and targets."""

    @property
    def read_until(self) -> date | None:
        """No record that it learned from is later. None where dates are shifted."""
        if self.pretraining:
            return self.pretraining.read_until
        return self.test_after or self.created.date()

    @property
    def uses_hindsight(self) -> bool:
        """Whether patients were chosen by what was recorded after their cutoffs."""
        return bool((self.hindsight and self.population) or self.cohort.get("hindsight"))
