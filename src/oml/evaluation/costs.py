"""Reads a cost matrix in any of the forms that users hold one."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oml.core.names import listed
from oml.evaluation.labels import class_position

_LONG_FORM = ["ACTUAL_TARGET_VALUE", "PREDICTED_TARGET_VALUE", "COST"]
_CELLS = {"tn": (0, 0), "fp": (0, 1), "fn": (1, 0), "tp": (1, 1)}
_FORMS = (
    "Give {'fp': cost, 'fn': cost}, {(actual, predicted): cost}, "
    "or rows of (actual, predicted, cost)."
)


def read_costs(cost_matrix: Any, labels: Sequence[Any]) -> NDArray[np.float64]:
    """Costs with actual classes down and predicted across. Of two labels, the positive is second.

    A cell that is not given costs 1 for a mistake and 0 for a right answer.
    """
    costs = 1 - np.eye(len(labels))
    for key, cost in _entries(cost_matrix):
        if isinstance(key, str) and key.lower() in _CELLS and len(labels) == 2:
            cell: tuple[int, ...] = _CELLS[key.lower()]
        elif isinstance(key, tuple) and len(key) == 2:
            cell = tuple(class_position(label, labels, "cost_matrix") for label in key)
        else:
            raise ValueError(f"cost_matrix has the key {key!r}, which names no cell. {_FORMS}")
        if not (isinstance(cost, Real) or hasattr(cost, "is_finite")) or not math.isfinite(cost):
            raise ValueError(f"cost_matrix gives {cost!r} for {key!r}. Use a finite number.")
        costs[cell] = cost
    return costs


def _entries(cost_matrix: Any) -> list[tuple[Any, Any]]:
    if hasattr(cost_matrix, "pull"):
        cost_matrix = cost_matrix.pull()
    if isinstance(cost_matrix, Mapping):
        return list(cost_matrix.items())
    if isinstance(cost_matrix, pd.DataFrame):
        table = cost_matrix.rename(columns=lambda name: str(name).upper())
        if not set(_LONG_FORM) <= set(table.columns):
            raise ValueError(
                f"cost_matrix has the columns {listed(list(cost_matrix.columns))}. "
                f"A table of costs needs {', '.join(_LONG_FORM)}."
            )
        cost_matrix = table[_LONG_FORM].itertuples(index=False)
    try:
        return [((actual, predicted), cost) for actual, predicted, cost in cost_matrix]
    except (TypeError, ValueError):
        raise ValueError(f"cost_matrix={cost_matrix!r} is in no known form. {_FORMS}") from None
