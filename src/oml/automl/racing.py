"""Races trials: on a small sample first, and on more rows and folds while they keep up."""

import math
import numbers
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from oml.automl.clock import Clock, OutOfTime, Watch
from oml.automl.trials import Trial, ranked
from oml.evaluation.score_metrics import ScoreMetric
from oml.fitted.model import Function
from oml.progress import Progress
from oml.training.resampling import Fetched, Split
from oml.training.threads import block_pool

_FOLDS, _FEWEST_FOLDS = 5, 2
# Folds are used until they hold so many rows: all folds of a small table, and two of a large one.
_JUDGING_ROWS, _FIRST_JUDGING_ROWS = 4000, 1000
_GROWTH, _SMALLEST_SAMPLE = 4, 1000
# What the final fit gains from each further thread.
_THREAD_GAIN = 0.3
# No rows are given up to save less than this share of the budget.
_GRACE = 0.1

# Of those that have just run a stage, best first, and that stage: the ones that go on.
Promote = Callable[[Sequence[Trial], int], Sequence[Trial]]


class Stage(NamedTuple):
    n_rows: int
    # The splits that it adds, by fold.
    splits: dict[int, Split]
    # The folds whose mean is its score.
    folds: range


class _Outcome(NamedTuple):
    score: float
    seconds_a_row: float
    importance: dict[str, float]


def check_cv(cv: Any) -> None:
    is_auto = cv is None or (isinstance(cv, str) and cv == "auto")
    if not is_auto and not (isinstance(cv, numbers.Integral) and int(cv) >= 2):
        raise ValueError(f"cv must be 'auto' or a number of folds, 2 or more; got {cv!r}.")


