"""Shows a frame as pandas would, fetching only the rows that are shown."""

from collections.abc import Callable

import pandas as pd

from oml.core.pulling import pull_frame
from oml.core.vector import Vector


def as_text(frame: Vector) -> str:
    return _rendered(frame, repr)


def as_html(frame: Vector) -> str:
    return _rendered(frame, pd.DataFrame._repr_html_)


def _rendered(frame: Vector, render: Callable[[pd.DataFrame], str]) -> str:
    def pull(part: Vector) -> pd.DataFrame:
        return pull_frame(part._engine, part._query, part._names)

    # With display.max_rows at 0, pandas fits the terminal, which has fewer lines than this.
    max_rows = pd.get_option("display.max_rows")
    enough = None if max_rows is None else max_rows or 500
    n_rows = len(frame)
    if enough is None or n_rows <= 2 * enough:
        return render(pull(frame))
    last = pull(frame.tail(enough)).set_axis(range(n_rows - enough, n_rows))
    text = render(pd.concat([pull(frame.head(enough)), last]))
    before, dimensions, after = text.rpartition(f"{2 * enough} rows ")
    return f"{before}{n_rows} rows {after}" if dimensions else text
