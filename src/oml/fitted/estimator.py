"""What the fitted form of any classification algorithm offers."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import numpy as np

from oml.sql.expressions import Expr, Scorer


class Estimator(Scorer, Protocol):
    """A scorer from the encoded predictors in `features` to the probability of each class."""

    @property
    def n_features(self) -> int: ...

    @property
    def features(self) -> Sequence[int]:
        """The places of the predictors that it uses."""

    @property
    def importance(self) -> np.ndarray:
        """(n_features,)"""

    @property
    def base_rates(self) -> np.ndarray:
        """(n_classes,), each class's probability before any predictor is seen."""

    def contributions(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """What each value adds to the base rate of its row's class, in the shape of `values`."""

    def contribution_expressions(self, inputs: Sequence[Expr], class_index: Expr) -> list[Expr]:
        """`contributions` in SQL, for an engine that runs no kernels."""

    def to_arrays(self) -> dict[str, np.ndarray]: ...

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError if the arrays are damaged."""
