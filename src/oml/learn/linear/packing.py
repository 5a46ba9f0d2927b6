"""The compact form of a model matrix's rows: numbers, and the columns of levels and words."""

from typing import NamedTuple

import numpy as np

from oml.learn.jit import lean_kernel
from oml.learn.linear.design import Cells, Design, Role, level, number

LABEL, WEIGHT, NUMBERS = 0, 1, 2
# So many rows stay in the processor's nearest caches.
_TILE_ROWS = 128
_ONE = np.uint64(1)


class Layout(NamedTuple):
    """A packed row is float64 (width,).

    It holds the label, the weight, the numbers and `n_slots` words' values; and then, as uint32,
    the key, each category's column and each of those words' columns. A reference level, and a
    slot that is not needed, have the column `n_columns`.
    """

    n_numbers: int
    n_categories: int
    n_slots: int
    n_columns: int

    @classmethod
    def of(cls, design: Design, n_slots: int = 0) -> "Layout":
        """`n_slots` is the most words that any row has."""
        n_numbers, n_categories = design.roles <= Role.FLAG, design.roles == Role.CATEGORY
        return cls(int(n_numbers.sum()), int(n_categories.sum()), n_slots, design.n_columns)

    @property
    def key_place(self) -> int:
        return 2 * (NUMBERS + self.n_numbers + self.n_slots)

    def pack(
        self,
        design: Design,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        keys: np.ndarray,
    ) -> np.ndarray:
        """float64 (n_rows, width), from `values` (n_features, n_rows)."""
        width = (self.key_place + self.n_categories + self.n_slots + 2) // 2
        rows = np.empty((len(labels), width))
        labels, weights = (np.array(column, np.float64) for column in (labels, weights))
        values, keys = np.ascontiguousarray(values), np.array(keys, np.uint32)
        n_words = np.zeros(len(rows), np.int64)
        _pack(values, labels, weights, keys, design.cells, self, n_words, rows, rows.view("u4"))
        if n_words.max(initial=0) > self.n_slots:
            raise RuntimeError("The data changed during training: a text grew longer. Fit again.")
        return rows


def count_words(values: np.ndarray, words: np.ndarray) -> np.ndarray:
    """How many of the predictors at the places `words` each row of a block has."""
    _count_words(np.ascontiguousarray(values), words, counts := np.zeros(values.shape[1], np.int64))
    return counts


@lean_kernel
def _count_words(values: np.ndarray, words: np.ndarray, counts: np.ndarray) -> None:
    for word in words:
        given = values[word]
        for row in range(len(counts)):
            counts[row] += abs(given[row]) > 0


@lean_kernel
def _pack(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    keys: np.ndarray,
    cells: Cells,
    layout: Layout,
    n_words: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    word_values = NUMBERS + layout.n_numbers
    key_place = 2 * (word_values + layout.n_slots)
    word_columns = key_place + 1 + layout.n_categories
    # Each of a tile's long rows is on a page of its own.
    size = _TILE_ROWS if layout.n_numbers < _TILE_ROWS else _TILE_ROWS // 4
    for first in range(0, len(rows), size):
        start, stop = np.uint64(first), np.uint64(min(first + size, len(rows)))
        for row in range(start, stop):
            rows[row, LABEL], rows[row, WEIGHT] = labels[row], weights[row]
            columns[row, key_place] = keys[row]
            rows[row, word_values : word_values + layout.n_slots] = 0
            columns[row, word_columns:] = layout.n_columns
        place = np.uint64(key_place)
        for feature in range(len(values)):
            role, column = cells.roles[feature], np.uint64(cells.starts[feature])
            if role == Role.CATEGORY:
                place += _ONE
                for row in range(start, stop):
                    columns[row, place] = level(values[feature, row], cells, feature)
            elif role <= Role.FLAG:
                for row in range(start, stop):
                    rows[row, column + _ONE] = number(values[feature, row], cells, feature)
    for feature in range(len(values)):
        given = values[feature]
        for row in range(len(given) if cells.roles[feature] == Role.WORD else 0):
            if given[row] != 0 and abs(given[row]) < np.inf:
                slot = n_words[row]
                if slot < layout.n_slots:
                    rows[row, word_values + slot] = number(given[row], cells, feature)
                    columns[row, word_columns + slot] = cells.starts[feature]
                n_words[row] += 1
