"""The model contract: learn from cut examples, score them, and save without pickle."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, get_args

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import build_once, digest
from ehrkit.core.contracts.plugin import Plugin
from ehrkit.core.models.description import Method
from ehrkit.core.models.redaction import unknown_contents
from ehrkit.core.models.search_space import SearchSpace
from ehrkit.core.targets import TargetKind, Targets

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit.core.base.sections import Section
    from ehrkit.core.examples.examples import Examples

log = logging.getLogger(__name__)

CLASS_KINDS: tuple[TargetKind, ...] = ("binary", "multi-label", "multi-class")
ALL_KINDS: tuple[TargetKind, ...] = get_args(TargetKind)


@dataclass(frozen=True)
class FitContext:
    """What a fit may use besides its examples."""

    seed: int
    scratch: Path
    """This fit's own folder. After an interruption, the same fit gets it back as it was left."""
    shared: Path
    """Holds work that the models fitted on this split have in common; see `cached`."""
    note_span: str = "1h"
    """What the task's `Design` suggests."""
    remarks: list[str] = field(default_factory=list)
    on_validation: Callable[[int, float], object] | None = None
    """A model that trains in steps tells it the step and validation loss of each check. It may
    raise to abandon the fit, as a search does with a poor trial."""

    def cached(
        self,
        name: str,
        settings: object,
        build: Callable[[Path], object],
        learned_from: Examples | None = None,
    ) -> Path:
        """A folder that `build` fills once per split and settings, for all models to read.

        Give the examples that it learns from, or an inner fold would get what others taught it.
        """
        rows = None if learned_from is None else sha256(learned_from.ids.tobytes()).hexdigest()
        return build_once(self.shared / f"{name}-{digest(settings, rows)}", build)

    def remark(self, sentence: str) -> None:
        """Tell the user something, now and in the report: that a modality is absent, say."""
        if sentence not in self.remarks:
            log.info(sentence)
            self.remarks.append(sentence)


class Coverage(NamedTuple):
    """How many occurrences of one kind of input a model recognises."""

    known: int
    total: int


class OutOfFold(NamedTuple):
    """Examples that a model learned from, each scored by a fit that did not see its patient."""

    examples: Examples
    """With their labels. A sample has the weights that make it stand for the whole."""
    scores: np.ndarray


class Featuriser(Protocol):
    """Learns from training examples how to turn any examples into arrays."""

    def fit(self, train: Examples, context: FitContext) -> object: ...
    def transform(self, examples: Examples) -> Any: ...
    def save(self, folder: Path) -> object: ...
    def load(self, folder: Path) -> object: ...
    def coverage(self, examples: Examples) -> dict[str, Coverage]: ...
    def sections(self, train: Examples) -> list[Section]: ...


class Model(Plugin, ABC):
    """Scores examples. Its options are set with `-o KEY=VALUE`."""

    _kind = "model"
    reads: ClassVar[Literal["codes", "notes", "either"]] = "either"
    handles: ClassVar[Sequence[TargetKind]] = CLASS_KINDS
    """The kinds of target that it can learn. There are also `regression` and `survival`."""
    calibrated: ClassVar[bool] = False
    """Whether its scores are to be taken as they are, with no check on validation patients."""
    search_space: ClassVar[SearchSpace] = {}
    """What `--tune` tries: for some options, a `Range` or a list of values."""

    targets: Targets
    """Set by the core before `fit` and `load`."""
    out_of_fold: OutOfFold | None = None
    """If `fit` sets it, calibration and thresholds go by these scores too. The model may then
    learn from the validation examples that are among them."""

    @abstractmethod
    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        """Learn from `train`. `validation` is for early stopping and like choices alone."""

    @abstractmethod
    def predict(self, examples: Examples) -> np.ndarray:
        """Scores of shape (examples, `targets.width`), higher for likelier; log-odds are best.

        For a number they are in its unit. For survival they are log hazard ratios, and one column
        for each cause is enough. The core calibrates them. An example's score must not depend on
        the other examples.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `predict` needs into an empty folder."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote, into a new instance with the same options."""

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        """This model's own part of the report. It is called after the predictions are fixed."""
        return []

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        """For each kind of input that the model uses, how much of it the model knows."""
        return {}

    def inputs(self) -> list[str] | None:
        """The kinds of input that the fitted model reads, or None if it cannot say.

        They are some of diagnoses, procedures, medications, labs, other, demographics, visits and
        notes. By default they are the `input_kinds` of its `features`, or follow from `reads`.
        """
        otherwise = ["notes"] if self.reads == "notes" else None
        return getattr(getattr(self, "features", None), "input_kinds", otherwise)

    def method(self) -> Method:
        """What was fitted, for a paper's Methods."""
        return Method(text=f"the model {self.name}")

    def coefficients(self) -> pl.DataFrame | None:
        """If the score is linear in the inputs: a row for each term that is not zero.

        Columns: `target`, `feature`, `description`, `unit`, `patients` (null for an intercept or a
        baseline hazard), `coefficient` and its `scale`. They give the score before calibration.
        """
        return None

    def contributions(self, example: Examples) -> pl.DataFrame | None:
        """If the model can tell: what each input adds to the scores of one example.

        Columns: `outcome` (its place among the targets' `outcome_names`), `name`, `description`
        and the signed `contribution`, on the scale of the score before calibration.
        """
        return None

    def embed(self, examples: Examples) -> np.ndarray:
        """One vector per example."""
        raise EhrkitError(f"A {self.name} model has no patient vectors.")

    def attend(self, examples: Examples) -> pl.DataFrame | None:
        """Attention over notes, a row per token in reading order, or None if there is none.

        Columns: `row`, `note`, `group`, `sentence`, `word`, and `group_weight`,
        `sentence_weight`, `word_weight`.
        """
        return None

    def redact(self, train: Examples) -> None:
        """Forget each word, value and row that fewer than `MIN_PATIENTS` training patients have.

        `ehrkit share` calls it on a loaded model, and then `save`. `train` has no labels.
        """
        raise unknown_contents(self)

    def earlier_runs(self) -> list[Path]:
        """Runs whose learning this model takes over. Their patients may not be tested on."""
        return []
