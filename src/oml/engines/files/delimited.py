"""Stage a CSV file, whatever its delimiter."""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice

from oml.engines.files.layout import (
    HEAD_ROWS,
    TAIL_ROWS,
    Header,
    Record,
    cut_footer,
    extent,
    footer_advice,
    non_empty,
    sample_of,
    split_header,
)
from oml.engines.files.options import ReadOptions, option, shown
from oml.engines.files.samples import SAMPLE_ROWS
from oml.engines.files.staging import Stage
from oml.engines.files.text import TextFile

MAX_CELL_CHARACTERS = 16_000_000

# Commas come last, since they also occur in the names and numbers of other files.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)


def stage_delimited(stage: Stage, file: TextFile, options: ReadOptions) -> str:
    """Stage the file's rows, and return its delimiter."""
    options.refuse(["sheet"], "a CSV file")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    delimiter = options.delimiter or _find_delimiter(file)
    with closing(_records(file, delimiter)) as records:
        header, body = split_header(non_empty(records), options.header_row, "line")
        head = list(islice(body, SAMPLE_ROWS))
    first = head[0] if head else None

    def data(strict: bool) -> Iterator[Record]:
        return non_empty(_records(file, delimiter, strict, after=header.line))

    def place(row: int) -> str:
        return f"line {next(islice(data(strict=False), row, None)).line}"

    # Some programs end the header with a delimiter, some the rows, and some both.
    width = len(header.names)
    if first and extent(header.names) <= len(first.cells) and extent(first.cells) <= width:
        width = len(first.cells)
    sample = sample_of(head, options.footer_rows)
    stage.begin_file(file.path, (header.names + [""] * width)[:width], place, sample)
    if first and not _insert_regular(stage, file, delimiter, first, width):
        rows = _checked(data(strict=True), header, width, delimiter, options.footer_rows or 0)
        stage.insert_rows(rows, width)
    cut_footer(stage, options.footer_rows)
    return delimiter


def _find_delimiter(file: TextFile) -> str:
    with file.open() as text:
        lines = list(islice(filter(str.strip, text), HEAD_ROWS))
    if lines and (declared := _SEP_LINE.fullmatch(lines[0])):
        return declared[1]

    def regular_rows(delimiter: str) -> int:
        widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        width = max(widths, key=lambda width: (width * widths[width], width), default=1)
        return widths[width] if width > 1 else 0

    best = max(_DELIMITERS, key=regular_rows)
    return best if regular_rows(best) else ","


def _records(
    file: TextFile, delimiter: str, strict: bool = False, after: int = 0
) -> Generator[Record, None, None]:
    with file.open() as text:
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
        line = 1
        while True:
            try:
                cells = next(reader, None)
            except csv.Error as error:
                if line > after:
                    raise ValueError(
                        f"line {line} has a quoted value that does not end properly ({error!s}). "
                        'A quote inside quotes must be doubled: "17"" screen".'
                    ) from error
            else:
                if cells is None:
                    return
                is_sep_line = line == 1 and _SEP_LINE.fullmatch(delimiter.join(cells))
                if line > after:
                    yield Record(line, [] if is_sep_line else cells)
            line = reader.line_num + 1


def _insert_regular(
    stage: Stage, file: TextFile, delimiter: str, first: Record, width: int
) -> bool:
    """Let DuckDB read the rows, which is quickest. False if they are too irregular for it."""
    import duckdb

    # DuckDB skips records, not lines.
    with closing(_records(file, delimiter)) as records:
        earlier = next(i for i, record in enumerate(records) if record.line == first.line)
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width))
    # While '' means NULL, DuckDB accepts a row that an unquoted delimiter has shifted by one.
    relation = f"""read_csv(
        $1, delim=$2, skip={earlier}, columns={{{columns}}}, nullstr=chr(10), quote='"', escape='"',
        header=false, auto_detect=false, compression='none', hive_partitioning=false)"""
    start = stage.n_rows
    try:
        with file.for_duckdb() as pattern:
            stage.insert(relation, width, pattern, delimiter)
    except duckdb.InvalidInputException:
        return False
    # The header was found by another parser: the two must agree on where the data starts.
    if stage.holds(start, first.cells):
        return True
    stage.truncate(start)
    return False


def _checked(
    records: Iterator[Record], header: Header, width: int, delimiter: str, footer_rows: int
) -> Iterable[list[str]]:
    """Rows of `width` cells. One with more or fewer is refused, unless it is in the footer."""
    for record in records:
        cells = record.cells
        if len(cells) == width:
            yield cells
        elif len(cells) in (len(header.names), extent(header.names)) and extent(cells) <= width:
            yield (cells + [""] * width)[:width]
        else:
            rest = list(islice(chain([record], records), max(footer_rows, TAIL_ROWS) + 1))
            if len(rest) <= footer_rows:
                yield from (["footer"] * width for _ in rest)
                return
            advice = f"Correct the line, or check {option('delimiter')} and {option('header_row')}."
            if len(rest) <= TAIL_ROWS:
                advice += f" {footer_advice(len(rest))}."
            raise ValueError(
                f"line {record.line} has {len(cells)} field{'s' * (len(cells) > 1)} where the "
                f"table has {width}: {shown(delimiter.join(cells))}. {advice}"
            )
