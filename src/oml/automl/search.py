"""One search: from the user's frame, through the steps that a class asks for, to fitted models."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oml.algo.predictor import Predictor
from oml.algo.rf import rf
from oml.algo.text_settings import text_options
from oml.automl.algorithms import Algorithm, algorithms_for
from oml.automl.clock import Clock
from oml.automl.racing import Race, check_cv, plan_stages
from oml.automl.summary import Summary, trials_table
from oml.automl.trials import Trial, ranked
from oml.automl.tuning import Tuner, own_space, tune
from oml.core.frame import DataFrame
from oml.core.warning import warn
from oml.evaluation.score_metrics import score_metric
from oml.fitted.model import Function
from oml.progress import Progress
from oml.training.matching import as_frame
from oml.training.resampling import Split, fetch

USUAL_TRIALS = 40
# One of so many parts of the rows is kept from the search, to judge its winner.
_PARTS = 5
_FEWEST_CASES = 10
# The share of the time after which only the leading algorithm goes on racing.
_RANKING_SHARE = 0.6


class Task(NamedTuple):
    """The arguments that every search takes."""

    x: DataFrame
    y: Any
    case_id: str | None
    cv: Any
    time_budget: float | None
    ctx_settings: Mapping[str, str] | None


@dataclass
class Search:
    task: Task
    metric: str
    race: Race
    held_out: Split | None

    def rank_algorithms(self, k: int, share: float = 1.0) -> list[Trial]:
        """The best trial of each of the `k` best algorithms. Each stage drops the worse half."""

        def promote(trials: Sequence[Trial], stage: int) -> list[Trial]:
            names = list(dict.fromkeys(trial.algorithm.name for trial in trials))
            kept = names[: max(k, math.ceil(len(names) / 2))]
            return [t for t in trials if t.algorithm.name in kept or t.algorithm.is_late_starter]

        race = self.race
        race.progress.stage("Racing the algorithms")
        algorithms = algorithms_for(race.function, len(race.fetched.examples.classes))
        race.run([t for one in algorithms for t in _starts(one)], promote, share=share)
        return self.leaders(race.trials)[:k]

    def finalists(self, k: int) -> list[Trial]:
        """As `rank_algorithms`, with time left for more."""
        return self.rank_algorithms(k, _RANKING_SHARE)

    def start(self, algorithm: Algorithm) -> Trial:
        """The best of one algorithm's starting points."""
        self.race.progress.stage(f"Trying {algorithm.name}")
        self.race.run(_starts(algorithm), lambda trials, _: trials)
        return self.leaders(self.race.trials)[0]

    def tune(self, starts: Sequence[Trial], n_trials: int | None = None) -> list[Trial]:
        """The best trial of each start's algorithm, best first. They share `n_trials` new ones."""
        if not self.race.has_time():
            return list(starts)
        tuners = [self._tuner(start, n_trials) for start in starts]
        tune(self.race, tuners, n_trials or USUAL_TRIALS)
        return self.leaders([trial for tuner in tuners for trial in tuner.trials])

    def _tuner(self, start: Trial, n_trials: int | None) -> Tuner:
        algorithm, trials = start.algorithm, self.race.trials
        alike = [t for t in trials if t.algorithm is algorithm and t.features == start.features]
        most = algorithm.most_trials if n_trials is None else len(alike) + n_trials
        return Tuner(start, own_space(self.race, start, self.metric), alike, most)

    def leaders(self, trials: Sequence[Trial]) -> list[Trial]:
        if not ranked(trials):
            raise _nothing_fitted(trials)
        return self.race.best_of_each(trials)

    def fit(
        self, best: Sequence[Trial], features: Sequence[str] | None = None
    ) -> list[tuple[Trial, Predictor]]:
        """The first `n_final` that can be fitted, on all rows if time allows. Others stand in.

        `features` are the predictors of those trials that leave some out.
        """
        race, n_wanted = self.race, min(self.race.n_final, len(best))
        fitted: list[tuple[Trial, Predictor]] = []
        others = [t for t in race.best_of_each(race.trials) if t.features is None]
        chosen = {trial.algorithm for trial in best}
        for trial in (*best, *(t for t in others if t.algorithm not in chosen)):
            own = features if trial.features else None
            try:
                self._judge(trial, own)
                n_rows = race.affordable_rows(trial, n_wanted - len(fitted))
                fitted.append((trial, self._fit(trial, own, n_rows)))
            except (ValueError, MemoryError) as error:
                trial.failure = f"On all rows: {error}"
            if len(fitted) == n_wanted:
                break
        if not fitted:
            raise _nothing_fitted(race.trials)
        n_fitted, n_all = fitted[0][1]._fitted.n_rows, race.fetched.examples.n_rows
        if n_fitted < n_all:
            warn(
                f"To keep to the time budget, the model was fitted on a sample of {n_fitted:,} of "
                f"the {n_all:,} rows. Raise the budget to use more."
            )
        return fitted

    def _judge(self, trial: Trial, features: Sequence[str] | None) -> None:
        """On the held-out rows. This fit is the largest so far, and so the best guide to time."""
        if self.held_out is not None:
            with Progress("Judging the winner") as progress:
                outcome = self.race.judge(trial, features, self.held_out, progress)
            trial.held_out_score, trial.seconds_a_row = outcome.score, outcome.seconds_a_row

    def _fit(self, trial: Trial, features: Sequence[str] | None, n_rows: int | None) -> Predictor:
        x, y, case_id, *_, marks = self.task
        if features is not None:
            unused = self.race.fetched.columns.keys() - set(features)
            x = x[[name for name in x.columns if name not in unused]]
            marks = marks and {name: mark for name, mark in marks.items() if name not in unused}
        sample = {"ODMS_SAMPLING": "ODMS_SAMPLING_ENABLE", "ODMS_SAMPLE_SIZE": n_rows}
        settings = trial.settings if n_rows is None else {**trial.settings, **sample}
        model = trial.algorithm.model(self.race.function, settings)
        return model.fit(x, y, case_id=case_id, ctx_settings=marks)

    def conclude(self, winner: Trial) -> Summary:
        """Warn of what went wrong, and sum up."""
        race, split = self.race, self.held_out
        # A final fit has given the warnings about the rows.
        about_rows = () if race.n_final else race.fetched.examples.warnings
        for sentence in (*about_rows, *_failures(race.trials)):
            warn(sentence)
        n_held_out = 0 if split is None else len(split.judging)
        return Summary(
            *(self.metric, winner.algorithm.name, winner.held_out_score, n_held_out),
            len(race.fetched.keys) - n_held_out,
            trials_table(race),
            race.clock.elapsed,
            race.is_cut_short,
        )