def plan_stages(fetched: Fetched, rows: np.ndarray, cv: Any, metric: ScoreMetric) -> list[Stage]:
    is_auto = cv in (None, "auto")
    parts = fetched.dealt(rows, _FOLDS if is_auto else int(cv))
    splits = [Split(fetched, np.setdiff1d(rows, part), part) for part in parts]
    splits = [split for split in splits if _is_usable(fetched, split, metric)]
    if not splits:
        raise ValueError(
            f"No fold of the {len(rows):,} searched rows can be both trained on and scored: the "
            "target varies too little. It needs more rows of its rarer values."
        )
    if is_auto:
        splits = splits[: max(_FEWEST_FOLDS, math.ceil(_JUDGING_ROWS / len(parts[0])))]
    n_first = min(math.ceil(_FIRST_JUDGING_ROWS / len(parts[0])), math.ceil(len(splits) / 3))
    first, n_rows = dict(enumerate(splits[:n_first])), len(splits[0].training)
    stages = [Stage(n_rows, first, range(n_first))]
    if len(splits) > n_first:
        others = dict(enumerate(splits[n_first:], n_first))
        stages.append(Stage(n_rows, others, range(len(splits))))
    while (n_rows := n_rows // _GROWTH) >= _SMALLEST_SAMPLE:
        smaller = {
            fold: Split(fetched, fetched.leading(split.training, n_rows), split.judging)
            for fold, split in first.items()
        }
        stages.insert(0, Stage(n_rows, smaller, range(n_first)))
    return stages


def _is_usable(fetched: Fetched, split: Split, metric: ScoreMetric) -> bool:
    guesses = np.ones((len(fetched.examples.classes) or 1, len(split.labels)))
    return np.ptp(fetched.labels[split.training]) > 0 and math.isfinite(
        metric(split.labels, guesses)
    )


class Race:
    """Each fit has one thread, and results are read in a fixed order, so threads change nothing."""

    def __init__(
        self, fetched: Fetched, stages: list[Stage], metric: ScoreMetric, clock: Clock, n_final: int
    ) -> None:
        """`n_final` models are to be fitted on all rows afterwards, within the budget."""
        self.fetched, self.stages, self.clock = fetched, stages, clock
        self.trials: list[Trial] = []
        self.is_cut_short = False
        self._metric, self.n_final = metric, n_final
        # A final fit's queries take about as long as those that fetched the rows.
        self._query_seconds = clock.elapsed
        clock.reserve = n_final * self._query_seconds
        self._has_a_score = self._is_closed = False

    @property
    def function(self) -> Function:
        return self.fetched.examples.function

    @property
    def folds(self) -> list[Split]:
        splits = {fold: split for stage in self.stages for fold, split in stage.splits.items()}
        return [splits[fold] for fold in sorted(splits)]

    @contextmanager
    def running(self, n_threads: int, progress: Progress) -> Iterator[None]:
        n_threads = min(n_threads, self.fetched.most_fits_at_once)
        with block_pool(1), ThreadPoolExecutor(n_threads) as pool:
            self._map, self.progress = pool.map, progress
            try:
                yield
            finally:
                # After an interrupt, the fits that are under way stop at their next step.
                self._is_closed = True

    def has_time(self, share: float = 1.0) -> bool:
        """Ask before starting more work: a no marks the search as cut short."""
        is_past = self.clock.is_past(share)
        self.is_cut_short |= is_past
        return not is_past

    def run(
        self, trials: Sequence[Trial], promote: Promote, first: int = 0, share: float = 1.0
    ) -> None:
        """From the stage `first` on. All but the leader stop when `share` of the time is gone."""
        self.trials += trials
        for stage in range(first, len(self.stages)):
            if not trials:
                return
            trials = ranked(self._run_stage(trials, stage, share))
            self.clock.reserve = self._seconds_afterwards()
            trials = promote(trials, stage)

    def _run_stage(self, trials: Sequence[Trial], stage: int, share: float) -> list[Trial]:
        splits, leader = self.stages[stage].splits, trials[0]
        finished: dict[Trial, int] = dict.fromkeys(trials, 0)

        def attempt(task: tuple[Trial, int]) -> _Outcome | Exception:
            trial, fold = task
            own_share = 1.0 if trial is leader else share

            def is_over() -> bool:
                # A search needs a score, however short its time, and one tree's alone may mislead.
                is_owed = not self._has_a_score or (trial.algorithm.is_quick and not trial.scores)
                is_late = not is_owed and self.clock.is_past(own_share)
                return is_late or self._is_closed or trial.failure is not None

            features = trial.features[fold] if trial.features else None
            try:
                return self.judge(trial, features, splits[fold], Watch(is_over))
            except OutOfTime as stop:
                return stop
            except Exception as error:
                trial.failure = trial.failure or str(error) or type(error).__name__
                return error

        tasks = [(trial, fold) for trial in trials for fold in splits]
        tasks.sort(key=lambda task: not task[0].algorithm.is_quick)
        outcomes = {}
        for task, outcome in zip(tasks, self._map(attempt, tasks), strict=True):
            if isinstance(outcome, _Outcome):
                outcomes[task] = outcome
                finished[task[0]] += 1
                self._has_a_score |= finished[task[0]] == len(splits)
        done = [trial for trial in trials if finished[trial] == len(splits)]
        # A quick trial must not pass a better one only because the time ran out.
        if leader.scores and leader.failure is None and leader not in done:
            done = []
        for trial in trials:
            if trial in done:
                self._record(trial, stage, {fold: outcomes[trial, fold] for fold in splits})
            elif trial.failure is None:
                trial.is_cut_short = self.is_cut_short = True
        return done

    def _record(self, trial: Trial, stage: int, outcomes: dict[int, _Outcome]) -> None:
        for fold, outcome in outcomes.items():
            trial.fold_scores[fold], trial.importance[fold] = outcome.score, outcome.importance
        scores = [trial.fold_scores[fold] for fold in self.stages[stage].folds]
        trial.scores[stage] = float(np.mean(scores))
        # The least, since a first fit also loads code.
        rates = [outcome.seconds_a_row for outcome in outcomes.values()]
        trial.seconds_a_row = min(*rates, trial.seconds_a_row or math.inf)

    def judge(
        self, trial: Trial, features: Collection[str] | None, split: Split, progress: Progress
    ) -> _Outcome:
        """Train on one part of the split, and score the other."""
        progress.advance()
        model = trial.algorithm.model(self.function, trial.settings)
        settings = model._resolve(model.settings)
        model._check(settings)
        names, max_codes = features or self.fetched.columns, model._max_codes(settings)
        data = split.training_set(names, max_codes, progress)
        if settings["CLAS_WEIGHTS_BALANCED"] == "ON":
            data = data.balanced()
        start = time.monotonic()
        estimator = model._train(data, settings).estimator
        seconds = time.monotonic() - start
        outputs = split.outputs(estimator, names, max_codes)
        if not np.isfinite(outputs).all():
            raise ValueError("Its predictions are not finite.")
        importance = dict.fromkeys(names, 0.0)
        for attribute, weight in zip(data.attributes, estimator.importance.tolist(), strict=True):
            importance[attribute.name] += weight
        return _Outcome(self._metric(split.labels, outputs), seconds / data.n_rows, importance)

    def best_of_each(self, trials: Sequence[Trial]) -> list[Trial]:
        """Each algorithm's best trial, best first. Those too slow for the budget come last."""
        order = ranked(trials)
        if not order:
            return []
        # The final fit may take a sample, but of no fewer rows than were searched.
        least = {trial: self._fit_seconds(trial, len(self.fetched.keys)) for trial in order}
        quickest = min(least[trial] for trial in order if trial.stage == order[0].stage)
        limit = max(self.clock.budget / 2, 3 * quickest) if self.n_final else math.inf
        in_time = sorted(order, key=lambda trial: least[trial] > limit)
        self.is_cut_short |= in_time != order
        best: dict[str, Trial] = {}
        for trial in in_time:
            best.setdefault(trial.algorithm.name, trial)
        return list(best.values())

    def affordable_rows(self, trial: Trial, n_fits: int) -> int | None:
        """The rows that the next of `n_fits` final fits has time for; None if that is all."""
        n_all, n_searched = self.fetched.examples.n_rows, len(self.fetched.keys)
        seconds = self.clock.left / n_fits - self._query_seconds
        needed = self._fit_seconds(trial, n_all)
        if needed <= max(seconds, 0) + _GRACE * self.clock.budget or n_searched >= n_all:
            return None
        self.is_cut_short = True
        return max(n_searched, int(n_all * seconds / needed) if seconds > 0 else 0)

    def _fit_seconds(self, trial: Trial, n_rows: int) -> float:
        speed = 1 + _THREAD_GAIN * (self.fetched.examples.engine.n_threads - 1)
        return trial.seconds_a_row * n_rows / speed

    def _seconds_afterwards(self) -> float:
        """For the final fits, and for judging the winner on the rows that were held out."""
        final, n_rows = self.best_of_each(self.trials)[: self.n_final], self.fetched.examples.n_rows
        fits = sum(self._fit_seconds(trial, n_rows) + self._query_seconds for trial in final)
        return fits + sum(trial.seconds_a_row * len(self.fetched.keys) for trial in final[:1])
