"""From a path to a typed table."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from oml.engines.files.cells import Column, survey
from oml.engines.files.columns import column_sql
from oml.engines.files.delimited import stage_delimited
from oml.engines.files.json_records import stage_json
from oml.engines.files.numbers import is_plain
from oml.engines.files.options import ReadOptions, listed, option, shown
from oml.engines.files.staging import Stage, tidy
from oml.engines.files.text import NOT_TEXT, TextFile
from oml.engines.files.workbook import SIGNATURES, stage_workbook

if TYPE_CHECKING:
    import duckdb

_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")


def load_file(
    cursor: "duckdb.DuckDBPyConnection", path: str, table: str, options: ReadOptions
) -> list[str]:
    """Read a file, or the files that match a pattern, into a new table.

    `table` is a quoted name. Its columns are c0, c1, ... and its rows are in file order.
    Returns the columns' own names. On failure, nothing is left behind.
    """
    misjudged: set[int] = set()
    while True:
        stage = Stage(cursor, partial(_needs_text, options, misjudged))
        try:
            formats = {_stage_file(stage, file, options) for file in expand(path)}
            in_force = replace(options, decimal=".") if "json" in formats else options
            columns = survey(stage, _distinct(stage.names), in_force)
            as_text = _text_columns(columns, path, options)
            # A column that only started with plain numbers is read again, as text.
            wrong = {i for i in stage.numbers if i in as_text or not is_plain(columns[i])}
            if not wrong:
                return _store(stage, table, columns, as_text, formats)
            misjudged |= wrong
        finally:
            stage.drop()


def _needs_text(options: ReadOptions, misjudged: Collection[int], index: int, name: str) -> bool:
    changes_numbers = options.decimal == "," or re.search(r"(?i)\d|inf", "".join(options.missing))
    is_text = name in options.text_columns or options.expects_text(name)
    return bool(index in misjudged or is_text or changes_numbers)


def _text_columns(columns: list[Column], path: str, options: ReadOptions) -> set[int]:
    names = [column.name for column in columns]
    named = {_find_column(name, names, path) for name in options.text_columns}
    return named | {column.index for column in columns if options.expects_text(column.name)}


def _store(
    stage: Stage, table: str, surveyed: list[Column], as_text: set[int], formats: set[str]
) -> list[str]:
    not_text = {c.index for c in surveyed if c.options.expects_text(c.name) is False}
    # Where commas separate the fields, they are not the decimal mark.
    usual_mark = "." if formats <= {",", "json"} else None
    # A column with neither a name nor values is padding.
    columns = [c for c in surveyed if stage.names[c.index] or c.counts.keys() - {"null"}]
    columns = columns or surveyed
    values = column_sql(columns, as_text, not_text, usual_mark, "workbook" not in formats)
    select = ", ".join(f"{value} AS c{i}" for i, value in enumerate(values))
    stage.query(f"CREATE TABLE {table} AS SELECT {select} FROM {stage.table}")
    return [column.name for column in columns]


def expand(path: str) -> list[str]:
    full = os.path.expanduser(path)
    if os.path.isdir(full):
        pattern = os.path.join(path, "*.csv")
        raise ValueError(f"{path}: it is a folder. Name a file, or a pattern such as {pattern}.")
    found = [full] if os.path.isfile(full) else sorted(glob.glob(full, recursive=True))
    if files := list(filter(os.path.isfile, found)):
        return files
    raise FileNotFoundError(f"{path}: there is no such file.")


def _stage_file(stage: Stage, path: str, options: ReadOptions) -> str:
    """Stage one file, and return its format: 'workbook', 'json' or the delimiter."""
    try:
        # Content comes before the name: many an exported '.xls' is tab-separated text.
        with open(path, "rb") as raw:
            is_workbook = raw.read(4) in SIGNATURES
        if is_workbook:
            stage_workbook(stage, path, options)
            return "workbook"
        file = TextFile.at(path, options.encoding)
        with file.open() as text:
            start = text.read(4096)
        if len(_CONTROL.findall(start)) > len(start) / 20:
            raise ValueError(NOT_TEXT)
        if _MARKUP_START.match(start):
            raise ValueError("it holds HTML or XML. Save the table as CSV or xlsx.")
        if _JSON_NAME.search(path) or _JSON_START.match(start):
            stage_json(stage, file, options)
            return "json"
        return stage_delimited(stage, file, options)
    except UnicodeError as error:
        advice = f"Name its encoding with {option('encoding')}."
        raise ValueError(f"{path}: it is not valid text ({error}). {advice}") from error
    except OSError as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"{path}: it cannot be read ({cause}).") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error.__cause__


def _distinct(header: Sequence[str]) -> list[str]:
    """Name blank columns after their position, and number repeated names."""
    taken, names = set(header), {}
    for position, given in enumerate(header, 1):
        name = stem = given or f"column{position}"
        copy = 1
        while name in names or (name != given and name in taken):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = position
    return list(names)


def _find_column(wanted: str, names: list[str], path: str) -> int:
    if wanted in names:
        return names.index(wanted)
    found = [i for i, name in enumerate(names) if name.casefold() == tidy(wanted).casefold()]
    if len(found) != 1:
        raise ValueError(
            f"{path}: {option('text_columns')} names {shown(wanted)}, "
            f"which is not one of its columns: {listed(names)}."
        )
    return found[0]
