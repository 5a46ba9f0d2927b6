"""Moves objects' bytes to and from the store, a bounded amount at a time."""

import mmap
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Self

import pyarrow as pa

from oml.engines.bundles import Bundle, Chunk, IfExists, Item
from oml.engines.errors import DatabaseError
from oml.engines.objects import ObjectStore
from oml.engines.scratch import scratch_file
from oml.store import formats
from oml.store.bundles import DATASTORE, taken

CHUNK_BYTES = 2**22
# What one call to the store carries.
CALL_BYTES = 2**24
# A chunk starts with its length before compression, or with 0 if it is not compressed.
_PREFIX_BYTES = 4

# An object's class, its length, and its numbers of rows and columns.
Summary = tuple[str, int, int, int]


class ChangedError(Exception):
    """An object was replaced or deleted while it was being read."""


def cut(file: IO[bytes], compression: bool) -> Iterator[bytes]:
    file.seek(0)
    while data := file.read(CHUNK_BYTES):
        length = len(data) if compression else 0
        body = pa.compress(data, "zstd", asbytes=True) if compression else data
        yield length.to_bytes(_PREFIX_BYTES, "little") + body


def joined(chunks: Iterable[bytes], n_chunks: int, source: str) -> pa.Buffer:
    """Several chunks go to a file with no name, which is mapped and so needs no memory."""
    pieces = (_unpacked(chunk, source) for chunk in chunks)
    if n_chunks <= 1:
        return pa.py_buffer(b"".join(pieces))
    with scratch_file() as file:
        file.writelines(pieces)
        file.flush()
        return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _unpacked(chunk: bytes, source: str) -> bytes | memoryview:
    length, body = (
        int.from_bytes(chunk[:_PREFIX_BYTES], "little"),
        memoryview(chunk)[_PREFIX_BYTES:],
    )
    with formats.parsing(source, "a whole object"):
        if length > CHUNK_BYTES:
            raise ValueError("a chunk is too long")
        return pa.decompress(body, length, "zstd", asbytes=True) if length else body


def download(store: ObjectStore, items: Sequence[Item], catalog: str | None) -> Iterator[bytes]:
    """All chunks of these items, in order."""
    for wanted in _calls(items):
        for chunk in store.chunks(wanted, catalog):
            if chunk is None:
                raise ChangedError
            yield chunk


def _calls(items: Sequence[Item]) -> Iterator[list[tuple[str, int]]]:
    wanted: list[tuple[str, int]] = []
    size = 0
    for item in items:
        for place in range(item.n_chunks):
            wanted.append((item.content_id, place))
            size += max(item.size // item.n_chunks, 1024)
            if size >= CALL_BYTES:
                yield wanted
                wanted, size = [], 0
    if wanted:
        yield wanted


class Upload:
    """Gathers the items of one save. What it staged and did not save is dropped on leaving."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._items: list[Item] = []
        self._pending: list[Chunk] = []
        self._pending_bytes = 0
        self._staged: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._staged:
            with suppress(DatabaseError):  # a later save drops them then
                self._store.discard(self._staged)

    def add(self, name: str, author: str, summary: Summary, chunks: Iterable[bytes]) -> None:
        content_id, size, n_chunks = uuid.uuid4().hex, 0, 0
        for content in chunks:
            if self._pending_bytes >= CALL_BYTES:
                self._staged.update(chunk.content_id for chunk in self._pending)
                self._store.stage(self._pending)
                self._pending, self._pending_bytes = [], 0
            self._pending.append(Chunk(content_id, n_chunks, content))
            self._pending_bytes += len(content)
            size, n_chunks = size + len(content), n_chunks + 1
        self._items.append(Item(name, author, *summary, size, content_id, n_chunks))

    def save(self, datastore: Bundle, if_exists: IfExists) -> list[str]:
        """The names of the objects that appending replaced."""
        replaced = self._store.save(DATASTORE, datastore, if_exists, self._items, self._pending)
        if replaced is None:
            raise taken(DATASTORE, datastore.name)
        self._staged.clear()
        return replaced
