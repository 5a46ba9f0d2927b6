"""Users' plain values as expressions."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oml.core.vector import Vector
from oml.sql import functions as fn
from oml.sql import lookups
from oml.sql.expressions import Constant, Expr
from oml.sql.types import Type

# They are written into the statement.
MAX_LISTED_VALUES = 100_000
_MANY_VALUES = 1000
_PLAIN_TYPES = {Type.INTEGER: int, Type.FLOAT: float, Type.TEXT: str}


def as_constant(value: Any, beside: Type) -> Expr:
    """A value that is to meet a column of the type `beside`. Beside times, text is an ISO time."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return fn.null(beside)
    if isinstance(value, str) and beside.family is Type.TIMESTAMP:
        try:
            value = pd.Timestamp.fromisoformat(value)
        except ValueError:
            raise ValueError(
                f"{value!r} is not an ISO date or time, such as '2024-01-31' or '2024-01-31 15:04'."
            ) from None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Series([value]).iloc[0]
    return fn.constant(value.item() if isinstance(value, np.generic) else value)


def keeping_integers(column: Expr, value: Expr) -> Expr:
    """Beside integers, 5.0 as 5. As floats, large integers would lose their last digits."""
    if column.type is Type.INTEGER and value.type is Type.FLOAT and isinstance(value, Constant):
        is_whole = value.value is not None and value.value.is_integer()
        if is_whole and -(2**63) <= value.value < 2**63:
            return fn.constant(int(value.value))
    return value


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Vector)


def as_constants(values: Any, beside: Type) -> list[Expr]:
    return [as_constant(value, beside) for value in _as_list(values)]


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iufU":
        values = values.tolist()
    values = list(values) if is_collection(values) else [values]
    if len(values) > MAX_LISTED_VALUES:
        raise ValueError(
            f"There are more than {MAX_LISTED_VALUES:,} values to look for. Put them in a frame, "
            "and merge with it."
        )
    return values


def is_in(column: Expr, values: Any) -> Expr:
    """See `Series.isin`."""
    values = _as_list(values)
    # NaN, which differs from itself, is how pandas lists a gap in any type.
    present = [v for v in values if v is not None and (type(v) is not float or v == v)]
    if column.type is Type.FLOAT:
        present = [float(v) if type(v) is int else v for v in present]
    if not _are_many_and_plain(present, column.type):
        return lookups.is_in(column, as_constants(values, column.type))
    return fn.coalesce(fn.in_plain(column, present), len(present) < len(values))


def recoded(column: Expr, old: Any, new: Any, beside: Type, otherwise: Expr) -> Expr:
    """The new value for each old one. New text is read as it would be `beside` that type."""
    old, new = _as_list(old), _as_list(new)
    if len(old) != len(new):
        raise ValueError(f"There are {len(old)} old values and {len(new)} new ones.")
    if _are_many_and_plain(old, column.type):
        type_ = as_constant(new[0], beside).type
        is_kept = lookups.is_missing(otherwise) or otherwise.type is type_
        if is_kept and _are_many_and_plain(new, type_):
            # Reversed, so that the first of equal old values counts.
            found = fn.recoded_plain(column, dict(zip(old[::-1], new[::-1], strict=True)), type_)
            return found if lookups.is_missing(otherwise) else fn.coalesce(found, otherwise)
    after = as_constants(new, beside)
    if otherwise is column:
        after = [keeping_integers(column, value) for value in after]
    return lookups.recoded(column, as_constants(old, column.type), after, otherwise)


def _are_many_and_plain(values: Sequence[Any], type_: Type) -> bool:
    """Whether they can go into a statement as they are, with no node for each."""
    if len(values) < _MANY_VALUES or set(map(type, values)) != {_PLAIN_TYPES.get(type_)}:
        return False
    if type_ is Type.INTEGER:
        return min(values) >= -(2**63) and max(values) < 2**63
    return type_ is Type.TEXT or not any(map(math.isnan, values))


def whole_number(name: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number; got {value!r}.")
    return int(value)


def replaced(name: str, column: Expr, old: Any, new: Any, default: Any) -> Expr:
    """See `Series.replace`."""
    if isinstance(old, Mapping):
        if new is not NOT_GIVEN:
            raise TypeError("Give old and new values as two lists or as one dict, not both.")
        old, new = old.keys(), old.values()
    elif new is NOT_GIVEN:
        raise TypeError("replace needs the new values too, or a dict from old to new.")
    old = _as_list(old)
    new = new if is_collection(new) else [new] * len(old)
    otherwise = column if default is None else as_constant(default, column.type)
    try:
        return recoded(column, old, new, column.type, otherwise)
    except TypeError as error:
        raise ValueError(
            f"Cannot replace in {name!r}. {error} Old values must be of the column's type, and "
            "new ones too unless default= is given. In a frame, choose with columns=."
        ) from error


class _NotGiven:
    def __repr__(self) -> str:
        return "..."


# None is a value to replace with.
NOT_GIVEN: Any = _NotGiven()
