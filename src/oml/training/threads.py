"""Threads for work on blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from oml.engines.batches import threaded_map
from oml.learn.blas import one_blas_thread


@contextmanager
def block_pool(n_threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` on threads that last for many passes. BLAS keeps to one thread meanwhile."""
    with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:

        def pool_map(task: Callable[[Any], Any], blocks: Sequence[Any]) -> Iterator[Any]:
            return threaded_map(task, blocks, n_threads, pool)

        yield pool_map
