"""Shows a frame as pandas would, fetching only the rows and columns that are shown."""

import re
import shutil
import sys
from collections.abc import Callable

import pandas as pd

from oml.core.pulling import pull_frame
from oml.core.vector import Vector


def as_text(frame: Vector) -> str:
    return _rendered(frame, repr)


def as_html(frame: Vector) -> str:
    return _rendered(frame, pd.DataFrame._repr_html_)


def _rendered(frame: Vector, render: Callable[[pd.DataFrame], str]) -> str:
    # With a limit of 0, pandas fits the terminal.
    width, height = shutil.get_terminal_size()
    most_rows = _limit("display.max_rows", height)
    most_columns = _limit("display.max_columns", width)
    n_rows, items = len(frame), frame._items
    if n_rows and len(items) > 2 * most_columns:
        items = items[:most_columns] + items[-most_columns:]

    def pull(part: Vector) -> pd.DataFrame:
        query = part._rows.select(column for _, column in items)
        return pull_frame(part._engine, query, [name for name, _ in items])

    if n_rows <= 2 * most_rows:
        table = pull(frame)
    else:
        last = pull(frame.tail(most_rows)).set_axis(range(n_rows - most_rows, n_rows))
        table = pd.concat([pull(frame.head(most_rows)), last])
    text = render(table)
    if table.shape == (n_rows, len(frame._names)):
        return text
    dimensions = rf"{len(table)} rows (.) {len(items)} columns(\]|</p>\s*(?:</div>)?)$"
    return re.sub(dimensions, rf"{n_rows} rows \1 {len(frame._names)} columns\2", text)


def _limit(option: str, of_terminal: int) -> int:
    value = pd.get_option(option)
    return sys.maxsize if value is None else value or of_terminal
