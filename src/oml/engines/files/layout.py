"""Where the table starts and ends among a file's rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from oml.engines.files.options import listed, option
from oml.engines.files.staging import SPACES, Stage, check_width, tidy

HEAD_ROWS = 100
TAIL_ROWS = 5

_FIGURE = re.compile(r"[-+($€£¥]*\d[-+\d.,:/ TZeE%)]*")
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|total général"
    r"|合計|総計|小計|計)( ?[:：]| \(.*\))?",
    re.IGNORECASE,
)


class Record(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    line: int  # 0 if the file has none
    names: list[str]


def non_empty(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if any(cell.strip(SPACES) for cell in record.cells))


def extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip(SPACES)), 0)


def split_header(
    records: Iterator[Record], header_row: int | None, unit: str
) -> tuple[Header, Iterator[Record]]:
    """The header and the records below it. `unit` is what the file has: 'line' or 'row'."""
    records = (record for record in records if record.line >= (header_row or 0))
    head = []
    for record in islice(records, HEAD_ROWS):
        check_width(len(record.cells))
        head.append(record)
    if header_row and (not head or head[0].line != header_row):
        raise ValueError(f"{option('header_row', header_row)} names an empty {unit}.")
    if not head:
        raise ValueError("it is empty.")
    if header_row == 0:
        return Header(0, [""] * len(head[0].cells)), chain(head, records)
    at = 0 if header_row else _find_header(head, unit)
    header = Header(head[at].line, [tidy(cell) for cell in head[at].cells])
    return header, chain(head[at + 1 :], records)


def _find_header(head: list[Record], unit: str) -> int:
    filled = [{i for i, cell in enumerate(r.cells) if cell.strip(SPACES)} for r in head]
    widest = max(filled, key=len)

    def is_title(at: int) -> bool:
        # A data frame's index is saved as a first column without a name.
        if filled[at] in (widest, widest - {0}):
            return False
        if 2 * len(filled[at]) <= len(widest):
            return True
        # Export details or group names can fill much of a narrow table's width.
        full = filled.index(widest)
        return at < full < len(head) - 1 and _names_figures(head[full].cells, head[full + 1].cells)

    at = next(at for at in range(len(head)) if not is_title(at))
    below = head[min(at + 1, len(head) - 1)]
    if _is_data(head[at].cells, below.cells):
        line = head[at].line
        raise ValueError(
            f"{unit} {line} looks like data, not column names: {listed(head[at].cells[:5])}. "
            f"Give the {unit} of the names, as in {option('header_row', line)}, "
            f"or {option('header_row', 0)} if there are none."
        )
    return at


def _figures(cells: list[str]) -> dict[int, str]:
    """The cells that look like numbers or dates, by position."""
    return {i: text for i, cell in enumerate(cells) if _FIGURE.fullmatch(text := cell.strip())}


def _names_figures(cells: list[str], below: list[str]) -> bool:
    """Whether a row has only words, and stands above numbers or dates."""
    words = {i for i, cell in enumerate(cells) if cell.strip().upper() not in ("NA", "N/A", "NULL")}
    return not _figures(cells) and bool(words & _figures(below).keys())


def _is_data(cells: list[str], below: list[str]) -> bool:
    figures = list(_figures(cells).values())
    years = all(re.fullmatch(r"(19|20)\d\d", text) for text in figures)
    positions = figures == [str(i) for i in range(sum(map(bool, cells)))]
    if not figures or (len(set(figures)) > 1 and (years or positions)):
        return False
    above_figures = [cells[i].strip() for i in _figures(below) if i < len(cells)]
    return 2 * len(_figures(above_figures)) > sum(map(bool, above_figures))


def sample_of(head: list[Record], footer_rows: int | None) -> list[list[str]]:
    """Those of the first rows below the header that cannot be in the footer."""
    return [record.cells for record in head[: max(len(head) - (footer_rows or 0), 0)]]


def footer_advice(n_rows: int) -> str:
    return f"If the table ends above it, pass {option('footer_rows', n_rows)}"


def cut_footer(stage: Stage, footer_rows: int | None) -> None:
    """Drop the footer of the file just staged, or refuse last rows that may not be data."""
    part = stage.parts[-1]
    n_rows = stage.n_rows - part.first_row
    if footer_rows is not None:
        if footer_rows > n_rows:
            raise ValueError(
                f"{option('footer_rows', footer_rows)} is more than its {n_rows} rows."
            )
        stage.truncate(stage.n_rows - footer_rows)
        return
    tail = stage.rows(stage.n_rows - min(n_rows, 4 * TAIL_ROWS), stage.n_rows)
    end = len(tail)
    while end > 1 and _is_footer(tail[end - 1], tail[: end - 1], stage):
        end -= 1
    if n_footer := len(tail) - end:
        raise ValueError(
            f"{part.place(n_rows - n_footer)} looks like a total or a note, not data: "
            f"{listed([cell for cell in tail[end] if cell][:5])}. {footer_advice(n_footer)}; "
            f"to read it as data, {option('footer_rows', 0)}."
        )


def _is_footer(row: list[str], above: list[list[str]], stage: Stage) -> bool:
    filled = [cell for cell in row if cell]
    if _TOTAL.fullmatch(filled[0]):
        return True
    if len(filled) == 1 and " " in filled[0] and not _figures(filled):
        body = above[: max(1, len(above) - TAIL_ROWS)]
        # In a table of two columns, a name beside an empty cell is an ordinary row.
        return all(sum(map(bool, other)) > (1 if _figures(other[:1]) else 2) for other in body)
    is_unlabelled = not row[0] and len(above) > 1 and all(other[0] for other in above)
    return is_unlabelled and any(_is_sum(i, text, stage) for i, text in _figures(row).items())


def _is_sum(column: int, text: str, stage: Stage) -> bool:
    """Whether a cell is half of the sum of its column in the file just staged."""
    cells = f"SELECT c{column} AS cell FROM {stage.table} OFFSET {stage.parts[-1].first_row}"
    value = "nullif(TRY_CAST(replace({}::VARCHAR, ',', '.') AS DOUBLE), 'nan')"
    total, own = f"sum({value.format('cell')})", value.format("$1")
    others = f"count(nullif({value.format('cell')}, 0)) > 2"
    sql = f"SELECT {others} AND abs({total} - 2 * {own}) < 1e-9 * abs({own}) FROM ({cells})"
    return bool(stage.query(sql, text)[0][0])
