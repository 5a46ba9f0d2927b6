"""OML4Py's four classes, each for one step from a table to a model."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from oml.algo.predictor import Predictor
from oml.algo.shared_settings import ROW_WEIGHT, SHARED_SETTINGS
from oml.automl.algorithms import Algorithm, algorithm_named
from oml.automl.features import reduce_features
from oml.automl.search import Search, Task, searching
from oml.automl.spaces import Space, read_space
from oml.automl.summary import Summary, fair_scores
from oml.automl.trials import Trial
from oml.automl.tuning import Tuner, tune
from oml.core.frame import DataFrame
from oml.core.warning import warn
from oml.evaluation.frames import whole_number
from oml.evaluation.score_metrics import metric_name
from oml.fitted.model import Function
from oml.training.matching import as_frame

FINALISTS = 3
_TRIALS_IN_A_SPACE = 20
_FUNCTIONS = (Function.CLASSIFICATION, Function.REGRESSION)
# The other shared settings choose or encode the rows, which all trials share.
_TUNABLE = ("CLAS_WEIGHTS_BALANCED", "ODMS_RANDOM_SEED", "PREP_")
_UNTUNABLE = {s.name for s in (*SHARED_SETTINGS, ROW_WEIGHT) if not s.name.startswith(_TUNABLE)}


class Searcher:
    """`score_metric` is accuracy or R squared by default. `parallel` caps the fits at once.

    Every search takes `case_id`, which makes it repeatable; `cv`, a number of folds; a
    `time_budget` in seconds; and `ctx_settings` for free text. Afterwards, see `summary`.
    """

    def __init__(
        self,
        mining_function: str = "classification",
        score_metric: str | None = None,
        parallel: int | None = None,
    ) -> None:
        if str(mining_function).lower() not in _FUNCTIONS:
            raise ValueError(
                f"A search does 'classification' or 'regression'; got {mining_function!r}."
            )
        self.mining_function = Function(mining_function.lower())
        self.score_metric = metric_name(score_metric, self.mining_function)
        self.parallel = checked_limit(parallel, "parallel")
        # What the last search tried and found.
        self.summary: Summary | None = None

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(mining_function={self.mining_function.value!r}, "
            f"score_metric={self.score_metric!r}, parallel={self.parallel})"
        )

    def _searching(self, task: Task, gives_model: bool) -> AbstractContextManager[Search]:
        parallel, limit = self.parallel, as_frame(task.x)._engine.n_threads
        if parallel is not None and parallel > limit:
            warn(f"parallel={parallel} is more than the {limit} threads at hand; using {limit}.")
            parallel = limit
        function, metric = self.mining_function, self.score_metric
        return searching(task, function, metric, parallel, int(gives_model), gives_model)


class AlgorithmSelection(Searcher):
    """Ranks the algorithms.

    >>> oml.automl.AlgorithmSelection(score_metric="roc_auc").select(train, "BUY", case_id="ID")
    """

    def select(
        self,
        X: DataFrame,
        y: Any,
        case_id: str | None = None,
        k: int = FINALISTS,
        cv: int | str = "auto",
        *,
        time_budget: float | None = None,
        ctx_settings: Mapping[str, str] | None = None,
    ) -> list[tuple[str, float]]:
        """The names and scores of the `k` best, best first."""
        k = whole_number("k", k, 1)
        with self._searching(Task(X, y, case_id, cv, time_budget, ctx_settings), False) as search:
            best = search.rank_algorithms(k)
        self.summary = search.conclude(best[0])
        scores = fair_scores(search.race.trials)
        return [(t.algorithm.name, score) for t, score in scores.items() if t in best]


class FeatureSelection(Searcher):
    """Finds the predictors that an algorithm needs.

    >>> train[:, oml.automl.FeatureSelection().reduce("rf", train, "BUY", case_id="ID")]
    """

    def reduce(
        self,
        algo_name: str,
        X: DataFrame,
        y: Any,
        case_id: str | None = None,
        cv: int | str = "auto",
        *,
        time_budget: float | None = None,
        ctx_settings: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Their names, in the order of `X`. The case id and the target are not among them."""
        algorithm = algorithm_named(algo_name, self.mining_function)
        with self._searching(Task(X, y, case_id, cv, time_budget, ctx_settings), False) as search:
            trial, features = reduce_features(search.race, search.start(algorithm))
        self.summary = search.conclude(trial)
        return [name for name in search.task.x.columns if name in features]


