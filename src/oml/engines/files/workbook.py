"""Stage one sheet of a workbook: xlsx, xlsm, xlsb, xls or ods."""

import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

from oml.engines.files.layout import Record, cut_footer, non_empty, sample_of, split_header
from oml.engines.files.options import ReadOptions, listed, option, shown
from oml.engines.files.samples import SAMPLE_ROWS
from oml.engines.files.staging import Stage, check_width

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def stage_workbook(stage: Stage, path: str, options: ReadOptions) -> None:
    from python_calamine import CalamineError, CalamineWorkbook

    options.refuse(["encoding", "delimiter"], "a workbook")
    try:
        with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _choose_sheet(book, options.sheet)
    except CalamineError as error:
        raise ValueError(
            f"it cannot be opened as a workbook ({error}). It may be damaged, too large, "
            "protected by a password, or a zip archive that must be unpacked first."
        ) from error
    check_width(sheet.width)
    header, body = split_header(non_empty(_records(sheet)), options.header_row, "row")
    lines, head = array("l"), list(islice(body, SAMPLE_ROWS))

    def rows() -> Iterator[list[str]]:
        for record in chain(head, body):
            lines.append(record.line)
            yield record.cells

    sample = sample_of(head, options.footer_rows)
    stage.begin_file(path, header.names, lambda row: f"row {lines[row]}", sample)
    stage.insert_rows(rows(), len(header.names))
    cut_footer(stage, options.footer_rows)


def _choose_sheet(book: "CalamineWorkbook", wanted: str | int | None) -> "CalamineSheet":
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = book.sheet_names
    if wanted is not None:
        by_position = {str(i): name for i, name in enumerate(names, 1)}
        by_name = {name.strip().casefold(): name for name in names if isinstance(wanted, str)}
        key = str(wanted).strip().casefold()
        if (name := by_name.get(key) or by_position.get(key)) is None:
            raise ValueError(
                f"it has no sheet {wanted!r}. {option('sheet')} takes one of: {listed(names)}."
            )
        return book.get_sheet_by_name(name, load_merged_cells=False)
    visible = (
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    )
    filled = [sheet for sheet in visible if sheet.height]
    # A sheet of notes has a single column or row.
    filled = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if not filled:
        raise ValueError("it is empty.")
    if len(filled) > 1:
        raise ValueError(
            f"several sheets hold data: {listed([sheet.name for sheet in filled])}. "
            f"Choose one, as in {option('sheet', filled[0].name)}."
        )
    return filled[0]


def _records(sheet: "CalamineSheet") -> Iterator[Record]:
    for line, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        yield Record(line, [_number(c, line) if type(c) is float else str(c) for c in row])


def _number(value: float, line: int) -> str:
    if value.is_integer() and abs(value) < 2**64:
        if abs(value) < 2**53:
            return str(int(value))
        if float(f"{value:.15g}") != value:
            raise ValueError(
                f"row {line} has a number near {shown(f'{value:.15g}')} with more digits than a "
                "number cell keeps. Store it as text, or save the data as CSV."
            )
    text = repr(value)
    # Only a number typed as text can have a point between its thousands.
    return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
