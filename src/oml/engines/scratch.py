"""Blocks of rows in a scratch file, for data that is larger than memory."""

import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import reduce
from typing import IO

import numpy as np
import pyarrow as pa

from oml.engines.batches import threaded_map


class ScratchBlocks:
    def __init__(self, file: IO[bytes], sizes: list[int], n_threads: int) -> None:
        self._file, self._sizes, self._n_threads = file, sizes, n_threads

    def sum(self, task: Callable[[bytes], np.ndarray]) -> np.ndarray:
        self._file.seek(0)
        # Read, not mapped: mapped pages would count as this process's memory.
        parts = threaded_map(task, map(self._file.read, self._sizes), self._n_threads)
        return reduce(np.ndarray.__iadd__, parts, next(parts).astype(np.int64))


@contextmanager
def scratch_blocks(
    batches: Generator[pa.RecordBatch, None, None],
    pack: Callable[[pa.RecordBatch], bytes],
    n_threads: int,
) -> Iterator[ScratchBlocks]:
    # The file has no name, so it is gone even if the process is killed.
    with tempfile.TemporaryFile(prefix="oml-") as file:
        with closing(batches):
            sizes = [file.write(block) for block in threaded_map(pack, batches, n_threads)]
        yield ScratchBlocks(file, sizes, n_threads)
