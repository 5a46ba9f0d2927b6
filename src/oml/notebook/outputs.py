"""What a paragraph shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal
from unicodedata import east_asian_width

import pandas as pd

MAX_ROWS = 1000


@dataclass(frozen=True)
class Text:
    text: str
    kind: Literal["stdout", "stderr", "warning", "html"] = "stdout"


@dataclass(frozen=True)
class Image:
    png: bytes


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: list[list[str]]
    # Whether the data has more rows than these.
    cut: bool = False

    @classmethod
    def of(
        cls, names: Iterable[object], rows: Sequence[Iterable[object]], max_rows: int = MAX_ROWS
    ) -> "Table":
        return cls(_cells(names), [_cells(row) for row in rows[:max_rows]], len(rows) > max_rows)

    @classmethod
    def parse(cls, text: str) -> "Table":
        """From lines of tab-separated cells, of which the first has the names."""
        lines = [line.split("\t") for line in text.removesuffix("\n").split("\n")]
        width = max(map(len, lines))
        names, *rows = (line + [""] * (width - len(line)) for line in lines)
        return cls(names, rows)

    @property
    def note(self) -> str:
        return f"Only the first {len(self.rows):,} rows are shown." if self.cut else ""

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=self.names, dtype=object)

    def __str__(self) -> str:
        if not self.rows:
            return "  ".join(self.names)
        # pandas' `to_string` takes half a second for the most rows that are shown.
        columns = map(_aligned, zip(self.names, *self.rows, strict=True))
        lines = map(" ".join, zip(*columns, strict=True))
        return "\n".join(filter(None, [*lines, self.note]))


Output = Text | Table | Image


def _aligned(cells: Sequence[str]) -> list[str]:
    """To the right, where an East Asian character takes the room of two."""
    cells = [cell.replace("\t", r"\t") for cell in cells]
    widths = [
        len(cell) if cell.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in cell)
        for cell in cells
    ]
    widest = max(widths)
    return [" " * (widest - width) + cell for cell, width in zip(cells, widths, strict=True)]


def _cells(values: Iterable[object]) -> list[str]:
    return [" ".join(str(value).splitlines()) for value in values]
