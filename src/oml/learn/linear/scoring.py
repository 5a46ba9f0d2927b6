"""Linear scores, straight from encoded predictors."""

import numpy as np

from oml.learn.jit import kernel, lean_kernel
from oml.learn.linear.design import Cells, Role, level, number
from oml.learn.linear.vectors import add_multiple


@kernel(error_model="numpy")
def add_scores(
    values: np.ndarray, features: np.ndarray, cells: Cells, w: np.ndarray, out: np.ndarray
) -> None:
    """Add each predictor's part to each score, always in the same order.

    values : float64 (len(features), n_rows)
    w : float64 (n_scores, n_columns + 1), whose last column, for reference levels, is 0
    out : float64 (n_scores, n_rows)
    """
    n_rows = values.shape[1]
    numbers, columns = np.empty(n_rows), np.empty(n_rows, np.uint64)
    for place, feature in enumerate(features):
        given, role, start = values[place], cells.roles[feature], cells.starts[feature]
        if role == Role.CATEGORY:
            for row in range(n_rows):
                columns[row] = level(given[row], cells, feature)
            for score in range(len(w)):
                for row in range(n_rows):
                    out[score, row] += w[score, columns[row]]
        elif role == Role.WORD:
            for row in range(n_rows):
                if given[row] != 0:
                    size = number(given[row], cells, feature)
                    for score in range(len(w)):
                        out[score, row] += w[score, start] * size
        else:
            for row in range(n_rows):
                numbers[row] = number(given[row], cells, feature)
            for score in range(len(w)):
                add_multiple(out[score], w[score, start], numbers)


@lean_kernel
def add_changes(
    values: np.ndarray,
    features: np.ndarray,
    cells: Cells,
    w: np.ndarray,
    rates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add how far each value, set against a missing one, moves the scores, times their rates.

    rates : float64 (n_scores, n_rows)
    out : float64, in the shape of `values`
    """
    for place, feature in enumerate(features):
        for score in range(len(w)):
            given, sums, weights, rate = values[place], out[place], w[score], rates[score]
            if cells.roles[feature] == Role.CATEGORY:
                usual = weights[level(np.nan, cells, feature)]
                for row in range(len(given)):
                    sums[row] += rate[row] * (weights[level(given[row], cells, feature)] - usual)
            else:
                weight, usual = weights[cells.starts[feature]], number(np.nan, cells, feature)
                for row in range(len(given)):
                    sums[row] += rate[row] * weight * (number(given[row], cells, feature) - usual)
