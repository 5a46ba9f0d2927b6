"""Streams the training rows, and keeps only their binned form."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa

from oml.learn.binning import Bins
from oml.learn.forest import TrainingRows
from oml.progress import Progress
from oml.training.preparation import Block, Prepared

# A batch of this size stays in the processor's cache between its copy and its binning.
_BATCH_BYTES = 2**22


def load_binned(prepared: Prepared, bins: Bins, progress: Progress) -> TrainingRows:
    examples = prepared.examples
    engine, n_classes = examples.engine, len(examples.classes)
    needed = TrainingRows.bytes_needed(examples.n_rows, bins.n_features, n_classes)
    if needed > engine.memory_budget // 2:
        raise MemoryError(
            f"Training on {examples.n_rows:,} rows needs about {4 * needed / 1e6:,.0f}MB. Raise "
            "OML_MEMORY_LIMIT, or train on a sample with ODMS_SAMPLING."
        )
    binned = TrainingRows(bins, n_classes, examples.n_rows)

    def put(start: int, block: Block) -> None:
        binned.put(start, block.values, block.labels, block.keys)

    if prepared.sample_is_whole:
        put(0, prepared.sample)
        return binned

    def put_batch(start: int, batch: pa.RecordBatch) -> None:
        put(start, Block.of(batch))

    progress.stage("Reading rows", examples.n_rows)
    batch_rows = max(256, _BATCH_BYTES // (8 * (bins.n_features + 2)))
    pending: deque[Future[None]] = deque()
    start = 0
    with (
        ThreadPoolExecutor(engine.n_threads) as pool,
        closing(engine.stream(prepared.query, batch_rows)) as batches,
    ):
        for batch in batches:
            if start + len(batch) <= examples.n_rows:
                pending.append(pool.submit(put_batch, start, batch))
            start += len(batch)
            progress.advance(len(batch))
            if len(pending) > engine.n_threads:
                pending.popleft().result()
        for future in pending:
            future.result()
    if start != examples.n_rows:
        raise RuntimeError("The data changed during training: its row count differs. Fit again.")
    return binned
