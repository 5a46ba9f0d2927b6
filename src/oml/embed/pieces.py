"""Cuts a query's result into pieces of whole groups or chunks, in bounded memory."""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oml.core.pulling import in_usual_type
from oml.engines.base import Engine
from oml.engines.scratch import scratch_file
from oml.engines.shipping import from_ipc, to_ipc
from oml.sql.kernels import rows_per_batch
from oml.sql.plan import Query, Rows
from oml.sql.types import Type

# An Arrow array of text holds 2 GiB at most.
_MOST_HELD_BYTES = 2**30


class Piece(NamedTuple):
    """The inputs of some calls. Call `i` has `labels[i]`, and the rows from `bounds[i]` on."""

    labels: Sequence[Any]
    table: pa.Table | None = None
    bounds: Sequence[int] = ()

    def part(self, start: int, stop: int) -> Self:
        if self.table is None:
            return self._replace(labels=self.labels[start:stop])
        bounds = self.bounds[start : stop + 1]
        table = self.table.slice(bounds[0], bounds[-1] - bounds[0])
        return type(self)(self.labels[start:stop], table, [b - bounds[0] for b in bounds])


class Keys(NamedTuple):
    """The columns of a query that tell its groups apart."""

    places: tuple[int, ...]
    types: tuple[Type, ...]

    def labels(self, table: pa.Table, starts: np.ndarray) -> list[Any]:
        columns = [
            in_usual_type(table.column(place).take(starts), type_).to_pylist()
            for place, type_ in zip(self.places, self.types, strict=True)
        ]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def changes(self, table: pa.Table) -> np.ndarray:
        """The rows whose key is not that of the row before."""
        differs = np.zeros(len(table) - 1, bool)
        for place in self.places:
            before, after = table.column(place)[:-1], table.column(place)[1:]
            one_is_missing = pc.xor(before.is_null(), after.is_null())
            differs |= pc.coalesce(pc.not_equal(before, after), one_is_missing).to_numpy()
        return np.flatnonzero(differs) + 1

    def order(self, table: pa.Table) -> np.ndarray:
        """A stable sort, by the keys' ranks in digits of 16 bits, which NumPy sorts by counting."""
        digits = []
        for place in reversed(self.places):
            coded = table.column(place).combine_chunks().dictionary_encode("encode")
            ranks = pc.rank(coded.dictionary, tiebreaker="dense").to_numpy()
            for shift in range(0, len(ranks).bit_length(), 16):
                digits.append((ranks >> shift).astype(np.uint16)[coded.indices.to_numpy()])
        return np.lexsort(digits)


def held_bytes(engine: Engine) -> int:
    """How much of the input, or of the result, may wait in memory."""
    return min(engine.memory_budget // 8, _MOST_HELD_BYTES)


def spooled(engine: Engine, query: Query) -> Generator[pa.RecordBatch, None, None]:
    """The result, read to its end first; what memory cannot hold waits in a scratch file.

    An open query would keep the function from writing to the database.
    """
    room, held, sizes = held_bytes(engine), deque[pa.RecordBatch](), []
    with scratch_file() as file:
        with closing(engine.stream(query, rows_per_batch(len(query.columns)))) as batches:
            for batch in batches:
                room -= batch.nbytes
                if room >= 0:
                    held.append(batch)
                else:
                    sizes.append(file.write(to_ipc(batch)))
        while held:
            yield held.popleft()
        file.seek(0)
        for size in sizes:
            yield from_ipc(file.read(size), as_batch=True)


def by_key(
    engine: Engine, query: Query, keys: Keys, unsorted: Rows
) -> Generator[pa.RecordBatch, None, None]:
    """The result of `query`, which is `unsorted` sorted by `keys`.

    Rows that need no other sort, and that fit in memory, are sorted here in a third of the time.
    """
    table = _if_it_fits(engine, query._replace(rows=unsorted)) if unsorted.comes_in_order else None
    if table is None:
        yield from spooled(engine, query)
        return
    order, n_rows = keys.order(table), rows_per_batch(len(query.columns))
    for start in range(0, len(table), n_rows):
        yield from table.take(order[start : start + n_rows]).to_batches()


def _if_it_fits(engine: Engine, query: Query) -> pa.Table | None:
    room, held = held_bytes(engine), []
    with closing(engine.stream(query, rows_per_batch(len(query.columns)))) as batches:
        for batch in filter(len, batches):
            room -= batch.nbytes
            if room < 0:
                return None
            held.append(batch)
    return pa.Table.from_batches(held).combine_chunks() if held else None


def chunks(batches: Iterable[pa.RecordBatch], n_rows: int) -> Generator[Piece, None, None]:
    """Chunks of `n_rows` rows, numbered from 1."""

    def piece(table: pa.Table) -> Piece:
        bounds = [*range(0, len(table), n_rows), len(table)]
        return Piece(range(number, number + len(bounds) - 1), table, bounds)

    number, n_waiting, waiting = 1, 0, []
    for batch in batches:
        waiting.append(batch)
        n_waiting += len(batch)
        if n_waiting >= n_rows:
            table = pa.Table.from_batches(waiting)
            n_chunks, n_waiting = divmod(n_waiting, n_rows)
            yield piece(table[: n_chunks * n_rows])
            number += n_chunks
            waiting = table[n_chunks * n_rows :].to_batches()
    if n_waiting:
        yield piece(pa.Table.from_batches(waiting))


def groups(
    batches: Iterable[pa.RecordBatch], keys: Keys, n_columns: int
) -> Generator[Piece, None, None]:
    """The groups of rows that are sorted by `keys`, in their first `n_columns` columns."""

    def piece(table: pa.Table, starts: np.ndarray) -> Piece:
        bounds = [*starts.tolist(), len(table)]
        return Piece(keys.labels(table, starts), table.select(range(n_columns)), bounds)

    # The rows of the last group so far, which the next batch may go on with.
    n_waiting, waiting = 0, list[pa.RecordBatch]()
    for batch in filter(len, batches):
        last_row = [waiting[-1][-1:]] if waiting else []
        changes = keys.changes(pa.Table.from_batches([*last_row, batch])) - len(last_row)
        if not len(changes):
            waiting.append(batch)
            n_waiting += len(batch)
            continue
        table = pa.Table.from_batches([*waiting, batch[: changes[-1]]])
        yield piece(table, np.append(0, changes[:-1] + n_waiting))
        waiting = [batch[changes[-1] :]]
        n_waiting = len(waiting[0])
    if waiting:
        yield piece(pa.Table.from_batches(waiting), np.zeros(1, int))
