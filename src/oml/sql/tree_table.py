"""Trees as data that a query walks, where nested CASE would be too large or say too little."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from oml.sql import arrays
from oml.sql import functions as fn
from oml.sql.expressions import Call, Expr
from oml.sql.types import Type

SHIFT = 16
INPUT = 2**SHIFT - 1


@dataclass(frozen=True, eq=False)
class TreeTable:
    """A value's bin is the count of edges below it. The bin after the last is for missing.

    edges : for each input, float64 and rising
    roots : (n_trees,)
    inputs : (n_nodes,), the input that each node tests; -1 at a leaf
    lefts : (n_nodes,), each split's left child, which the right one follows
    goes_right : uint8 (n_nodes, n_bytes), a bit for each bin, lowest bit first
    shares : integers (n_nodes, n_classes), for splits as well as leaves; a quantity is one class
    first_summed : the first class whose shares a query adds up
    """

    edges: Sequence[np.ndarray]
    roots: np.ndarray
    inputs: np.ndarray
    lefts: np.ndarray
    goes_right: np.ndarray
    shares: np.ndarray
    first_summed: int

    @property
    def summed(self) -> np.ndarray:
        return self.shares[:, self.first_summed :]


class Levels:
    """The nodes of all trees, level by level, and in each level the splits first.

    A query names a node by one number: its place in `order`, from 1, shifted by `SHIFT`, and the
    input that it tests, from 1, or else 0.
    """

    def __init__(self, table: TreeTable) -> None:
        self._table = table
        self._splits: list[np.ndarray] = []
        parts, level = [], table.roots
        while len(level):
            is_split = table.inputs[level] >= 0
            parts += [level[is_split], level[~is_split]]
            self._splits.append(level[is_split])
            level = self._children(level[is_split])
        self.depth = len(self._splits) - 1
        self.order = np.concatenate(parts)
        self._places = np.empty(len(self.order), np.int64)
        self._places[self.order] = np.arange(1, len(self.order) + 1)
        self.roots = self._named(table.roots)

    def step(self, level: int, node: str, bins: str, spell: "Arrays") -> str:
        """SQL for the node one level below, or for the same one if it is a leaf."""
        splits = self._splits[level]
        masks = self._table.goes_right[splits]
        split = f"(({node} >> {SHIFT}) - {self._places[splits[0]]})"
        turn = spell.bit(masks, f"{split} * {8 * masks.shape[1]} + {bins}[{node} & {INPUT}]")
        child = f"{spell.integers(self._named(self._children(splits)))}[{split} * 2 + {turn} + 1]"
        return f"CASE WHEN {node} & {INPUT} = 0 THEN {node} ELSE {child} END"

    def _children(self, splits: np.ndarray) -> np.ndarray:
        return (self._table.lefts[splits, None] + (0, 1)).ravel()

    def _named(self, nodes: np.ndarray) -> np.ndarray:
        return self._places[nodes] << SHIFT | self._table.inputs[nodes] + 1


class Arrays(NamedTuple):
    """How a dialect spells constant integers, and one bit of constant bytes, lowest bit first."""

    integers: Callable[[np.ndarray], str]
    bit: Callable[[np.ndarray, str], str]


@runtime_checkable
class Walkable(Protocol):
    """A scorer that has a second form in SQL."""

    @property
    def tree_table(self) -> TreeTable: ...

    def walked_expressions(self, inputs: Sequence[Expr]) -> Sequence[Expr]:
        """The outputs of `expressions`, by a walk of the table."""


def sums_by_class(table: TreeTable, inputs: Sequence[Expr]) -> list[Expr]:
    """For each summed class, the sum of its shares in the leaves that a row reaches."""
    sums = Call(Type.OTHER, "sums_by_class", (_bins(table, inputs),), table)
    return [arrays.item(sums, i, Type.INTEGER) for i in range(table.summed.shape[1])]


def sums_by_input(table: TreeTable, inputs: Sequence[Expr], class_index: Expr) -> list[Expr]:
    """For each input, what its splits add to the share of one class on a row's paths."""
    sums = Call(Type.OTHER, "sums_by_input", (_bins(table, inputs), class_index), table)
    return [arrays.item(sums, i, Type.INTEGER) for i in range(len(inputs))]


def _bins(table: TreeTable, inputs: Sequence[Expr]) -> Expr:
    bins = [
        Call(Type.INTEGER, "bin", (fn.nan_as_null(value),), tuple(edges.tolist()))
        for value, edges in zip(inputs, table.edges, strict=True)
    ]
    return arrays.of(bins, Type.INTEGER)
