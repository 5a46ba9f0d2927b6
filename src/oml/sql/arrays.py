"""Arrays of numbers within one row. Only the SQL forms of scores use them."""

from collections.abc import Sequence

from oml.sql import functions as fn
from oml.sql.expressions import Call, Expr
from oml.sql.types import Type


def of(items: Sequence[Expr], type_: Type) -> Expr:
    return Call(Type.OTHER, f"{type_.value}_array", tuple(items))


def item(array: Expr, place: Expr | int, type_: Type) -> Expr:
    """The item at a place, from 0; NULL past the end."""
    return Call(type_, "array_item", (array, fn.constant(place)))


def places_by_size(array: Expr, only_positive: bool) -> Expr:
    """The places of the items that are not 0, largest item first. Ties go to the first."""
    return Call(Type.OTHER, "places_by_size", (array, fn.constant(only_positive)))
