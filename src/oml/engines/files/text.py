"""A file's bytes as text."""

import codecs
import glob
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import pyarrow as pa

from oml.engines.files.options import option

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp932"]
_BLOCK = 1 << 18

NOT_TEXT = (
    "it is not text in UTF-8, UTF-16, Windows-1252 or Shift JIS, nor a workbook. "
    f"If it is text in another encoding, name that with {option('encoding')}. "
    "If it is gzipped, its name must end in .gz."
)


@dataclass(frozen=True)
class TextFile:
    path: str
    encoding: str

    @classmethod
    def at(cls, path: str, encoding: str | None) -> "TextFile":
        if encoding is None:
            import chardet

            encoding = chardet.detect(_sample(path), include_encodings=_ENCODINGS)["encoding"]
            if encoding is None:
                raise ValueError(NOT_TEXT)
        name = codecs.lookup(encoding).name
        return cls(path, "utf-8-sig" if name == "utf-8" else name)

    def open(self) -> IO[str]:
        """The text, with every kind of line end as a line feed."""
        return io.TextIOWrapper(_unpacked(self.path), self.encoding)

    @contextmanager
    def for_duckdb(self) -> Iterator[str]:
        """A pattern that matches only a plain UTF-8 file with this text."""
        with _stream(self.path) as stream:
            is_plain = stream.seekable() and stream.read(3) != codecs.BOM_UTF8
        if is_plain and self.encoding == "utf-8-sig":
            yield glob.escape(os.path.abspath(self.path))
            return
        with tempfile.TemporaryDirectory(prefix="oml-") as folder:
            copy = os.path.join(folder, "text")
            with self.open() as source, open(copy, "w", encoding="utf-8", newline="") as target:
                shutil.copyfileobj(source, target)
            yield glob.escape(copy)


def _stream(path: str) -> pa.NativeFile:
    return pa.input_stream(path, "gzip" if path.lower().endswith(".gz") else None)


def _unpacked(path: str) -> IO[bytes]:
    return io.BufferedReader(_stream(path))


def _sample(path: str) -> bytes:
    """The first cells that are not plain ASCII. Among all the digits, they would go unnoticed."""
    with _unpacked(path) as file:
        while (block := file.read(_BLOCK) + file.readline(_BLOCK)) and block.isascii():
            pass
    cells = dict.fromkeys(re.split(rb"[\r\n\t,;]", block))
    return b"".join(cell + b"\n" for cell in cells if not cell.isascii())
