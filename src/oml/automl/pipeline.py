"""All the steps of a search, behind `fit` and `predict`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from oml.algo.predictor import Predictor
from oml.automl.features import reduce_features
from oml.automl.search import Task
from oml.automl.selection import Searcher, checked_limit
from oml.core.frame import DataFrame
from oml.evaluation import Report
from oml.fitted.classifier import Classifier
from oml.fitted.model import Model

# The share of the time after which no more sets of predictors are tried.
_REDUCING_SHARE = 0.75


class Pipeline(Searcher):
    """Chooses an algorithm, then its predictors, then its settings.

    >>> oml.automl.Pipeline().fit(train, "BUY", case_id="ID", time_budget=30).predict(test)
    """

    _model: Predictor | None = None

    def fit(
        self,
        X: DataFrame,
        y: Any,
        case_id: str | None = None,
        cv: int | str = "auto",
        *,
        max_trials: int | None = None,
        time_budget: float | None = None,
        ctx_settings: Mapping[str, str] | None = None,
    ) -> Self:
        max_trials = checked_limit(max_trials, "max_trials")
        with self._searching(Task(X, y, case_id, cv, time_budget, ctx_settings), True) as search:
            [whole] = search.finalists(1)
            reduced, features = reduce_features(search.race, whole, _REDUCING_SHARE)
            [best] = search.tune([reduced], max_trials)
        [(best, self._model)] = search.fit([best], features)
        self.summary = search.conclude(best)
        return self

    @property
    def best_model(self) -> Predictor:
        """An ordinary model: evaluate, explain or save it."""
        if self._model is None:
            raise ValueError("The pipeline is not fitted yet. Call fit first.")
        return self._model

    @property
    def features(self) -> list[str]:
        """The predictors that were kept."""
        return list(dict.fromkeys(a.name for a in self._fitted.attributes))

    # With these, it serves wherever a fitted model does, as in `oml.compare`.
    @property
    def _fitted(self) -> Model:
        return self.best_model._fitted

    @property
    def _classifier(self) -> Classifier:
        return self.best_model._classifier

    def evaluate(self, X: DataFrame, y: Any, **options: Any) -> Report:
        """As a model's `evaluate`."""
        return self.best_model.evaluate(X, y, **options)

    def predict(self, X: DataFrame, *arguments: Any, **options: Any) -> DataFrame:
        """As a model's `predict`."""
        return self.best_model.predict(X, *arguments, **options)

    def predict_proba(self, X: DataFrame, *arguments: Any, **options: Any) -> DataFrame:
        """As a model's `predict_proba`."""
        return self.best_model.predict_proba(X, *arguments, **options)

    def score(self, X: DataFrame, y: Any) -> np.float64:
        """As a model's `score`: the accuracy or R squared, whatever the score metric."""
        return self.best_model.score(X, y)
