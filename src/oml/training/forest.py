"""Feeds a forest its rows in binned form: in memory, or block by block where they are too many."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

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

_Task = Callable[[TrainingRows], np.ndarray]
_CHANGED = "The data changed during training: its row count differs. Fit again."


def grow(prepared: Prepared, bins: Bins, settings: ForestSettings, progress: Progress) -> Forest:
    """The forest is the same, bit for bit, whichever way the rows come."""
    examples = prepared.examples
    engine, n_classes = examples.engine, len(examples.classes)
    # Half of the budget is for the rows, and half for the work on them.
    budget = engine.memory_budget // 2
    fits = TrainingRows.bytes_needed(examples.n_rows, bins.n_features) <= budget
    if prepared.sample_is_whole or (fits and not engine.distributed):
        rows = _load(prepared, bins, progress)
        progress.stage("Growing trees", settings.n_trees)
        return grow_forest(rows, settings, engine.n_threads, progress.advance, budget)
    progress.stage("Reading rows")
    pack = partial(_packed, bins, n_classes)
    with engine.blocks(prepared.query, pack, rows_per_batch(bins.n_features)) as blocks:
        progress.stage("Growing trees, level by level", settings.max_depth - 1)
        binned = _BinnedBlocks(blocks, bins, n_classes)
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


# Partial calls of these two can be pickled, and so sent to executors.
def _packed(bins: Bins, n_classes: int, batch: pa.RecordBatch) -> bytes:
    rows = TrainingRows(bins, n_classes, len(batch))
    rows.put(0, *Block.of(batch))
    return rows.to_bytes()


def _on_packed(bins: Bins, n_classes: int, task: _Task, block: bytes) -> np.ndarray:
    return task(TrainingRows.from_bytes(bins, n_classes, block))


@dataclass(frozen=True)
class _BinnedBlocks:
    blocks: Blocks
    bins: Bins
    n_classes: int

    def sum(self, task: _Task) -> np.ndarray:
        return self.blocks.sum(partial(_on_packed, self.bins, self.n_classes, task))
