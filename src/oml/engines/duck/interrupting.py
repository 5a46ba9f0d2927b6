"""Lets Ctrl-C stop a query. DuckDB notices a signal only between its tasks, which can be long."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

from oml.engines.duck.database import Cursor

_T = TypeVar("_T")


class Interruptible:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="oml-query")

    def run(self, cursor: Cursor, work: Callable[[], _T]) -> _T:
        """The main thread, which gets the signal, only waits for `work`."""
        if threading.current_thread() is not threading.main_thread():
            return work()
        future = self._worker.submit(work)
        try:
            return future.result()
        finally:
            while not future.done():
                cursor.interrupt()
                wait([future], timeout=0.02)

    def iterate(self, cursor: Cursor, start: Callable[[], Iterable[_T]]) -> Iterator[_T]:
        def items() -> Iterator[_T]:
            yield from start()

        # Two at a time, so that a result of one batch takes one turn of the worker.
        source = items()
        while len(pair := self.run(cursor, lambda: list(islice(source, 2)))) == 2:
            yield from pair
        yield from pair

    def close(self) -> None:
        self._worker.shutdown(wait=False)
