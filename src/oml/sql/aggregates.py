"""Builders of statistical aggregates, beyond the plain ones in `functions`."""

from collections.abc import Sequence

from oml.sql import functions as fn
from oml.sql.expressions import Aggregate, Call, Constant, Expr
from oml.sql.types import Type


def as_float(column: Expr) -> Expr:
    return fn.nan_as_null(fn.cast(column, Type.FLOAT))


def finite(column: Expr) -> Expr:
    """The column, with NULL for NaN and the infinities."""
    if column.type is not Type.FLOAT:
        return column
    # NaN is above infinity on every engine, so this one test finds it too.
    is_finite = Call(Type.BOOLEAN, "<", (fn.absolute(column), fn.constant(float("inf"))))
    return fn.case([(is_finite, column)])


def quantiles(column: Expr, shares: Sequence[float]) -> list[Expr]:
    """Exact quantiles, interpolated linearly. The engine gathers the values once for them all."""
    listed = tuple(Constant(Type.FLOAT, float(share)) for share in shares)
    found = Aggregate(Type.OTHER, "quantiles", (as_float(column),), listed)
    return [
        Call(Type.FLOAT, "quantile_at", (found,), (fn.constant(place),))
        for place in range(len(shares))
    ]


def first_by(column: Expr, place: Expr) -> Expr:
    """Of the values that are present, the one with the lowest `place`."""
    return Aggregate(column.type, "first_by", (fn.nan_as_null(column), place))


def only_value(column: Expr, condition: Expr) -> Expr:
    """The value in the one row of a group that meets the condition, if there is one."""
    if column.type is not Type.FLOAT:
        return fn.aggregate("max", fn.case([(condition, column)]))
    # NaN is taken out first, where many such aggregates share the work.
    return Aggregate(Type.FLOAT, "max", (fn.case([(condition, fn.nan_as_null(column))]),))


def correlation(first: Expr, second: Expr, both_vary: bool = False) -> Expr:
    """Pearson's, over the rows that have both. Each must be `finite`.

    Unless `both_vary` in those rows, some engines need several aggregates to allow for a constant.
    """
    floats = fn.cast(first, Type.FLOAT), fn.cast(second, Type.FLOAT)
    return Aggregate(Type.FLOAT, "correlation_of_varying" if both_vary else "correlation", floats)


def sum_of_products(first: Expr, second: Expr) -> Expr:
    """A row that lacks either value adds nothing; 0 times infinity makes the sum NaN."""
    product = fn.multiply(as_float(first), as_float(second))
    return total_or_zero(Aggregate(Type.FLOAT, "sum", (product,)))


def total_or_zero(total: Expr) -> Expr:
    """0 for a sum of no values. A sum that is NaN, as of both infinities, stays so."""
    return Call(total.type, "coalesce", fn.unify(total, 0))
