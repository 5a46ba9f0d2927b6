"""Naive Bayes as an estimator, in both forms: the kernel and plain SQL."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from oml.fitted.estimator import Estimator
from oml.learn.arrays import stored_array
from oml.learn.counting import Slots
from oml.sql import functions as fn
from oml.sql import maths
from oml.sql.expressions import Expr
from oml.sql.types import Type

# PostgreSQL's arithmetic fails where a result would round to 0.
_LOWEST_POWER = -500.0


class BayesEstimator(Estimator):
    """Each class's log odds against the first are its prior's, plus a term for each value.

    priors : float64 (n_classes,)
    terms : float64 (n_classes, n_slots + 1); the last, for a missing value, is 0
    """

    kind = "bayes"

    def __init__(
        self,
        features: Sequence[int],
        importance: np.ndarray,
        slots: Slots,
        priors: np.ndarray,
        terms: np.ndarray,
    ) -> None:
        self.features, self.importance = list(features), importance
        self.n_features, self.n_outputs = len(importance), len(priors)
        self._slots, self._priors, self._terms = slots, priors, np.ascontiguousarray(terms)

    def score(self, values: np.ndarray) -> np.ndarray:
        odds = self._prior_odds(values.shape[1])
        self._slots.add(values, self._terms[1:], odds[1:])
        return _shares(odds)

    def _revealing(self, values: np.ndarray, order: Iterable[int]) -> Iterator[np.ndarray]:
        odds = self._prior_odds(values.shape[1])
        for place in order:
            self._slots.add(values[place : place + 1], self._terms[1:], odds[1:], place)
            yield _shares(odds)

    def expressions(self, inputs: Sequence[Expr]) -> Sequence[Expr]:
        bins = [self._bin(place, value) for place, value in enumerate(inputs)]
        odds = [fn.constant(0.0)]
        for prior, terms in zip(self._priors[1:].tolist(), self._terms[1:], strict=True):
            own = (terms[self._slots.of_feature(place)].tolist() for place in range(len(bins)))
            found = (fn.coalesce(fn.element(*pair), 0.0) for pair in zip(own, bins, strict=True))
            odds.append(fn.add(prior, *found))
        top = fn.greatest(*odds)
        powers = [maths.exp(fn.greatest(fn.subtract(one, top), _LOWEST_POWER)) for one in odds]
        return [fn.divide(power, fn.add(*powers)) for power in powers]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            **self._slots._asdict(),
            "features": np.array(self.features, np.int64),
            "importance": self.importance,
            "priors": self._priors,
            "terms": self._terms,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        slots = Slots.from_arrays(arrays)
        importance = stored_array(arrays, "importance", np.float64, (None,))
        features = stored_array(arrays, "features", np.int64, (len(slots.edges),))
        priors = stored_array(arrays, "priors", np.float64, (None,))
        terms = stored_array(arrays, "terms", np.float64, (len(priors), slots.starts[-1] + 1))
        if ((features < 0) | (features >= len(importance))).any():
            raise ValueError("The stored predictors are damaged.")
        return cls(features.tolist(), importance, slots, priors, terms)

    def _prior_odds(self, n_rows: int) -> np.ndarray:
        return np.repeat(self._priors[:, None], n_rows, axis=1)

    def _bin(self, place: int, value: Expr) -> Expr:
        if self._slots.categorical[place]:
            return fn.cast(value, Type.INTEGER)
        edges = [*self._slots.edges_of(place).tolist(), np.inf]
        return fn.case([(fn.compare(value, "<=", edge), i) for i, edge in enumerate(edges)])


def _shares(odds: np.ndarray) -> np.ndarray:
    powers = np.exp(np.maximum(odds - odds.max(axis=0), _LOWEST_POWER))
    return powers / powers.sum(axis=0)
