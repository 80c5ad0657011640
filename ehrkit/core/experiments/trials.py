"""One trial of a search: a model with some settings, cross-validated without the test patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any, Literal

from pydantic import BaseModel

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import build_once, private_folder, remove_folder
from ehrkit.core.evaluation.scores import mean_auroc
from ehrkit.core.experiments.fitting import Fit
from ehrkit.core.experiments.splits import TEST, TRAIN, VALIDATION
from ehrkit.core.models.scoring import checked_scores

_FEWEST_TO_COMPARE = 3
_WARM_UP_CHECKS = 3


class TrialResult(BaseModel):
    settings: dict[str, Any]
    """The options that differ from the model as it was given."""
    state: Literal["finished", "pruned", "failed"] = "finished"
    scores: list[float] = []
    """The mean of the ranking metric, after each fold in turn."""
    losses: list[float] = []
    """A network's lowest validation loss so far, at each check of the first fold."""
    error: str = ""


class _PrunedError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Trial:
    settings: dict[str, Any]
    fits: Sequence[Fit]
    """One for each fold. Its test patients are held-out training or validation patients."""
    earlier: Sequence[TrialResult]
    destination: Path

    def __call__(self) -> TrialResult:
        """Run it, unless an earlier command already has."""
        folder = build_once(self.destination, self._run)
        return TrialResult.model_validate_json((folder / "trial.json").read_bytes())

    def _run(self, folder: Path) -> None:
        result, scores = TrialResult(settings=self.settings), []
        # From a checkpoint, an interrupted trial would skip the checks that it is judged by.
        self._clear()
        try:
            for fit in self.fits:
                if self._is_behind(result, "scores", -1):
                    raise _PrunedError
                if fit is self.fits[0]:
                    watch = partial(self._check, result)
                    fit = replace(fit, context=replace(fit.context, on_validation=watch))
                if (score := _held_out_score(fit)) is not None:
                    scores.append(score)
                    result.scores.append(fmean(scores))
            if not scores:
                raise EhrkitError("The held-out patients of every fold have just one outcome.")
        except _PrunedError:
            result.state = "pruned"
        except EhrkitError as error:
            # Some settings are bound to diverge.
            result.state, result.error = "failed", str(error)
        self._clear()
        (folder / "trial.json").write_text(result.model_dump_json(), encoding="utf-8")

    def _clear(self) -> None:
        for fit in self.fits:
            remove_folder(private_folder(fit.context.scratch))

    def _check(self, result: TrialResult, step: int, loss: float) -> None:
        if math.isfinite(loss):
            result.losses.append(min(loss, *result.losses[-1:], math.inf))
        if len(result.losses) > _WARM_UP_CHECKS and self._is_behind(result, "losses", +1):
            raise _PrunedError

    def _is_behind(self, result: TrialResult, curve: str, worse: int) -> bool:
        """The median stopping rule: is it worse than half of the finished trials were by now?"""
        own = getattr(result, curve)
        others = [getattr(each, curve) for each in self.earlier if each.state == "finished"]
        peers = [each[min(len(own), len(each)) - 1] for each in others if each]
        if not own or len(peers) < _FEWEST_TO_COMPARE:
            return False
        return bool(worse * own[-1] > worse * median(peers))


def _held_out_score(fit: Fit) -> float | None:
    """None if the held-out patients all have the same outcome."""
    model, held_out = fit.fitted_model(fit.part(TRAIN), fit.part(VALIDATION)), fit.part(TEST)
    return mean_auroc(checked_scores(model, held_out), held_out, fit.targets).value
