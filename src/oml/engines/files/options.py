"""What a user can say about a file, and how messages name it."""

import io
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Settles what a file leaves open. Whatever is left out is worked out from the file.

    encoding     : a Python codec name, such as 'cp1250'
    delimiter    : one character, or 'tab'
    decimal      : '.' or ',', the decimal mark in numbers such as 1.234
    date_order   : 'dmy', 'mdy' or 'ymd', for dates such as 01/02/03
    sheet        : a sheet's name, or its position from 1
    header_row   : the line or row with the column names, from 1; 0 if there is none
    footer_rows  : how many non-empty rows at the end are not data
    text_columns : columns to keep as text
    missing      : more spellings of a missing value, for every column
    expected     : whether each column that a model takes is text; a few rows may not show that
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None
    footer_rows: int | None = None
    text_columns: Sequence[str] = ()
    missing: Sequence[str] = ()
    expected: Mapping[str, bool] | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        self._require("encoding", _is_encoding(self.encoding), "an encoding, such as 'cp1252'")
        self._require("delimiter", _is_delimiter(self.delimiter), "one character, or 'tab'")
        self._require("decimal", self.decimal in (".", ","), "'.' or ','")
        self._require("date_order", self.date_order in DATE_ORDERS, "'dmy', 'mdy' or 'ymd'")
        is_sheet = isinstance(self.sheet, str) or _is_count(self.sheet, least=1)
        self._require("sheet", is_sheet, "a sheet's name, or its position from 1")
        for name in ("header_row", "footer_rows"):
            self._require(name, _is_count(getattr(self, name), least=0), "a whole number from 0")
        for name in ("text_columns", "missing"):
            given = getattr(self, name)
            texts = [] if given is None else [given] if isinstance(given, str) else given
            valid = isinstance(texts, Collection) and all(isinstance(text, str) for text in texts)
            self._require(name, valid, "a string or a list of strings")
            object.__setattr__(self, name, tuple(texts))

    def given(self) -> list[str]:
        """The names of the options that are set."""
        options = (f for f in fields(self) if f.name != "expected")
        return [f.name for f in options if getattr(self, f.name) != f.default]

    def expects_text(self, name: str) -> bool | None:
        """None if nothing is expected of this column."""
        return self._expected_in_any_case.get(name.casefold())

    @cached_property
    def _expected_in_any_case(self) -> dict[str, bool]:
        return {name.strip().casefold(): text for name, text in (self.expected or {}).items()}

    def refuse(self, names: Collection[str], file_kind: str) -> None:
        """Fail if one of these options is set, since it would have no effect."""
        for name in self.given():
            if name in names:
                raise ValueError(f"{option(name)} does not apply to {file_kind}.")

    def _require(self, name: str, valid: bool, expected: str) -> None:
        value = getattr(self, name)
        if value is not None and not valid:
            raise ValueError(f"{option(name)} must be {expected}, not {value!r}.")


DATE_ORDERS = ("dmy", "mdy", "ymd")


def option(name: str, value: str | int | None = None) -> str:
    """An option as it is written in Python and on the command line."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{name}= ({flag})"
    return f"{name}={value!r} ({flag} {shlex.quote(' '.join(str(value).splitlines()))})"


def shown(value: str) -> str:
    """A user's value, short and on one line."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def listed(values: Sequence[str]) -> str:
    return ", ".join(map(shown, values[:20])) + (", ..." if len(values) > 20 else "")


def _is_encoding(name: str | None) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name or "")
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _is_delimiter(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value not in '"\r\n\0'


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value >= least
