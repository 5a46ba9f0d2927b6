"""The temporary table that holds every cell until the types are known."""

import unicodedata
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, Any

from oml.engines.files import samples
from oml.engines.files.options import shown

if TYPE_CHECKING:
    import duckdb

MAX_COLUMNS = 10_000
SPACES = " \t\r\n\0\u00a0\u202f\u3000\ufeff"
_BATCH_CELLS = 500_000


def literal(text: str) -> str:
    return "('" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "')"


def tidy(text: str) -> str:
    """Without surrounding spaces, with ordinary spaces inside and accents joined to letters."""
    return unicodedata.normalize("NFC", text.strip(SPACES).replace("\u00a0", " "))


def tidy_sql(cell: str) -> str:
    """The same in SQL, with NULL for an empty cell."""
    # Normalising all text would also replace the variant kanji that are used in names.
    accents = r"'[\x{300}-\x{36f}\x{3099}\x{309a}]'"
    joined = f"if(regexp_matches({cell}, {accents}), nfc_normalize({cell}), {cell})"
    return f"nullif(replace(trim({joined}, {literal(SPACES)}), chr(160), ' '), '')"


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


@dataclass(frozen=True)
class Part:
    """One file's share of the staged rows."""

    path: str
    first_row: int
    place: Callable[[int], str]  # From a row's position in the file's data to "line 12".


class Stage:
    """Columns c0, c1, ... with the non-empty rows of one or more files in order.

    They hold text, but for those in `numbers`, whose text is in the list `unusual` where a row
    needs it. `needs_text` says, from a column's position and name, that it cannot be among them.
    """

    def __init__(
        self, cursor: "duckdb.DuckDBPyConnection", needs_text: Callable[[int, str], bool]
    ) -> None:
        self.cursor = cursor
        self._needs_text = needs_text
        self.numbers: dict[int, samples.Spelling] = {}
        self.repetitive: set[int] = set()
        self.table = f"oml_stage_{uuid.uuid4().hex}"
        self.names: list[str] = []
        self.parts: list[Part] = []
        self.n_rows = 0

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return self.cursor.execute(sql, parameters).fetchall()

    def begin_file(
        self,
        path: str,
        names: Sequence[str],
        place: Callable[[int], str],
        sample: Sequence[Sequence[str]] = (),
    ) -> None:
        """Make room for a file's rows, which will include those of `sample`.

        A blank name stands for a column without one.
        """
        check_width(len(names))
        if not self.parts:
            self._create(names, sample)
        for i, (name, first) in enumerate(zip_longest(names, self.names, fillvalue="")):
            if name != first:
                raise ValueError(
                    f"column {i + 1} is {shown(name)}, but {shown(first)} in "
                    f"{self.parts[0].path}. Files read together need the same header."
                )
        for i in range(len(self.names), len(names)):
            self.query(f"ALTER TABLE {self.table} ADD COLUMN c{i} VARCHAR")
            self.names.append("")
        self.parts.append(Part(path, self.n_rows, place))

    def _create(self, names: Sequence[str], sample: Sequence[Sequence[str]]) -> None:
        self.names = list(names)
        for i, (name, cells) in enumerate(zip(names, zip(*sample, strict=False), strict=False)):
            if not self._needs_text(i, name) and (spelling := samples.spelling_of(cells)):
                self.numbers[i] = spelling
            elif samples.repeats(cells):
                self.repetitive.add(i)
        types = ("DOUBLE" if i in self.numbers else "VARCHAR" for i in range(len(names)))
        columns = ", ".join(f"c{i} {type_}" for i, type_ in enumerate(types))
        self.query(f"CREATE TEMP TABLE {self.table} (unusual VARCHAR[], {columns})")

    def insert(self, relation: str, width: int, *parameters: object) -> None:
        """Append the non-empty rows of a relation with text columns c0, c1, ..."""
        columns = ", ".join(f"c{i}" for i in range(width))
        # The first test settles nearly every row, and spares joining its cells.
        filled = (
            "CASE WHEN ascii(c0) BETWEEN 33 AND 126 THEN true "
            f"ELSE ltrim(concat({columns}), {literal(SPACES)}) <> '' END"
        )
        padding = "".join(f", NULL::VARCHAR AS c{i}" for i in range(width, len(self.names)))
        values = ", ".join(
            self.numbers[i].value_sql(f"c{i}") if i in self.numbers else f"nullif(c{i}, '')"
            for i in range(len(self.names))
        )
        unusual = samples.unusual_sql(self.numbers) if self.numbers else "NULL"
        sql = f"""INSERT INTO {self.table} SELECT {unusual}, {values}
            FROM (SELECT *{padding} FROM {relation} WHERE {filled})"""
        self.n_rows += self.query(sql, *parameters)[0][0]

    def insert_rows(self, rows: Iterable[Sequence[str]], width: int) -> None:
        """Append rows of `width` cells each."""
        import pyarrow as pa

        rows, view = iter(rows), f"{self.table}_rows"
        while batch := list(islice(rows, _BATCH_CELLS // width)):
            cells = pa.array(batch, pa.list_(pa.large_string(), width))
            self.cursor.register(view, pa.table({"cells": cells}))
            columns = ", ".join(f"cells[{i + 1}] AS c{i}" for i in range(width))
            try:
                self.insert(f"(SELECT {columns} FROM {view})", width)
            finally:
                self.cursor.unregister(view)

    def rows(self, start: int, stop: int) -> list[list[str]]:
        """The rows at these positions, with '' for an empty cell."""
        ids = self.query(f"SELECT rowid FROM {self.table} LIMIT {stop - start} OFFSET {start}")
        if not ids:
            return []
        # LIMIT on all columns takes time quadratic in their number.
        found = self.query(f"FROM {self.table} WHERE rowid BETWEEN {ids[0][0]} AND {ids[-1][0]}")
        return [self._texts(cells, unusual) for unusual, *cells in found]

    def _texts(self, cells: list[Any], unusual: list[str | None] | None) -> list[str]:
        for place, i in enumerate(self.numbers):
            cells[i] = unusual[place] if unusual else samples.as_text(cells[i])
        return [tidy(cell or "") for cell in cells]

    def holds(self, row: int, cells: Sequence[str]) -> bool:
        """Whether the row at this position starts with these cells."""
        wanted = [samples.respelt(tidy(cell)) for cell in cells]
        found = self.rows(row, row + 1)
        return bool(found) and list(map(samples.respelt, found[0][: len(cells)])) == wanted

    def truncate(self, n_rows: int) -> None:
        """Keep only the first rows."""
        first_cut = f"SELECT rowid FROM {self.table} LIMIT 1 OFFSET {n_rows}"
        self.query(f"DELETE FROM {self.table} WHERE rowid >= ({first_cut})")
        self.n_rows = n_rows

    def drop(self) -> None:
        self.query(f"DROP TABLE IF EXISTS {self.table}")
