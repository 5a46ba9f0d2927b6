"""What a file's first rows suggest about its columns. It decides speed, and never a value.

A column that starts with plain numbers is staged as numbers, which spares storing its text and
sorting it into kinds. A row with any other spelling there keeps its text beside them.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

SAMPLE_ROWS = 100
# A double holds each of these exactly.
WHOLE = r"-?(?:0|[1-9][0-9]{0,14})"

_GAPS = ("NA", "N/A", "NaN", "nan", "NULL", "null")
# One match for many cells costs less than one for each. The pattern grows with their number.
_CELLS_PER_MATCH = 16


class Spelling(NamedTuple):
    """Numbers that say no more about their column than `example` does."""

    example: str
    pattern: str
    # What makes a number like the example.
    proof: str
    # The words for a missing value that stand among them.
    gaps: tuple[str, ...] = _GAPS

    @property
    def cell(self) -> str:
        return f"(?: *(?:{'|'.join((self.pattern, *self.gaps))}) *)?"

    def value_sql(self, cell: str) -> str:
        """NULL for an empty cell, and NaN for one of `gaps`."""
        number = f"TRY_CAST({cell} AS DOUBLE)"
        return f"coalesce({number}, if({cell} <> '', 'nan'::DOUBLE, NULL))" if self.gaps else number


_ANY = Spelling(
    "0.5",
    WHOLE + r"(?:\.[0-9]+)?(?:[eE][-+][0-9][0-9]?)?",
    r"^(?! *-?[1-9]\d{0,2}\.\d{3} *$).*\.0*[1-9]",  # 1.234 may be a number of thousands.
)
_SPELLINGS = (
    Spelling("1", WHOLE, r"\d"),
    Spelling("1.0", WHOLE + r"(?:\.(?:00?|0000+))?", r"\."),
    _ANY,
)


def spelling_of(cells: Sequence[str]) -> Spelling | None:
    """None unless the cells are plain numbers."""
    for spelling in _SPELLINGS:
        if all(map(re.compile(spelling.cell).fullmatch, cells)):
            is_proven = any(map(re.compile(spelling.proof).search, cells))
            gaps = tuple(gap for gap in _GAPS if gap in cells)
            return spelling._replace(gaps=gaps) if is_proven else None
    return None


def repeats(cells: Sequence[str]) -> bool:
    return 2 * len(set(cells)) <= len(cells)


def unusual_sql(spellings: Mapping[int, Spelling]) -> str:
    """A list of the text of these columns, or NULL in a row where all have their spelling."""
    indexes, tests = list(spellings), []
    for start in range(0, len(indexes), _CELLS_PER_MATCH):
        group = indexes[start : start + _CELLS_PER_MATCH]
        cells = ", ';', ".join(f"c{i}" for i in group)
        pattern = ";".join(spellings[i].cell for i in group)
        tests.append(f"regexp_full_match(concat({cells}), '{pattern}')")
    texts = ", ".join(f"c{i}" for i in indexes)
    return f"CASE WHEN NOT ({' AND '.join(tests)}) THEN [{texts}] END"


def as_text(number: float | None) -> str:
    """A plain spelling of a staged number."""
    if number is None:
        return ""
    return _GAPS[0] if math.isnan(number) else repr(number).removesuffix(".0")


def respelt(text: str) -> str:
    """A plain number or gap as `as_text` would give it back."""
    if not text or not re.fullmatch(_ANY.cell, text):
        return text
    return as_text(math.nan if text in _GAPS else float(text))
