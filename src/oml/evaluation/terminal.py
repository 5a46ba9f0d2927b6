"""A sheet as plain text."""

import textwrap
import unicodedata
from collections.abc import Sequence

from oml.evaluation import formats
from oml.evaluation.sheet import Matrix, Sheet, Table

_WIDTH = 96
# Spelled in ASCII, so that our own words print on any console.
_PLAIN = str.maketrans({"×": "x", "²": "2", "·": "|", "…": "..."})


def render(sheet: Sheet) -> str:
    blocks = [f"{sheet.title}\n{sheet.subtitle}", _wrapped(" ".join(sheet.verdict))]
    if sheet.warnings:
        warnings = (formats.text(warning, 1000) for warning in sheet.warnings)
        blocks.append("\n".join(_wrapped(f"Warning: {warning}", "  ") for warning in warnings))
    if sheet.figures:
        rows = [["", "Value", "95% interval"]]
        rows += [[figure.name, figure.value, figure.interval] for figure in sheet.figures]
        reasons = ["", *("" if figure.defined else figure.meaning for figure in sheet.figures)]
        lines = zip(_aligned(rows), reasons, strict=True)
        blocks.append("\n".join(f"{line.rstrip()}  {reason}".rstrip() for line, reason in lines))
    matrices = [_matrix_table(panel) for panel in sheet.panels if isinstance(panel, Matrix)]
    for table in filter(None, [sheet.summary, *matrices, *sheet.tables]):
        cut = table.caption.partition(" Shown: ")[2]
        title = f"{table.title} ({cut.removesuffix('.')})" if cut else table.title
        lines_of_table = _aligned([table.header, *table.rows])
        blocks.append("\n".join([title, *(line.rstrip() for line in lines_of_table)]))
    return "\n\n".join(blocks).translate(_PLAIN)


def _matrix_table(matrix: Matrix) -> Table:
    rows = [
        [name, *map(formats.count, counts)]
        for name, counts in zip(matrix.names, matrix.counts, strict=True)
    ]
    return Table(matrix.title, matrix.caption, ["actual \\ predicted", *matrix.names], rows)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    rows = [[cell.translate(_PLAIN) for cell in row] for row in rows]
    widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _columns(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        lines.append("  ".join(["", row[0] + gaps[0], *cells]))
    return lines


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
