"""The checks of a model, on patients with a planted signal."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from ehrkit.authoring.checks import Checks, Failed, Skipped
from ehrkit.authoring.pickles import holds_pickle
from ehrkit.authoring.planted import TARGETS, Planted
from ehrkit.core.base.sections import Section
from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.description import INPUTS, Method
from ehrkit.core.models.model import CLASS_KINDS, FitContext, Model
from ehrkit.core.models.scoring import checked_scores
from ehrkit.core.networks.model import UnsuitedNetwork
from ehrkit.core.targets import TargetKind

_TRAINING, _VALIDATION, _TEST = 192, 48, 160
# Guessing gives 0.5 with a standard deviation of 0.05 on the test patients.
_LEAST_AUROC = 0.7
# A float32 sum changes this much with the shape of its batch.
_ROUNDING = 1e-4
_EVERY_FIFTH = pl.col("patient") % 5 == 0


class ModelChecks(Checks):
    kind = "model"
    ignores_batch = False

    def essential(self) -> dict[str, Callable[[], object]]:
        return {"fit and predict": self.fit_and_predict}

    def further(self) -> dict[str, Callable[[], object]]:
        return {
            "planted signal": lambda: self._require_signal(self.model, self.scores),
            "determinism": self.determinism,
            "save and load": lambda: self._require_same_after_loading(self.model, self.scores),
            "no pickle": self.no_pickle,
            "batch independence": self.batch_independence,
            "rewritten future": self.rewritten_future,
            "empty histories": self.empty_histories,
            "unseen codes": self.unseen_codes,
            "missing values": self.missing_values,
            "report": self.report,
        } | {
            f"{kind} targets": partial(self.other_targets, kind)
            for kind in TARGETS
            if kind != self.first_kind and kind in (*CLASS_KINDS, *self.plugin.handles)
        }

    @cached_property
    def learning(self) -> Planted:
        return Planted.draw(_TRAINING + _VALIDATION, seed=2)

    @cached_property
    def test(self) -> Planted:
        return Planted.draw(_TEST, seed=3)

    def fit_and_predict(self) -> None:
        handled = self.plugin.handles
        if not handled or not set(handled) <= set(TARGETS):
            raise Failed(f"`handles` must list some of {', '.join(TARGETS)}, not {handled!r}.")
        if self.plugin.reads not in ("codes", "notes", "either"):
            raise Failed(f"`reads` must be codes, notes or either, not {self.plugin.reads!r}.")
        self.first_kind = next(kind for kind in TARGETS if kind in handled)
        self.model = self._fit(self.learning, self.first_kind)
        self.scores = self._score(self.model, self.test)

    def determinism(self) -> None:
        if gap := _gap(self.scores, self._score(self.model, self.test), 0):
            raise Failed(f"One fitted model gave scores {gap:.2g} apart for the same examples.")
        again = self._fit(self.learning, self.first_kind)
        if gap := _gap(self.scores, self._score(again, self.test), 0):
            raise Failed(
                f"Two fits with the same data and seed gave scores {gap:.2g} apart. "
                "Take all randomness from `context.seed`."
            )

    def no_pickle(self) -> None:
        folder = self.trial.new_folder()
        self.model.save(folder)
        for file in sorted(folder.rglob("*")):
            if file.is_file() and holds_pickle(file.read_bytes()):
                raise Failed(
                    f"{file.relative_to(folder)} holds a pickle, which can run code when it is "
                    "loaded. Save JSON, plain arrays or safetensors."
                )

    def batch_independence(self) -> None:
        """Each batch is scored as a cohort of its own, and as a part of the whole one."""
        whole = self._examples(self.model, self.test)
        sickest = np.flatnonzero(self.test.examples["gout"])
        for rows in ([0], [_TEST - 1], sickest.tolist()):
            apart = self._score(self.model, self.test.only(rows))
            among = checked_scores(self.model, whole.take(rows))
            if gap := max(_gap(self.scores[rows], scores, _ROUNDING) for scores in (apart, among)):
                raise Failed(
                    f"A score moved by {gap:.2g} when its example was scored in a batch of "
                    f"{len(rows)}, not of {_TEST}. Learn any scaling in `fit`, and mask padding."
                )
        self.ignores_batch = True

    def rewritten_future(self) -> None:
        """Each patient's later example, with much that is new, is scored beside the earlier one."""
        if not self.ignores_batch:
            raise Skipped("Its scores already move with the batch.")
        future = Planted.draw(_TEST, seed=4)
        # So large that a running sum which took them in could not give the earlier results back.
        future = replace(future, events=future.events.with_columns(pl.col("value") * 1e12))
        scores = self._score(self.model, self.test.with_future(future))[:_TEST]
        if gap := _gap(self.scores, scores, _ROUNDING):
            raise Failed(
                f"A score moved by {gap:.2g} when its patient also had a later example. "
                "Use only the rows of an example's own range."
            )

    def empty_histories(self) -> None:
        """Patients without a visit, event or note: among others, alone, and in training."""
        mixed = self.test.without_history(_EVERY_FIFTH)
        self._score(self.model, mixed)
        self._score(self.model, mixed.only([0, 5]))
        self._score(self._fit(self.learning.without_history(_EVERY_FIFTH), self.first_kind), mixed)

    def unseen_codes(self) -> None:
        system = pl.when(_EVERY_FIFTH).then(pl.lit("local")).otherwise("system")
        strange = replace(
            self.test,
            events=self.test.events.with_columns(system=system, code="ZZ" + pl.col("code")),
            notes=self.test.notes.with_columns(pl.col("text").str.replace_all(r"\w+", "zz${0}")),
        )
        self._score(self.model, strange)

    def missing_values(self) -> None:
        """Some sources have no sex, birth date, dates or values. A whole record shows such rows."""

        def blanked(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
            return table.with_columns(pl.when(~_EVERY_FIFTH).then(pl.col(*columns)))

        patchy = Planted(
            blanked(self.test.examples, "sex", "birth_date", "cutoff"),
            blanked(self.test.visits, "start_time", "end_time"),
            blanked(self.test.events, "time", "known_at", "value", "unit"),
            blanked(self.test.notes, "time", "known_at", "category"),
        )
        checked_scores(self.model, self._examples(self.model, patchy, whole_record=True))

    def report(self, model: Model | None = None) -> None:
        model = model or self.model
        train, test = self._examples(model, self.learning), self._examples(model, self.test)
        sections = model.sections(train.take(np.arange(_TRAINING)), test)
        if not (isinstance(sections, list) and all(isinstance(one, Section) for one in sections)):
            raise Failed("`sections` must return a list of `ehrkit.Section`.")
        for kind, (known, total) in model.coverage(test.unlabelled()).items():
            if not 0 <= known <= total:
                raise Failed(f"`coverage` says that {known} of {total} {kind} are known.")
        if not set(model.inputs() or ()) <= set(INPUTS):
            raise Failed(f"`inputs` must list some of {', '.join(INPUTS)}, or return None.")
        if not isinstance(model.method(), Method):
            raise Failed("`method` must return an `ehrkit.learners.Method`.")

    def other_targets(self, kind: TargetKind) -> None:
        if kind not in self.plugin.handles:
            raise Skipped("It is not in `handles`.")
        try:
            model = self._fit(self.learning, kind)
        except UnsuitedNetwork as reason:
            raise Skipped(str(reason)) from None
        scores = self._score(model, self.test)
        self._require_signal(model, scores)
        self._require_same_after_loading(model, scores)
        self.report(model)

    def _require_signal(self, model: Model, scores: np.ndarray) -> None:
        targets, labels = model.targets, self._examples(model, self.test).labels
        names, outcomes = targets.column_names, targets.outcomes(labels)
        if targets.kind == "regression" and np.abs(scores - labels).mean() > labels.std():
            raise Failed("Its scores must be in the label's own unit, but are far from the labels.")
        if targets.kind not in CLASS_KINDS:
            # The first half of the survival scores are the event's.
            scores = scores[:, : max(targets.width // 2, 1)].mean(axis=1, keepdims=True)
            names = [f"gout, which drives the {targets.kind} target,"]
            outcomes = self.test.examples.select("gout").to_numpy()
        for name, column, outcome in zip(names, scores.T, outcomes.T, strict=True):
            if (auroc := _auroc(column, outcome == 1)) < _LEAST_AUROC:
                raise Failed(
                    f"Its AUROC for {name} is {auroc:.2f}, under {_LEAST_AUROC}, "
                    "though codes, drugs and notes all give it away."
                )

    def _require_same_after_loading(self, model: Model, scores: np.ndarray) -> None:
        saved = self.trial.new_folder()
        model.save(saved)
        loaded = self.plugin(**self.recorded_options)
        loaded.targets = model.targets
        loaded.load(saved.rename(saved.with_name(f"{saved.name}-moved")))
        if gap := _gap(scores, self._score(loaded, self.test), _ROUNDING):
            raise Failed(
                f"After `save` and `load`, a score differs by {gap:.2g}. "
                "Save all that `predict` uses."
            )

    def _fit(self, patients: Planted, kind: TargetKind) -> Model:
        model = self.plugin(**self.options)
        model.targets = TARGETS[kind]
        examples = self._examples(model, patients)
        if len(model.targets) > 1:
            examples.labels[::7, 0] = examples.labels[3::7, 1] = model.targets.items[0].missing
        is_training = examples.ids < _TRAINING
        context = FitContext(0, scratch=self.trial.new_folder(), shared=self.trial.new_folder())
        model.fit(examples.take(is_training), examples.take(~is_training), context)
        # A finished run has neither folder, so a saved model must not lean on them.
        shutil.rmtree(context.scratch)
        shutil.rmtree(context.shared)
        return model

    def _examples(self, model: Model, patients: Planted, whole_record: bool = False) -> Examples:
        return patients.as_examples(self.trial.new_folder(), model.targets, whole_record)

    def _score(self, model: Model, patients: Planted) -> np.ndarray:
        return checked_scores(model, self._examples(model, patients))


def _gap(expected: np.ndarray, found: np.ndarray, tolerance: float) -> float:
    """The largest difference, or zero if all are within the tolerance."""
    close = np.allclose(found, expected, rtol=tolerance, atol=tolerance)
    return 0.0 if close else float(np.abs(found - expected).max())


def _auroc(scores: np.ndarray, positive: np.ndarray) -> float:
    return float(np.sign(scores[positive, None] - scores[~positive]).mean() + 1) / 2
