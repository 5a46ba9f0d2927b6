"""Stage JSON Lines, or a JSON array of objects."""

import json
import re

from oml.engines.files.options import ReadOptions, shown
from oml.engines.files.samples import SAMPLE_ROWS
from oml.engines.files.staging import Stage, check_width, tidy
from oml.engines.files.text import TextFile

_EXPECTED = "Expected one object on each line, or one array of objects."


def stage_json(stage: Stage, file: TextFile, options: ReadOptions) -> None:
    import duckdb

    options.refuse(["delimiter", "decimal", "sheet", "header_row", "footer_rows"], "a JSON file")
    objects = "read_json_objects($1, compression='uncompressed', hive_partitioning=false)"
    try:
        with file.for_duckdb() as pattern:
            keys = _keys(stage, objects, pattern)
            # An object's keys have no order, so later files follow the first.
            order = {name: i for i, name in enumerate(stage.names)}
            keys.sort(key=lambda key: order.get(tidy(key), len(order)))
            pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
            # Without the unnest, a filter on the cells would parse each record a second time.
            cells = f"SELECT unnest([json_extract_string(json, $2)]) AS cells FROM {objects}"
            head = stage.query(f"{cells} LIMIT {SAMPLE_ROWS}", pattern, pointers)
            sample = [[cell or "" for cell in row] for (row,) in head]
            names = list(map(tidy, keys))
            stage.begin_file(file.path, names, lambda row: f"record {row + 1}", sample)
            columns = ", ".join(f"cells[{i + 1}] AS c{i}" for i in range(len(keys)))
            stage.insert(f"(SELECT {columns} FROM ({cells}))", len(keys), pattern, pointers)
    except duckdb.InvalidInputException as error:
        cause = re.sub(r'^.*? in file ".*?",? ', "", str(error).splitlines()[0]).strip(" .")
        problem = _bad_line(file) or f"it is not valid JSON ({cause})"
        raise ValueError(f"{problem}. {_EXPECTED}") from error


def _bad_line(file: TextFile) -> str | None:
    """The fault in JSON Lines. DuckDB's own message counts neither lines nor records exactly."""
    with file.open() as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line.startswith("[") or line == "{":
                return None
            try:
                json.loads(line or "0")
            except json.JSONDecodeError as error:
                return f"line {number} is not valid JSON ({error.msg}): {shown(line)}"
    return None


def _keys(stage: Stage, objects: str, pattern: str) -> list[str]:
    """Every key, in order of first use."""
    shapes = stage.query(
        f"""SELECT keys, min(n), min(other) FROM (
                SELECT row_number() OVER () AS n, json_keys(json) AS keys,
                    CASE WHEN NOT starts_with(json, '{{') THEN json::VARCHAR END AS other
                FROM {objects})
            GROUP BY keys ORDER BY 2""",
        pattern,
    )
    keys: dict[str, None] = {}
    for shape, _, other in shapes:
        if other is not None:
            raise ValueError(f"it holds {shown(other)}, which is not an object. {_EXPECTED}")
        keys.update(dict.fromkeys(shape))
        check_width(len(keys))
    if not keys:
        raise ValueError("it is empty.")
    return list(keys)
