"""What a search tried, and what it found."""

import math
from dataclasses import dataclass

import pandas as pd

from oml.automl.racing import Race
from oml.automl.trials import Trial, comparable_scores, winners_luck


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """`score` is the winner's, on `n_held_out` rows that took no part in the search.

    It is NaN if no rows were held out, or if they leave the metric undefined.
    """

    metric: str
    algorithm: str
    score: float
    n_held_out: int
    n_searched: int
    # A row for each trial, best first.
    trials: pd.DataFrame
    seconds: float
    # Whether the time budget left work undone, so that another run may end otherwise.
    cut_short: bool

    def __repr__(self) -> str:
        n_scored = int(self.trials.score.count())
        lines = [
            f"{self.algorithm} is the best of {n_scored:,} trial{'s' * (n_scored > 1)} on "
            f"{self.n_searched:,} rows, in {self.seconds:.1f} s."
            + " The time budget cut the search short."
            * self.cut_short
        ]
        if not math.isnan(self.score):
            lines.append(
                f"Its {self.metric} is {self.score:.4g} on {self.n_held_out:,} rows that the "
                "search never saw."
            )
        elif self.n_held_out:
            lines.append(
                f"Its {self.metric} is undefined on the {self.n_held_out:,} rows that the search "
                "never saw: their target varies too little. Do not trust this choice."
            )
        return "\n".join(lines)


def fair_scores(trials: list[Trial]) -> dict[Trial, float]:
    """Cross-validated scores, best first, all lowered by the winner's luck."""
    luck = winners_luck(trials)
    return {trial: score - luck for trial, score in comparable_scores(trials).items()}


def trials_table(race: Race) -> pd.DataFrame:
    scores = fair_scores(race.trials)
    rows = [
        {
            "algorithm": trial.algorithm.name,
            "score": scores.get(trial, math.nan),
            "status": _status(race, trial),
            "rows": race.stages[trial.stage].n_rows if trial.scores else 0,
            "folds": len(trial.fold_scores),
            "predictors": len(trial.features[0] if trial.features else race.fetched.columns),
            "settings": dict(trial.settings),
            "error": trial.failure,
        }
        for trial in dict.fromkeys([*scores, *race.trials])
    ]
    return pd.DataFrame(rows)


def _status(race: Race, trial: Trial) -> str:
    if trial.failure is not None:
        return "failed"
    if trial.is_cut_short:
        return "out of time"
    return "finished" if trial.stage == len(race.stages) - 1 else "dropped"
