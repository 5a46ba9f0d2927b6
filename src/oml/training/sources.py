"""Where training rows come from: a query, or memory."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from oml.engines.base import Blocks, Engine
from oml.engines.batches import threaded_map
from oml.fitted.inputs import Inputs
from oml.fitted.model import Function
from oml.sql.hashing import HASH_RANGE, Unfinished
from oml.sql.kernels import rows_per_batch
from oml.sql.plan import Query
from oml.training.data import Block, Source, T, TrainingSet

SAMPLE_ROWS = 32_768
# A wide table gets a smaller sample, to bound its memory; the sketch of ids needs this many rows.
_SAMPLE_VALUES, _FEWEST_ROWS = 2**21, 4096
_CHANGED = "The data changed during training: {}. Fit again."


@dataclass(frozen=True)
class Decoder:
    """Reads batches of the predictors, the label, the key and, if `weighted`, the weight."""

    inputs: Inputs
    has_classes: bool
    key: Unfinished
    weighted: bool
    # (n_predictors, 1), what missing values become; NaN leaves them.
    fills: np.ndarray | None = None

    def __call__(self, batch: pa.RecordBatch) -> Block:
        matrix = self.inputs.matrix(batch)
        labels, keys, *weights = matrix[len(self.inputs) :]
        if np.isnan(labels).any():
            raise RuntimeError(_CHANGED.format("its target has a new value"))
        return Block(
            self.filled(matrix[: len(self.inputs)]),
            labels.astype(np.int32) if self.has_classes else labels,
            self.key.finish(keys),
            weights[0] if self.weighted else None,
        )

    def filled(self, values: np.ndarray) -> np.ndarray:
        """In place."""
        if self.fills is not None:
            np.copyto(values, self.fills, where=np.isnan(values))
        return values

    def keys(self, table: pa.Table) -> np.ndarray:
        return self.key.finish(table.column(table.num_columns - 1 - self.weighted).to_numpy())


@dataclass(frozen=True)
class QuerySource:
    engine: Engine
    query: Query
    decode: Decoder
    n_rows: int
    # The query's result, if it is at hand.
    fetched: pa.Table | None = None

    @property
    def distributed(self) -> bool:
        return self.engine.distributed

    def map(self, work: Callable[[int, Block], T]) -> Iterator[T]:
        def on_batch(item: tuple[int, pa.RecordBatch]) -> T:
            return work(item[0], self.decode(item[1]))

        with closing(self._batches()) as batches:
            yield from threaded_map(on_batch, self._placed(batches), self.engine.n_threads)

    def stored(self, pack: Callable[[Block], bytes]) -> AbstractContextManager[Blocks]:
        return self.engine.blocks(self.query, partial(_packed, self.decode, pack), self._batch_rows)

    @property
    def _batch_rows(self) -> int:
        return rows_per_batch(len(self.decode.inputs))

    def _batches(self) -> Generator[pa.RecordBatch, None, None]:
        if self.fetched is None:
            yield from self.engine.stream(self.query, self._batch_rows)
        else:
            yield from self.fetched.to_batches(self._batch_rows)

    def _placed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
        start = 0
        for batch in filter(len, batches):
            if (start := start + len(batch)) > self.n_rows:
                break
            yield start - len(batch), batch
        if start != self.n_rows:
            raise RuntimeError(_CHANGED.format("its row count differs"))


def _packed(decode: Callable[[Any], Block], pack: Callable[[Block], bytes], batch: Any) -> bytes:
    return pack(decode(batch))


@dataclass(frozen=True)
class MemorySource:
    rows: Block
    n_threads: int
    distributed = False

    def map(self, work: Callable[[int, Block], T]) -> Iterator[T]:
        size = rows_per_batch(len(self.rows.values))

        def from_row(start: int) -> T:
            return work(start, self.rows.take(slice(start, start + size)))

        return threaded_map(from_row, range(0, self.rows.n_rows, size), self.n_threads)

    def stored(self, pack: Callable[[Block], bytes]) -> AbstractContextManager[Blocks]:
        return nullcontext(_Repacked(self, pack))


class _Repacked(NamedTuple):
    """Packs the rows anew for each pass, since there is no room for a second copy."""

    source: MemorySource
    pack: Callable[[Block], bytes]

    def sum(self, task: Callable[[bytes], np.ndarray]) -> np.ndarray:
        return reduce(np.add, self.source.map(lambda _, block: task(self.pack(block))))


class Relabelled(NamedTuple):
    """The rows of a source, with `places[label]` for each label."""

    source: Source
    places: np.ndarray

    @property
    def distributed(self) -> bool:
        return self.source.distributed

    def map(self, work: Callable[[int, Block], T]) -> Iterator[T]:
        return self.source.map(lambda start, block: work(start, _relabelled(self.places, block)))

    def stored(self, pack: Callable[[Block], bytes]) -> AbstractContextManager[Blocks]:
        return self.source.stored(partial(_packed, partial(_relabelled, self.places), pack))


def _relabelled(places: np.ndarray, block: Block) -> Block:
    return block._replace(labels=places[block.labels])


def sample_share(n_rows: int, n_predictors: int) -> float:
    """The share of the keys, from the lowest, whose rows make up the sample."""
    return min(SAMPLE_ROWS, max(_FEWEST_ROWS, _SAMPLE_VALUES // n_predictors)) / n_rows


def in_sample(keys: np.ndarray, share: float) -> np.ndarray:
    return keys < round(share * HASH_RANGE)


def held(like: TrainingSet, rows: Block) -> TrainingSet:
    """Rows in memory, which are encoded as those of `like` are."""
    share = sample_share(rows.n_rows, len(like.attributes))
    counts = np.bincount(rows.labels, minlength=len(like.classes)).tolist() if like.classes else ()
    return replace(
        like,
        n_rows=rows.n_rows,
        class_counts=tuple(counts),
        sample=rows if share >= 1 else rows.take(in_sample(rows.keys, share)),
        source=MemorySource(rows, like.n_threads),
    )


def with_own_classes(data: TrainingSet) -> TrainingSet:
    """Without the classes that none of the rows has."""
    present = np.array(data.class_counts) > 0
    if data.function is not Function.CLASSIFICATION or present.all():
        return data
    places = (np.cumsum(present) - 1).astype(np.int32)
    return replace(
        data,
        classes=tuple(compress(data.classes, present)),
        class_counts=tuple(compress(data.class_counts, present)),
        class_weights=data.class_weights and tuple(compress(data.class_weights, present)),
        costs=data.costs
        and tuple(tuple(compress(c, present)) for c in compress(data.costs, present)),
        sample=_relabelled(places, data.sample),
        source=Relabelled(data.source, places),
    )
