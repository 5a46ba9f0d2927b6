"""A ranking of predictors, which is stored like a model but scores nothing."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from oml.fitted.estimator import Estimator
from oml.learn.arrays import stored_array


class Ranking(Estimator):
    kind = "ranking"

    def __init__(self, importance: np.ndarray, n_outputs: int) -> None:
        self.importance, self.n_outputs = importance, n_outputs
        self.n_features = len(importance)
        self.features = range(self.n_features)

    def score(self, values: np.ndarray) -> np.ndarray:
        raise TypeError("Attribute importance ranks predictors, and scores no rows.")

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"importance": self.importance, "n_outputs": np.array(self.n_outputs, np.int64)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        importance = stored_array(arrays, "importance", np.float64, (None,))
        return cls(importance, int(stored_array(arrays, "n_outputs", np.int64, ())))
