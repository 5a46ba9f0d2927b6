"""A candidate model with its results, and how candidates are ranked."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oml.automl.algorithms import Algorithm, Settings


@dataclass(eq=False)
class Trial:
    algorithm: Algorithm
    settings: Settings
    # The predictors to use in each fold, as chosen on that fold's training rows. None means all.
    features: Sequence[Collection[str]] | None = None
    # The mean score, by each stage of the race that it has run.
    scores: dict[int, float] = field(default_factory=dict)
    # These two are by fold, for the most rows that it was trained on there.
    fold_scores: dict[int, float] = field(default_factory=dict)
    importance: dict[int, Mapping[str, float]] = field(default_factory=dict)
    seconds_a_row: float = 0.0
    # On the rows that the search never saw. Only a winner gets one.
    held_out_score: float = math.nan
    failure: str | None = None
    is_cut_short: bool = False

    @property
    def stage(self) -> int:
        return max(self.scores, default=-1)

    @property
    def score(self) -> float:
        return self.scores[self.stage]


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """Those with a score, by how far they came and then by score. Ties go to the earlier."""
    scored = (trial for trial in trials if trial.scores and trial.failure is None)
    return sorted(scored, key=lambda trial: (-trial.stage, -trial.score))


def comparable_scores(trials: Sequence[Trial]) -> dict[Trial, float]:
    """Best first. One that was dropped lies as far behind the best as it did where it stopped."""
    order = ranked(trials)
    stages = {trial.stage for trial in order}
    best = {s: max(trial.scores[s] for trial in order if s in trial.scores) for s in stages}
    scores = {trial: order[0].score - (best[trial.stage] - trial.score) for trial in order}
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def winners_luck(trials: Sequence[Trial]) -> float:
    """How much of the best score comes from having been picked as the best.

    In each fold, the trial that leads in the other folds is judged in its place.
    """
    order = ranked(trials)
    finished = [trial for trial in order if trial.stage == order[0].stage]
    folds = sorted(set.intersection(*(set(trial.fold_scores) for trial in finished)))
    scores = np.array([[trial.fold_scores[fold] for fold in folds] for trial in finished])
    picked = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
    fair = scores[picked, range(len(folds))].mean()
    return max(0.0, float(scores[0].mean() - fair)) if len(folds) > 1 else 0.0
