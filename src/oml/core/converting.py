"""Changes a column's type, with the same rules on every engine."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from oml.core import summaries
from oml.core.vector import Vector
from oml.sql import functions as fn
from oml.sql import lookups, maths, texts, time_formats
from oml.sql.expressions import Expr
from oml.sql.types import Type

_PYTHON_TYPES = {
    datetime.datetime: Type.TIMESTAMP,
    datetime.timedelta: Type.INTERVAL,
    "string": Type.TEXT,
    "str": Type.TEXT,
}
_KINDS = {
    "b": Type.BOOLEAN,
    "i": Type.INTEGER,
    "u": Type.INTEGER,
    "f": Type.FLOAT,
    "U": Type.TEXT,
    "S": Type.BYTES,
    "M": Type.TIMESTAMP,
    "m": Type.INTERVAL,
}
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def type_named(dtype: Any) -> Type:
    """The type for a series class, a Python type, or a dtype of pandas or NumPy."""
    if isinstance(dtype, type) and issubclass(dtype, Vector):
        found = getattr(dtype, "_type", None)
    elif (found := _PYTHON_TYPES.get(dtype)) is None and dtype is not None:
        parsed = pd.api.types.pandas_dtype(dtype)
        found = Type.TEXT if isinstance(parsed, pd.StringDtype) else _KINDS.get(parsed.kind)
        if isinstance(parsed, pd.DatetimeTZDtype):
            found = None
    if found is None:
        raise TypeError(
            f"Cannot convert to {dtype!r}. Use int, float, bool, str, bytes, datetime, or a "
            "series class such as oml.Float."
        )
    return found


class _Doubtful(NamedTuple):
    """A conversion that gives NULL for a value that is not what is `wanted`."""

    value: Expr
    wanted: str
    # If this holds in any row, all of the times get a zone.
    has_offset: Expr | None = None


def converted(data: Vector, types: Sequence[Type], errors: str = "raise") -> list[Expr]:
    """Each column in its type."""
    made = [_conversion(*pair) for pair in zip(data._columns, types, strict=True)]
    return _checked(data, made, errors)


def _conversion(column: Expr, type_: Type) -> Expr | _Doubtful:
    match column.type, type_:
        case source, _ if source is type_ or source.family is type_ is Type.TIMESTAMP:
            return column
        case Type.BOOLEAN, Type.TEXT:
            return fn.case([(column, "True"), (fn.not_(column), "False")])
        case (Type.BOOLEAN, Type.INTEGER | Type.FLOAT) | (Type.INTEGER, Type.FLOAT):
            return fn.cast(column, type_)
        case Type.INTEGER | Type.FLOAT, Type.TEXT:
            return fn.cast(column, type_)
        case Type.INTEGER | Type.FLOAT, Type.BOOLEAN:
            return fn.compare(column, "<>", 0)
        case Type.DATE | Type.TIMESTAMP | Type.ZONED_TIMESTAMP, Type.TEXT:
            return time_formats.formatted(column, None)
        case Type.TEXT, Type.BYTES:
            return texts.encode(column)
        case Type.BYTES, Type.TEXT:
            return texts.decode(column)
        case Type.FLOAT, Type.INTEGER:
            return _Doubtful(maths.as_integer(column), "a whole number of 64 bits")
        case Type.TEXT, Type.INTEGER | Type.FLOAT:
            wanted = "a number" if type_ is Type.FLOAT else "a whole number of 64 bits"
            return _Doubtful(texts.as_number(column, type_), wanted)
        case Type.TEXT, Type.BOOLEAN:
            words, truths = (list(map(fn.constant, side)) for side in (_TRUTHS, _TRUTHS.values()))
            value = lookups.recoded(fn.trimmed_lower_case(column), words, truths, fn.null(type_))
            return _Doubtful(value, "true, false, 1 or 0")
        case Type.TEXT, Type.TIMESTAMP:
            value, has_offset = time_formats.parsed_iso(column)
            wanted = "an ISO date or time (for others, use Datetime.strptime)"
            return _Doubtful(value, wanted, has_offset)
    raise TypeError(f"Cannot convert {column.type.value} values to {type_.value} values.")


def _coerces(errors: str) -> bool:
    if errors not in ("raise", "coerce"):
        raise ValueError(f"errors must be 'raise' or 'coerce'; got {errors!r}.")
    return errors == "coerce"


def checked(series: Vector, value: Expr, wanted: str, errors: str) -> Expr:
    """`value`, made from the series. Unless `errors` is 'coerce', none may be lost on the way."""
    return _checked(series, [_Doubtful(value, wanted)], errors)[0]


def _checked(data: Vector, made: Sequence[Expr | _Doubtful], errors: str) -> list[Expr]:
    values = [each.value if isinstance(each, _Doubtful) else each for each in made]
    coerces = _coerces(errors)
    doubts = {place: each for place, each in enumerate(made) if isinstance(each, _Doubtful)}
    asked = [_questions(doubt, data._columns[place], coerces) for place, doubt in doubts.items()]
    for (place, doubt), found in zip(doubts.items(), summaries.compute(data, asked), strict=True):
        name = data._names[place]
        if not pd.isna(lost := found.get("lost")):
            raise ValueError(
                f"{f'Column {name!r}' if name else 'The series'} holds {lost!r}, which is not "
                f"{doubt.wanted}. Pass errors='coerce' to make such values missing."
            )
        value = fn.cast(doubt.value, Type.ZONED_TIMESTAMP) if found.get("offsets") else doubt.value
        values[place] = value if coerces else fn.where_present(value, data._columns[place])
    return values


def _questions(doubt: _Doubtful, column: Expr, coerces: bool) -> dict[str, Expr]:
    asked = {}
    if not coerces:
        asked["lost"] = fn.aggregate("min", fn.case([(fn.is_null(doubt.value), column)]))
    if doubt.has_offset is not None:
        asked["offsets"] = fn.count_where(doubt.has_offset)
    return asked
