"""A run as one self-contained HTML page."""

import base64
import hashlib
import re

from oml.core.pages import templates
from oml.notebook import markdown
from oml.notebook.forms import with_defaults
from oml.notebook.outputs import Table
from oml.notebook.results import Run

_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|-?inf")
_MISSING = ("", "None", "nan", "NaT", "<NA>")
# The page's only script. Frames run none, so they cannot say how tall they are.
_FIT_FRAMES = """
const fit = () => document.querySelectorAll("iframe").forEach((frame) => {
  frame.style.height = `${frame.contentDocument.documentElement.offsetHeight + 2}px`;
});
addEventListener("load", fit);
addEventListener("resize", fit);
"""


def render(run: Run) -> str:
    environment = templates(__package__)
    environment.filters.update(
        base64=_base64,
        markdown=lambda source: markdown.as_html(with_defaults(source, strict=False)),
        number_columns=_number_columns,
    )
    return environment.get_template("page.html").render(
        run=run,
        script=_FIT_FRAMES,
        script_hash=_base64(hashlib.sha256(_FIT_FRAMES.encode()).digest()),
    )


def _number_columns(table: Table) -> list[bool]:
    columns = ([row[place] for row in table.rows] for place in range(len(table.names)))
    filled = ([cell for cell in cells if cell not in _MISSING] for cells in columns)
    return [bool(cells) and all(map(_NUMBER.fullmatch, cells)) for cells in filled]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