@contextmanager
def searching(
    task: Task,
    function: Function,
    metric_name: str,
    parallel: int | None,
    n_final: int = 0,
    holds_out: bool = False,
    positive: Any = None,
) -> Iterator[Search]:
    """Trials may be raced inside. `n_final` is as for `Race`."""
    clock, task = Clock(task.time_budget), task._replace(x=as_frame(task.x))
    check_cv(task.cv)
    with Progress("Reading rows") as progress:
        # Every model finds its rows and predictors alike.
        reader = rf(str(function))
        settings = reader._resolve({})
        examples = reader._examples(task.x, task.y, task.case_id, (), settings)
        classes, counts = examples.classes, examples.class_counts
        metric = score_metric(metric_name, function, classes, counts, positive)
        fetched = fetch(examples, text_options(task.ctx_settings, examples.predictors, settings))
        if (n_cases := len(np.unique(fetched.cases))) < _FEWEST_CASES:
            raise ValueError(f"A search needs {_FEWEST_CASES} cases or more; there are {n_cases}.")
        rows, held_out = np.arange(len(fetched.keys)), None
        if holds_out:
            unseen = fetched.dealt(rows, _PARTS)[-1]
            rows = np.setdiff1d(rows, unseen)
            held_out = Split(fetched, rows, unseen)
        # A metric that refuses the target does so now.
        metric(fetched.labels, np.ones((len(classes) or 1, len(fetched.labels))))
        race = Race(fetched, plan_stages(fetched, rows, task.cv, metric), metric, clock, n_final)
        with race.running(parallel or task.x._engine.n_threads, progress):
            yield Search(task, metric_name, race, held_out)


def _starts(algorithm: Algorithm) -> list[Trial]:
    return [Trial(algorithm, {**algorithm.fixed, **start}) for start in algorithm.starts]


def _failures(trials: Sequence[Trial]) -> list[str]:
    failed = (trial for trial in trials if trial.failure is not None)
    return list(dict.fromkeys(f"A trial of {t.algorithm.name} failed: {t.failure}" for t in failed))


def _nothing_fitted(trials: Sequence[Trial]) -> ValueError:
    return ValueError(" ".join(["No candidate could be fitted.", *_failures(trials)]))
