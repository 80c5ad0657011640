"""One model on one split: the unit of work that is resumed, and sent to workers."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from ehrkit.core.base.files import build_once, private_folder
from ehrkit.core.base.sections import Section
from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.examples.examples import Examples
from ehrkit.core.experiments.splits import TEST, TRAIN, VALIDATION, Split
from ehrkit.core.models.description import Method
from ehrkit.core.models.model import CLASS_KINDS, FitContext, Model
from ehrkit.core.models.scoring import checked_scores
from ehrkit.core.runs.folder import WEIGHTS
from ehrkit.core.targets import Targets

_OUT_OF_FOLD = "out_of_fold.npy"


class FitAccount(BaseModel):
    seconds: float
    calibration: str
    out_of_fold: bool = False
    remarks: list[str]
    sections: list[Section]
    inputs: list[str] | None
    method: Method


@dataclass(frozen=True)
class Fitted:
    """A finished fit, on disk."""

    folder: Path

    @property
    def model_folder(self) -> Path:
        return self.folder / "model"

    def account(self) -> FitAccount:
        return FitAccount.model_validate_json((self.folder / "account.json").read_bytes())

    def coefficients(self) -> pl.DataFrame | None:
        file = self.folder / "coefficients.parquet"
        return pl.read_parquet(file, glob=False) if file.exists() else None

    def out_of_fold(self) -> list[pl.Series]:
        """The further columns of the predictions, if thresholds go by out-of-fold scores."""
        if not (file := self.folder / _OUT_OF_FOLD).exists():
            return []
        each = zip(("out_of_fold", "out_of_fold_weight"), np.load(file), strict=True)
        return [pl.Series(name, values.ravel(), nan_to_null=True) for name, values in each]

    def predictions(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's scores and what calibration makes of them, for every example."""
        return np.load(self.folder / "scores.npy"), np.load(self.folder / "predictions.npy")


@dataclass(frozen=True, eq=False)
class Fit:
    model: type[Model]
    options: dict[str, Any]
    targets: Targets
    examples: Examples
    split: Split
    context: FitContext
    destination: Path
    keep_model: bool
    describe: bool
    """Whether to ask the model for its report sections."""

    def __call__(self) -> Fitted:
        """Fit, unless an earlier command already has."""
        return Fitted(build_once(self.destination, self._fit))

    def part(self, part: int) -> Examples:
        examples = self.examples
        if (weights := self.split.weights) is not None:
            # A mean of 1 keeps penalties and smallest leaves in proportion to the real sample.
            scale = weights[self.split.parts == TRAIN].mean()
            examples = replace(examples, known_weights=weights / scale)
        return examples.take(self.split.parts == part)

    def fitted_model(self, train: Examples, validation: Examples) -> Model:
        private_folder(self.context.scratch)
        private_folder(self.context.shared)
        model = self.model(**self.options)
        model.targets = self.targets
        model.fit(train, validation, self.context)
        return model

    def _fit(self, folder: Path) -> None:
        train, validation, test = map(self.part, (TRAIN, VALIDATION, TEST))
        started = time.perf_counter()
        model = self.fitted_model(train, validation)
        seconds = time.perf_counter() - started

        # Scored apart, so that not even a rounding error carries from test patients to calibration.
        is_validation = self.split.parts == VALIDATION
        scores = np.empty((len(self.examples), self.targets.width))
        for rows in (is_validation, ~is_validation):
            scores[rows] = checked_scores(model, self.examples.take(rows))
        held, held_scores = _held_out(model, validation, scores[is_validation])
        scores[is_validation] = held_scores[held.ids.searchsorted(validation.ids)]
        training = scores[self.split.parts == TRAIN], train.labels, train.weights
        # A model whose risks stand as they are is shown to no validation patient.
        checked = slice(0 if model.calibrated else None)
        calibration = Calibration.fit(
            held_scores[checked],
            held.labels[checked],
            held.weights[checked],
            self.targets,
            training=(held_scores, held.labels, held.weights) if model.out_of_fold else training,
            patients=held.table["patient"].rle_id().to_numpy()[checked],
        )
        if model.out_of_fold and self.targets.kind in CLASS_KINDS:
            arrays = np.full((2, *scores.shape), np.nan)
            rows = self.examples.ids.searchsorted(held.ids)
            arrays[0, rows], arrays[1, rows] = calibration.apply(held_scores), held.weights[:, None]
            np.save(folder / _OUT_OF_FOLD, arrays)
        np.save(folder / "scores.npy", scores)
        np.save(folder / "predictions.npy", calibration.apply(scores))
        if self.keep_model:
            model.save(private_folder(Fitted(folder).model_folder / WEIGHTS))
            calibration.save(Fitted(folder).model_folder)
            if (coefficients := model.coefficients()) is not None:
                coefficients.write_parquet(folder / "coefficients.parquet")
        held_out = test if len(test) else validation
        account = FitAccount(
            seconds=seconds,
            calibration=calibration.method,
            out_of_fold=model.out_of_fold is not None,
            remarks=self.context.remarks,
            sections=model.sections(train, held_out) if self.describe else [],
            inputs=model.inputs(),
            method=model.method(),
        )
        (folder / "account.json").write_text(account.model_dump_json(), encoding="utf-8")


def _held_out(
    model: Model, validation: Examples, scores: np.ndarray
) -> tuple[Examples, np.ndarray]:
    """The examples that have a score from a fit that did not see them, and those scores."""
    if model.out_of_fold is None:
        return validation, scores
    folded, own = model.out_of_fold
    held = folded.union(validation)
    merged = np.empty((len(held), scores.shape[1]))
    merged[held.ids.searchsorted(validation.ids)] = scores
    merged[held.ids.searchsorted(folded.ids)] = own
    return held, merged
