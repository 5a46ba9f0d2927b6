"""Feeds a forest its rows in binned form: in memory, or block by block where they are too many."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oml.engines.base import Blocks
from oml.engines.batches import rows_per_batch, threaded_map
from oml.learn.binning import Bins
from oml.learn.forest import (
    Forest,
    ForestSettings,
    TrainingRows,
    grow_forest,
    grow_forest_by_levels,
)
from oml.progress import Progress
from oml.training.preparation import Block, Prepared

_KEY_BYTES = 4
_CHANGED = "The data changed during training: its row count differs. Fit again."


def grow(prepared: Prepared, bins: Bins, settings: ForestSettings, progress: Progress) -> Forest:
    """The forest is the same, bit for bit, whichever way the rows come."""
    examples = prepared.examples
    engine, n_classes = examples.engine, len(examples.classes)
    # Half of the budget is for the rows, and half for the work on them.
    budget = engine.memory_budget // 2
    fits = TrainingRows.bytes_needed(examples.n_rows, bins.n_features, n_classes) <= budget
    if prepared.sample_is_whole or (fits and not engine.distributed):
        rows = _load(prepared, bins, progress)
        progress.stage("Growing trees", settings.n_trees)
        return grow_forest(rows, settings, engine.n_threads, progress.advance, budget)
    progress.stage("Reading rows")
    packing = _Packing(bins, n_classes)
    with engine.blocks(prepared.query, packing.pack, rows_per_batch(bins.n_features)) as blocks:
        progress.stage("Growing trees, level by level", settings.max_depth - 1)
        binned = _BinnedBlocks(blocks, packing)
        return grow_forest_by_levels(binned, bins, n_classes, settings, progress.advance, budget)


def _load(prepared: Prepared, bins: Bins, progress: Progress) -> TrainingRows:
    examples = prepared.examples
    rows = TrainingRows(bins, len(examples.classes), examples.n_rows)
    if prepared.sample_is_whole:
        rows.put(0, *prepared.sample)
        return rows

    def placed(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
        start = 0
        for batch in batches:
            if start + len(batch) > rows.n_rows:
                raise RuntimeError(_CHANGED)
            yield start, batch
            start += len(batch)
        if start != rows.n_rows:
            raise RuntimeError(_CHANGED)

    def put(item: tuple[int, pa.RecordBatch]) -> int:
        rows.put(item[0], *Block.of(item[1]))
        return len(item[1])

    progress.stage("Reading rows", rows.n_rows)
    with closing(
        examples.engine.stream(prepared.query, rows_per_batch(bins.n_features))
    ) as batches:
        for n_rows in threaded_map(put, placed(batches), examples.engine.n_threads):
            progress.advance(n_rows)
    return rows


@dataclass(frozen=True)
class _Packing:
    """Binned rows as bytes, each with its key, so that blocks can be joined end to end."""

    bins: Bins
    n_classes: int

    def pack(self, batch: pa.RecordBatch) -> bytes:
        rows = TrainingRows(self.bins, self.n_classes, len(batch))
        rows.put(0, *Block.of(batch))
        return np.hstack([rows.codes, rows.keys.view(np.uint8).reshape(-1, _KEY_BYTES)]).tobytes()

    def unpack(self, block: bytes) -> TrainingRows:
        width = TrainingRows.bytes_needed(1, self.bins.n_features, self.n_classes)
        packed = np.frombuffer(block, np.uint8).reshape(-1, width)
        rows = TrainingRows(self.bins, self.n_classes, len(packed))
        rows.codes[:] = packed[:, :-_KEY_BYTES]
        rows.keys[:] = packed.view(np.uint32)[:, -1]
        return rows


@dataclass(frozen=True)
class _OnPacked:
    packing: _Packing
    task: Callable[[TrainingRows], np.ndarray]

    def __call__(self, block: bytes) -> np.ndarray:
        return self.task(self.packing.unpack(block))


@dataclass(frozen=True)
class _BinnedBlocks:
    blocks: Blocks
    packing: _Packing

    def sum(self, task: Callable[[TrainingRows], np.ndarray]) -> np.ndarray:
        return self.blocks.sum(_OnPacked(self.packing, task))
