"""The rows that an algorithm learns from. It asks only for sums over blocks of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from oml.engines.base import Blocks
from oml.fitted.attribute import Attribute
from oml.fitted.model import Function
from oml.progress import Progress
from oml.training.threads import block_pool

T = TypeVar("T")


class Block(NamedTuple):
    """Encoded rows.

    values : float64 (n_predictors, n_rows), NaN for missing; a category is its code
    labels : (n_rows,) int32, the place of the class; or float64, the quantity
    keys : uint32 (n_rows,), a hash of the row's identity, for random draws
    weights : float64 (n_rows,), above 0; None if every row counts once
    """

    values: np.ndarray
    labels: np.ndarray
    keys: np.ndarray
    weights: np.ndarray | None = None

    @property
    def n_rows(self) -> int:
        return len(self.keys)

    def take(self, rows: Any) -> "Block":
        """Some of the rows, by a slice, a mask or positions."""
        weights = None if self.weights is None else self.weights[rows]
        values = np.ascontiguousarray(self.values[:, rows])
        return Block(values, self.labels[rows], self.keys[rows], weights)

    def weighted(self, class_weights: tuple[float, ...] | None) -> np.ndarray:
        """Each row's own weight, times that of its class."""
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        return weights if class_weights is None else weights * np.take(class_weights, self.labels)


class Source(Protocol):
    """All training rows, in no set order."""

    @property
    def distributed(self) -> bool:
        """Whether they should stay on other machines, and so be read only through `stored`."""

    def map(self, work: Callable[[int, Block], T]) -> Iterator[T]:
        """`work` on the place of each block's first row and the block, on threads."""

    def stored(self, pack: Callable[[Block], bytes]) -> AbstractContextManager[Blocks]:
        """The rows in a scratch file or on executors. `pack` is picklable."""


class Packed(Protocol):
    """Rows in an algorithm's own compact form, for as many passes as it needs."""

    def sum(self, task: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The sum of `task` over blocks of any size, which it must not change.

        It gives a new int64 or float64 array of one shape. It is picklable and frees the GIL.
        """


@dataclass(frozen=True)
class TrainingSet:
    function: Function
    attributes: tuple[Attribute, ...]
    n_rows: int
    # Empty for a quantity. To detect anomalies, every row has the label 1, for typical.
    classes: tuple[Any, ...]
    class_counts: tuple[int, ...]
    # Probabilities are to be those of the rows so weighted.
    class_weights: tuple[float, ...] | None
    # Up to about 32,768 rows, chosen by their keys: the same rows on every engine, in any order.
    sample: Block
    source: Source
    n_threads: int
    memory_budget: int
    progress: Progress
    # costs[actual][predicted], if the user gave them.
    costs: tuple[tuple[float, ...], ...] | None = None

    @property
    def sample_is_whole(self) -> bool:
        return self.sample.n_rows == self.n_rows

    def balanced(self) -> Self:
        """The same rows, with every class counting the same."""
        return self.with_shares([1.0] * len(self.classes))

    def with_shares(self, shares: Sequence[float]) -> Self:
        """The same rows, weighted so that the classes' totals are in these proportions."""
        unit, pairs = self.n_rows / sum(shares), zip(shares, self.class_counts, strict=True)
        return replace(self, class_weights=tuple(unit * share / count for share, count in pairs))

    def has_room(self, n_bytes: int) -> bool:
        """Whether rows of this size belong in memory. Half of the budget is for work on them."""
        here = not self.source.distributed and n_bytes <= self.memory_budget // 2
        return here or self.sample_is_whole

    def sum(self, task: Callable[[Block], np.ndarray]) -> np.ndarray:
        """One pass that keeps nothing. `task` is as for `Packed.sum`."""
        if self.source.distributed:
            with self.packed(partial(_as_one_row, task)) as answers:
                return answers.sum(partial(np.sum, axis=0))
        self.progress.stage("Reading rows", self.n_rows)
        with block_pool(1):
            return reduce(np.add, self._advancing(task))

    @contextmanager
    def packed(self, pack: Callable[[Block], np.ndarray], least_rows: int = 0) -> Iterator[Packed]:
        """The rows in memory, in a scratch file or on executors, whichever has room.

        `pack` is picklable. It gives an array, perhaps of records, whose first axis is the rows.
        In memory, blocks are joined until they have `least_rows`.
        """
        one_row = pack(self.sample.take(slice(1)))
        if self.has_room(one_row.nbytes * self.n_rows):
            self.progress.stage("Reading rows", self.n_rows)
            with block_pool(self.n_threads) as pool_map:
                yield _InMemory(list(_joined(self._advancing(pack), least_rows)), pool_map)
        else:
            self.progress.stage("Reading rows")
            with block_pool(1), self.source.stored(partial(_as_bytes, pack)) as blocks:
                yield _Stored(blocks, one_row)

    def _advancing(self, work: Callable[[Block], T]) -> Iterator[T]:
        for n_rows, result in self.source.map(lambda _, block: (block.n_rows, work(block))):
            self.progress.advance(n_rows)
            yield result


def _joined(blocks: Iterator[np.ndarray], least_rows: int) -> Iterator[np.ndarray]:
    for first in blocks:
        some, n_rows = [first], len(first)
        while n_rows < least_rows and (block := next(blocks, None)) is not None:
            some.append(block)
            n_rows += len(block)
        yield np.concatenate(some) if len(some) > 1 else first


class _InMemory(NamedTuple):
    blocks: list[np.ndarray]
    pool_map: Callable[..., Iterator[np.ndarray]]

    def sum(self, task: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return reduce(np.add, self.pool_map(task, self.blocks))


class _Stored(NamedTuple):
    blocks: Blocks
    one_row: np.ndarray

    def sum(self, task: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return self.blocks.sum(partial(_on_bytes, task, self.one_row))


# Partial calls of these can be pickled, and so sent to executors.
def _as_one_row(task: Callable[[Block], np.ndarray], block: Block) -> np.ndarray:
    return task(block)[None]


def _as_bytes(pack: Callable[[Block], np.ndarray], block: Block) -> bytes:
    return pack(block).tobytes()


def _on_bytes(
    task: Callable[[np.ndarray], np.ndarray], one_row: np.ndarray, content: bytes
) -> np.ndarray:
    # The copy is aligned and writable, as in memory, so that no kernel is compiled twice.
    return task(np.frombuffer(content, one_row.dtype).reshape(-1, *one_row.shape[1:]).copy())