class ModelTuning(Searcher):
    """Finds good settings for one algorithm.

    >>> oml.automl.ModelTuning().tune("rf", train, "BUY", case_id="ID")["best_model"]
    """

    def tune(
        self,
        algo_name: str,
        X: DataFrame,
        y: Any,
        case_id: str | None = None,
        param_space: Mapping[str, Mapping[str, Any]] | None = None,
        cv: int | str = "auto",
        *,
        max_trials: int | None = None,
        time_budget: float | None = None,
        ctx_settings: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """`best_model`, and `all_evals`: (score, settings), best first.

        With a `param_space`, only its settings vary, and the others keep their defaults.
        """
        algorithm = algorithm_named(algo_name, self.mining_function)
        max_trials = checked_limit(max_trials, "max_trials")
        space = None if param_space is None else self._checked(read_space(param_space), algorithm)
        with self._searching(Task(X, y, case_id, cv, time_budget, ctx_settings), True) as search:
            if space is None:
                [best] = search.tune([search.start(algorithm)], max_trials)
            else:
                best = _tune_within(search, algorithm, space, max_trials or _TRIALS_IN_A_SPACE)
        [(_, model)] = search.fit([best])
        self.summary = search.conclude(best)
        scores = fair_scores(search.race.trials)
        return {
            "best_model": model,
            # OML4Py's scores are NumPy's, and programs call their methods.
            "all_evals": [(np.float64(score), dict(t.settings)) for t, score in scores.items()],
        }

    def _checked(self, space: Space, algorithm: Algorithm) -> Space:
        for name, own in space.items():
            if name in algorithm.fixed:
                raise ValueError(f"{name} is {algorithm.fixed[name]} in {algorithm.name}.")
            if name in _UNTUNABLE:
                raise ValueError(f"{name} cannot be tuned: all trials share their rows.")
            for value in own.extremes:
                algorithm.model(self.mining_function, {name: value})
        return space


class ModelSelection(Searcher):
    """Ranks the algorithms, tunes the best few, and fits the winner.

    >>> model, name = oml.automl.ModelSelection().select(train, "BUY", case_id="ID")
    """

    def select(
        self,
        X: DataFrame,
        y: Any,
        case_id: str | None = None,
        k: int = FINALISTS,
        cv: int | str = "auto",
        *,
        max_trials: int | None = None,
        time_budget: float | None = None,
        ctx_settings: Mapping[str, str] | None = None,
    ) -> tuple[Predictor, str]:
        """The fitted model and its algorithm's name. `k` algorithms are tuned."""
        k, max_trials = whole_number("k", k, 1), checked_limit(max_trials, "max_trials")
        with self._searching(Task(X, y, case_id, cv, time_budget, ctx_settings), True) as search:
            finalists = search.tune(search.finalists(k), max_trials)
        [(best, model)] = search.fit(finalists)
        self.summary = search.conclude(best)
        return model, best.algorithm.name


def _tune_within(search: Search, algorithm: Algorithm, space: Space, n_trials: int) -> Trial:
    tuner = Tuner(Trial(algorithm, algorithm.fixed), space, [], n_trials)
    tune(search.race, [tuner], n_trials)
    return search.leaders(tuner.trials)[0]


def checked_limit(value: Any, argument: str) -> int | None:
    return None if value is None else whole_number(argument, value, 1)
