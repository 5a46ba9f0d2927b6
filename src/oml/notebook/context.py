"""The notebook's `z`."""

import sys
from typing import Any

import pandas as pd

from oml.core.vector import Vector

MAX_ROWS = 1000


class NotebookContext:
    def show(self, data: Any, max_rows: int = MAX_ROWS) -> None:
        """Show a frame with no index: as a table in Jupyter, and as aligned text elsewhere."""
        if not isinstance(data, Vector | pd.DataFrame | pd.Series):
            print(data)
            return
        first = data.head(max_rows + 1)
        if isinstance(first, Vector):
            names = first._frame(first._items).columns
            rows = first._frame(first._items).pull(aslist=True)
        else:
            table = pd.DataFrame(first)
            names, rows = list(table.columns), list(table.itertuples(index=False))
        cells = pd.DataFrame(
            [[" ".join(str(value).splitlines()) for value in row] for row in rows[:max_rows]],
            columns=names,
        )
        if _in_jupyter():
            with pd.option_context("display.max_colwidth", None):
                html = cells.to_html(index=False, classes=["tex2jax_ignore", "mathjax_ignore"])
            sys.modules["IPython.display"].display_html(html, raw=True)
        else:
            with pd.option_context("display.unicode.east_asian_width", True):
                print(cells.to_string(index=False) if rows else "  ".join(map(str, names)))
        if len(rows) > max_rows:
            print(f"Only the first {max_rows:,} rows are shown.")


def _in_jupyter() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
