"""`--tune`: a search of each model's options, by Optuna's tree-structured Parzen estimator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.base.progress import progress
from ehrkit.core.base.resources import torchrun_place
from ehrkit.core.experiments.fitting import Fit
from ehrkit.core.experiments.model_options import configured
from ehrkit.core.experiments.splits import Split
from ehrkit.core.experiments.trials import Trial, TrialResult
from ehrkit.core.experiments.workers import workers
from ehrkit.core.models.model import Model
from ehrkit.core.models.search_space import Range, SearchSpace
from ehrkit.core.runs.provenance import flat_options

MOST_TRIALS = 10_000
_SMALLEST_ROUND, _ROUNDS = 4, 10


def open_space(model: Model) -> SearchSpace:
    """The model's search space, without the options that the user has set."""
    fixed = flat_options(model.options, changed_only=True)
    space = {name: values for name, values in model.search_space.items() if name not in fixed}
    if not any(isinstance(values, Range) or len(values) > 1 for values in space.values()):
        why = "you have set every option that it searches" if model.search_space else "it has none"
        raise EhrkitError(
            f"--tune needs a search space for the model {model.name}, and {why}. "
            "Run it without --tune."
        )
    return space


def check_tuning(models: Sequence[Model], trials: int) -> None:
    if not 2 <= trials <= MOST_TRIALS:
        raise EhrkitError(f"--tune takes from 2 to {MOST_TRIALS:,} trials; 30 is a fair start.")
    if torchrun_place()[1] > 1:
        raise EhrkitError("--tune spreads its trials with --jobs or --scheduler, not torchrun.")
    for model in models:
        open_space(model)


class Search:
    """The trials of one model on one split. The first is of the model as it was given.

    The same seed and results give the same proposals, so a search resumes by being run again.
    """

    def __init__(self, model: Model, fit: Fit, folds: Sequence[Split], trials: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.model, self.fit, self.folds = model, fit, folds
        self.results: list[TrialResult] = []
        self._space = open_space(model)
        self._asked: list[Any] = []
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=min(max(trials // 4, _SMALLEST_ROUND), 20), seed=fit.context.seed
        )
        self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def propose(self, count: int) -> list[Trial]:
        self._asked = [None] * (not self.results)
        self._asked += [self._study.ask() for _ in range(count - len(self._asked))]
        return [
            self._trial(number, self._settings(asked) if asked else {})
            for number, asked in enumerate(self._asked, len(self.results))
        ]

    def learn(self, results: Sequence[TrialResult]) -> None:
        from optuna.trial import TrialState

        for asked, result in zip(self._asked, results, strict=True):
            if asked and result.state == "finished":
                self._study.tell(asked, result.scores[-1])
            elif asked:
                # Optuna learns to avoid what was pruned, and learns nothing from a failure.
                self._study.tell(asked, state=TrialState.PRUNED)
        self.results += results

    @property
    def best(self) -> TrialResult:
        finished = [result for result in self.results if result.state == "finished"]
        if not finished:
            raise EhrkitError(
                f"Every trial of {self.model.name} failed. The first: {self.results[0].error}"
            )
        return max(finished, key=lambda result: result.scores[-1])

    def best_fit(self) -> Fit:
        return self._fit_with(self.best.settings)

    def _fit_with(self, settings: dict[str, Any]) -> Fit:
        fixed = flat_options(self.model.options, changed_only=True)
        options = configured(type(self.model), fixed=settings | fixed).options
        return replace(self.fit, options=options.model_dump(exclude_unset=True))

    def _settings(self, asked: Any) -> dict[str, Any]:
        settings = {}
        for name, values in self._space.items():
            if not isinstance(values, Range):
                settings[name] = values[asked.suggest_categorical(name, range(len(values)))]
            elif isinstance(values.low, int) and isinstance(values.high, int):
                settings[name] = asked.suggest_int(name, values.low, values.high, log=values.log)
            else:
                value = asked.suggest_float(name, values.low, values.high, log=values.log)
                # Short enough to be copied into `-o`.
                settings[name] = min(max(float(f"{value:.3g}"), values.low), values.high)
        return settings

    def _trial(self, number: int, settings: dict[str, Any]) -> Trial:
        context = self.fit.context
        folder = context.scratch.with_name(f"trial-{number}-{digest(settings)}")
        fit = self._fit_with(settings)
        fits = [
            replace(
                fit,
                split=fold,
                context=replace(
                    context,
                    scratch=folder / str(n),
                    shared=context.shared.with_name(f"{context.shared.name}-inner-{n}"),
                    remarks=[],
                ),
            )
            for n, fold in enumerate(self.folds)
        ]
        return Trial(settings, fits, list(self.results), folder / "finished")


def run_searches(searches: Sequence[Search], trials: int, shared: Path) -> None:
    """In rounds whose size does not depend on the workers, so that neither does the result."""
    size = max(_SMALLEST_ROUND, trials // _ROUNDS)
    with progress("Tuning", total=trials * len(searches)) as advance, workers(shared) as run:
        for done in range(0, trials, size):
            count = min(size, trials - done)
            work = [trial for search in searches for trial in search.propose(count)]
            results = run(work, advance)
            for n, search in enumerate(searches):
                search.learn(results[n * count : (n + 1) * count])
