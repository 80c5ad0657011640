"""`fusion`: a stack of trees, networks and linear models on the whole record."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit import EhrkitError, FitContext, OutOfFold, Range, SearchSpace, learners
from ehrkit.learners import ALL_KINDS, Method, references
from ehrkit.plugins.models.fusion.options import FusionOptions

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit import Examples, Section, Trial
    from ehrkit.plugins.models.fusion.columns import FusionMatrix
    from ehrkit.plugins.models.fusion.members import RecordStack

_EXAMPLES_FOR_SCALES, _EXAMPLES_FOR_SIZE = 10_000, 300
_MUCH = 30_000
"""Examples times outcomes, from which three folds tell as much as five."""


class Fusion(learners.ColumnwiseModel):
    """Codes, lab values, demographics and notes together. The model to try first."""

    name = "fusion"
    handles = ALL_KINDS
    options: FusionOptions
    search_space: ClassVar[SearchSpace] = {
        "leaves": Range(4, 64, log=True),
        "dropout": Range(0.0, 0.85),
        "epochs": Range(4, 40, log=True),
        "hidden_size": [32, 64, 128],
    }
    features: FusionMatrix
    learners: dict[int, Any]
    visit_network: Any = None
    """Only a run of format 1 has one."""
    _scratch: Path | None = None
    _folds = 5

    def make_features(self) -> Any:
        from ehrkit.plugins.models.fusion.columns import FusionMatrix

        return FusionMatrix(self.options)

    def make_learner(self) -> RecordStack:
        from ehrkit.plugins.models.fusion.members import RecordStack, members

        table, tuning = self.features.columns, learners.TuningOptions(folds=self._folds)
        if table.is_empty():
            return RecordStack({})
        chosen = members(table, self.options, self.shares_setting, self._scratch)
        stack = RecordStack(chosen, tuning)
        stack.weighted_cox = self.options.weighted_cox
        return stack

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        from ehrkit.plugins.models.fusion import members, sampling

        whole = train.union(validation)
        # Only out-of-fold scores can take the validation patients' place, and each needs one.
        is_refitted = len(self.targets) <= learners.MANY_TARGETS
        is_refitted &= len(learners.thinned(whole, self.targets, context.seed)) == len(whole)
        sample = whole if is_refitted else learners.thinned(train, self.targets, context.seed)
        most = self._fit_features(sample, context)
        if len(sample) > most:
            sample = learners.thinned(train, self.targets, context.seed)
        if len(sample) > most:
            sample = sampling.cases_first(sample, self.targets, most, context.seed)
            context.remark(
                f"To bound memory, fusion learned from {len(sample):,} of {len(train):,} training "
                "examples, with any positives first (-o max_entries)."
            )
        if len(sample) < len(train):
            self.sampling = f" on a weighted sample of {len(sample):,} training examples"
        elif len(sample) > len(train):
            self.sampling = " on the training and validation patients together"

        matrix = members.by_column(self.features.drop_rare(sample))
        patients = sample.table["patient"].n_unique()
        columns = members.with_scales(self.features.columns, matrix, patients)
        self.features.columns = members.with_limits(columns, matrix)
        is_much = len(sample) * len(self.outcome_names) >= _MUCH
        self._scratch, self._folds = context.scratch, self.options.folds or (3 if is_much else 5)
        self.fit_matrix(matrix, sample, context.seed)
        if not self.shares_setting:
            self.out_of_fold = OutOfFold(sample, self._out_of_fold(matrix, sample))

    def _fit_features(self, examples: Examples, context: FitContext) -> int:
        """Return how many examples there is room for."""
        from ehrkit.plugins.models.fusion.sampling import at_random, entries

        self.features = self.make_features()
        self.features.encoder = self._text_encoder(examples)
        self.features.features.fit(examples, context)
        self.features.fit(at_random(examples, _EXAMPLES_FOR_SCALES, context.seed))
        few = at_random(examples, _EXAMPLES_FOR_SIZE, context.seed)
        each = entries(self.features.transform(few)) / len(few)
        return int(self.options.max_entries / max(each, 1))

    def _text_encoder(self, train: Examples) -> Any:
        from ehrkit.features import TextEncoder

        if self.options.text.encoder is None:
            return None
        if "notes" not in self.options.modalities or train.extent()["notes"].sum() == 0:
            raise EhrkitError(
                "The text encoder would have nothing to read: the training examples have no "
                "notes, or -o modalities leaves them out. Leave out -o text.encoder."
            )
        return TextEncoder(self.options.text.encoder)

    def _out_of_fold(self, matrix: Any, sample: Examples) -> np.ndarray:
        """An example that lacks a label was in no fold of that outcome, and is simply scored."""
        import numpy as np

        scores = np.tile(np.array(self.constants, float), (len(sample), 1))
        outcomes = learners.Outcomes(matrix, sample, self.targets)
        for number, learner in self.learners.items():
            known = outcomes.known(number)
            scores[known, number] = learner.out_of_fold
            if not known.all():
                scores[~known, number] = learner.score(matrix[~known])
        return self.targets.widen(scores) * self.scales + self.offsets

    def training_matrix(self, train: Examples) -> Any:
        return self._prepared(self.features.transform(train))

    def _prepared(self, matrix: Any) -> Any:
        from ehrkit.plugins.models.fusion.members import by_column, within_limits

        return by_column(within_limits(self.features.columns, matrix))

    def predict(self, examples: Examples) -> np.ndarray:
        scores = self._stacked(examples)
        if network := self.visit_network:
            scores += network.share * (network.predict(examples) - scores)
        return scores

    def _stacked(self, examples: Examples) -> np.ndarray:
        return self.features.map(lambda block: self.score(self._prepared(block)), examples)

    def embed(self, examples: Examples) -> np.ndarray:
        """A network's last hidden layer, if there is a network, followed by the stack's scores."""
        import numpy as np

        vectors = [self.visit_network.embed(examples)] if self.visit_network else []
        if smooth := next((each.members.get("networks") for each in self.learners.values()), None):
            inputs = map(smooth.inputs, map(self.training_matrix, self.features.divide(examples)))
            vectors.append(np.vstack([*map(smooth.learner.vectors, inputs)]))
        return np.hstack([*vectors, self._stacked(examples)], dtype="f4")

    def attend(self, examples: Examples) -> pl.DataFrame | None:
        from ehrkit.plugins.models.fusion.shading import token_weights

        return token_weights(self, examples)

    def contributions(self, example: Examples) -> pl.DataFrame | None:
        from ehrkit.plugins.models.fusion.contributions import of_example

        return None if self.visit_network else of_example(self, example)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        from ehrkit.plugins.models.fusion.report import sections

        return sections(self, train)

    def method(self) -> Method:
        names = dict.fromkeys(name for each in self.learners.values() for name in each.members)
        kinds = dict.fromkeys(_DESCRIBED[name.split()[0]] for name in names)
        listed = "; ".join(kinds) or "constants"
        how = f"weighted by their out-of-fold predictions from {self._folds} folds of patients"
        how = "averaged" if self.shares_setting else how
        text = f"a stacked ensemble{self.sampling}, whose members ({listed}) were {how}"
        if self.targets.kind == "survival" and self.options.weighted_cox:
            text += ", on Cox's partial likelihood with event times weighted by the survival curve"
        cited = [references.STACKING, references.LIGHTGBM]
        cited.append(references.LASSO if self.shares_setting else references.RIDGE)
        return Method(text=text, references=cited)

    def earlier_runs(self) -> list[Path]:
        return [self.options.encoder] if self.options.encoder else []

    def redact(self, train: Examples) -> None:
        if self.visit_network:
            raise EhrkitError(
                "This run cannot be shared: an earlier ehrkit made it, whose fusion kept pairs of "
                "words from the notes. Train it again, and share that run."
            )
        super().redact(train)
        # `load` makes only the members that still have columns.
        names = list(self.make_learner().members)
        for learner in self.learners.values():
            learner.keep_members(names)

    def load(self, folder: Path) -> None:
        if (folder / "committee.json").exists():
            from ehrkit.plugins.models.fusion import format1

            self.visit_network = format1.load(self, folder)
        else:
            super().load(folder)

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"hidden_size": 8, "epochs": 3, "folds": 2}


_DESCRIBED = {
    "trees": "gradient-boosted trees by LightGBM",
    "networks": "bagged multilayer perceptrons on rank-transformed inputs",
    "lasso": "a lasso",
    "ridge": "ridge regressions",
}
