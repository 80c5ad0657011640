"""What the tuned baselines share: plain-array files, and their part of the report."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ehrkit import MIN_PATIENTS, Section, Table
from ehrkit.features import ColumnwiseModel, Problem
from ehrkit.plugins.models.baselines.options import TuningOptions

if TYPE_CHECKING:
    import numpy as np

    from ehrkit import Examples, Featuriser, Trial

_FEATURES_SHOWN = 20
_FEATURES_SHOWN_OF_SEVERAL = 5


@dataclass(frozen=True, eq=False)
class ArrayScorer:
    """A `Scorer` whose other fields are all arrays."""

    chosen: dict[str, Any]
    """The hyperparameters, by their names in the report."""

    @property
    def importance(self) -> np.ndarray | None:
        """How much each column of the matrix matters, if that can be said."""
        return None

    def save(self, path: Path) -> None:
        import numpy as np

        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["chosen"] = json.dumps(self.chosen)
        np.savez_compressed(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        import numpy as np

        with np.load(path.with_suffix(".npz"), allow_pickle=False) as arrays:
            return cls(**dict(arrays) | {"chosen": json.loads(arrays["chosen"].item())})


class Baseline(ColumnwiseModel):
    """Reads `FlatFeatures` unless a subclass makes others."""

    options: Any
    scorers: list[Any]
    importance_name = ""
    """The heading over `importance` in the report; empty to show no features."""

    def make_features(self) -> Featuriser:
        from ehrkit import FlatFeatures

        return FlatFeatures(self.options.modalities, self.options.topics)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        named = dict(zip(self.column_names, self.scorers, strict=True))
        fitted = {name: scorer for name, scorer in named.items() if not isinstance(scorer, float)}
        top = [self._top_features(fitted)] if self.importance_name and fitted else []
        settings = settings_section(
            {name: scorer.chosen for name, scorer in fitted.items()},
            constant=[name for name in named if name not in fitted],
        )
        return [*top, settings, *super().sections(train, test)]

    def _top_features(self, fitted: dict[str, Any]) -> Section:
        import polars as pl

        several = len(self.scorers) > 1
        rows = []
        for name, scorer in fitted.items():
            top = (
                self.features.columns.with_columns(importance=scorer.importance)
                .filter(pl.col("patients") >= MIN_PATIENTS, pl.col("importance") != 0)
                .sort(pl.col("importance").abs(), descending=True, maintain_order=True)
                .head(_FEATURES_SHOWN_OF_SEVERAL if several else _FEATURES_SHOWN)
                .select("name", pl.col("description").fill_null(""), "patients", "importance")
            )
            rows += [[name] * several + list(row) for row in top.iter_rows()]
        columns = ["Feature", "Description", "Training patients", self.importance_name]
        return Section(
            title="Top features",
            text=f"Only features that at least {MIN_PATIENTS} training patients have are shown. "
            + ("They show association, not cause." if rows else "The model uses none of those."),
            blocks=[Table(columns=["Target"] * several + columns, rows=rows)] if rows else [],
        )

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"folds": 2}


class LinearSvmModel(Baseline):
    """A tuned linear SVM, for a subclass's sparse or dense rows of about unit length."""

    options: TuningOptions

    def fit_scorer(self, problem: Problem) -> Any:
        from ehrkit.plugins.models.baselines.linear import fit_linear_svm

        return fit_linear_svm(problem, self.options)

    def load_scorer(self, path: Path) -> Any:
        from ehrkit.plugins.models.baselines.linear import Linear

        return Linear.load(path)


def settings_section(chosen: dict[str, dict[str, Any]], constant: list[str]) -> Section:
    """A table with a row for each target and a column for each hyperparameter."""
    names = list(dict.fromkeys(name for settings in chosen.values() for name in settings))
    rows = [[target, *map(settings.get, names)] for target, settings in chosen.items()]
    text = "Any tuning used the training patients alone."
    if constant:
        text += f" Training had one answer only for {', '.join(constant)}: the score is constant."
    tables = [Table(columns=["Target", *names], rows=rows)] if rows else []
    return Section(title="Hyperparameters", text=text, blocks=[*tables])
