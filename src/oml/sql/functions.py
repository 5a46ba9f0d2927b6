"""Builders of typed expressions. Wherever a value is tested, NaN counts as missing."""

from __future__ import annotations

import datetime
import decimal
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from oml.sql.expressions import (
    Aggregate,
    Call,
    Constant,
    Expr,
    Score,
    ScoreOutput,
    Scorer,
    SortKey,
    Window,
)
from oml.sql.types import Type, common_type

if TYPE_CHECKING:
    from oml.sql.plan import Rows

# bool before int, and datetime before date: each is a subclass of the next.
_TYPE_OF_VALUE = (
    (bool, Type.BOOLEAN),
    (int, Type.INTEGER),
    (float, Type.FLOAT),
    (str, Type.TEXT),
    (bytes, Type.BYTES),
    (datetime.datetime, Type.TIMESTAMP),
    (datetime.date, Type.DATE),
    (datetime.timedelta, Type.INTERVAL),
)
_MOST_QUICK_CODES = 32


def null(type_: Type) -> Expr:
    return Constant(type_, None)


def constant(value: Any) -> Expr:
    """A Python value as an expression. An expression is returned as it is."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, decimal.Decimal):
        value = int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, float):
        # Adding 0.0 gives the two zeros, which are equal, one spelling.
        return Constant(Type.FLOAT, None if math.isnan(value) else float(value) + 0.0)
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return Constant(Type.ZONED_TIMESTAMP, value.astimezone(datetime.UTC))
    for python_type, type_ in _TYPE_OF_VALUE:
        if isinstance(value, python_type):
            return Constant(type_, value)
    raise TypeError(f"A value of type {type(value).__name__} cannot be used with a column.")


def cast(expr: Expr, type_: Type) -> Expr:
    if expr.type is type_:
        return expr
    if expr.type is Type.BOOLEAN and type_.is_number:
        return cast(Call(Type.INTEGER, "boolean_as_integer", (expr,)), type_)
    if isinstance(expr, Constant) and (expr.type, type_) == (Type.INTEGER, Type.FLOAT):
        return null(type_) if expr.value is None else constant(float(expr.value))
    return Call(type_, "cast", (nan_as_null(expr),))


def unify(*values: Any) -> tuple[Expr, ...]:
    """Expressions or Python values, cast to their common type. None becomes NULL."""
    exprs = [None if value is None else constant(value) for value in values]
    type_ = reduce(common_type, [expr.type for expr in exprs if expr is not None])
    return tuple(null(type_) if expr is None else cast(expr, type_) for expr in exprs)


def nan_as_null(expr: Expr) -> Expr:
    cannot_be_nan = isinstance(expr, Constant) or (
        isinstance(expr, Call) and expr.op in ("nan_as_null", "cast", "text_as_float")
    )
    if expr.type is not Type.FLOAT or cannot_be_nan:
        return expr
    return Call(Type.FLOAT, "nan_as_null", (expr,))


def is_null(expr: Expr) -> Expr:
    return Call(Type.BOOLEAN, "is_null" if nan_as_null(expr) is expr else "is_null_or_nan", (expr,))


def not_null(expr: Expr) -> Expr:
    return not_(is_null(expr))


def not_(expr: Expr) -> Expr:
    return Call(Type.BOOLEAN, "not", (expr,))


def and_(*conditions: Expr) -> Expr:
    return Call(Type.BOOLEAN, "and", conditions) if conditions else constant(True)


def or_(*conditions: Expr) -> Expr:
    return Call(Type.BOOLEAN, "or", conditions) if conditions else constant(False)


def compare(left: Any, op: str, right: Any) -> Expr:
    """`op` is one of = <> < <= > >=, or "same", for which two missing values are equal."""
    return Call(Type.BOOLEAN, op, tuple(map(nan_as_null, unify(left, right))))


def case(branches: Sequence[tuple[Expr, Any]], otherwise: Any = None) -> Expr:
    """The value of the first branch whose condition holds.

    Values may be computed for every row: make an operand safe, rather than guard its use.
    """
    *values, default = unify(*(value for _, value in branches), otherwise)
    pairs = zip((condition for condition, _ in branches), values, strict=True)
    args = (*(expr for pair in pairs for expr in pair), default)
    return Call(default.type, "case", args) if branches else default


def coalesce(*values: Any) -> Expr:
    exprs = tuple(map(nan_as_null, unify(*values)))
    return Call(exprs[0].type, "coalesce", exprs)


def where_present(value: Expr, source: Expr) -> Expr:
    """`value`, which is taken to be missing just where `source` is."""
    return Call(value.type, "where_present", (value, nan_as_null(source)))


def greatest(*values: Any) -> Expr:
    """The largest of the values that are not NULL."""
    exprs = unify(*values)
    return Call(exprs[0].type, "greatest", exprs) if len(exprs) > 1 else exprs[0]


def least(*values: Any) -> Expr:
    """The smallest of the values that are not NULL."""
    exprs = unify(*values)
    return Call(exprs[0].type, "least", exprs) if len(exprs) > 1 else exprs[0]


def add(*values: Any) -> Expr:
    exprs = unify(*values)
    return Call(exprs[0].type, "+", exprs)


def subtract(left: Any, right: Any) -> Expr:
    return _arithmetic("-", left, right)


def multiply(left: Any, right: Any) -> Expr:
    return _arithmetic("*", left, right)


def divide(left: Any, right: Any) -> Expr:
    """True division. As in pandas, 1 / 0 is infinite and 0 / 0 is missing."""
    return _arithmetic("/", cast(constant(left), Type.FLOAT), right)


def power(left: Any, right: Any) -> Expr:
    return _arithmetic("power", cast(constant(left), Type.FLOAT), right)


def modulo(left: Any, right: Any) -> Expr:
    """As in Python, the sign is the divisor's. A divisor of 0 gives a missing value."""
    left, right = unify(left, right)
    if _is_positive_constant(right):
        rest = _arithmetic("remainder", left, right)
        return add(rest, case([(compare(rest, "<", 0), right)], 0))
    divisor = Call(right.type, "zero_as_null", (right,))
    rest = _arithmetic("remainder", left, divisor)
    signs_differ = compare(compare(rest, "<", 0), "<>", compare(divisor, "<", 0))
    return add(rest, case([(and_(compare(rest, "<>", 0), signs_differ), divisor)], 0))


def floor_divide(left: Any, right: Any) -> Expr:
    left, right = unify(left, right)
    if left.type is Type.INTEGER and _is_positive_constant(right):
        rounded_up = compare(_arithmetic("remainder", left, right), "<", 0)
        return subtract(quotient(left, right), rounded_up)
    multiple = subtract(left, modulo(left, right))
    if left.type is Type.INTEGER:
        return quotient(multiple, Call(right.type, "zero_as_null", (right,)))
    return case(
        [(compare(right, "=", 0), divide(left, right))], floor(add(divide(multiple, right), 0.5))
    )


def quotient(left: Any, right: Any) -> Expr:
    """Of integers, rounded towards 0. The divisor must not be 0."""
    return _arithmetic("quotient", left, right)


def _is_positive_constant(expr: Expr) -> bool:
    return isinstance(expr, Constant) and expr.value is not None and 0 < expr.value < 2**63


def _arithmetic(op: str, left: Any, right: Any) -> Expr:
    exprs = unify(left, right)
    return Call(exprs[0].type, op, exprs)


def absolute(expr: Expr) -> Expr:
    return Call(expr.type, "abs", (expr,))


def floor(expr: Expr) -> Expr:
    return Call(Type.FLOAT, "floor", (expr,)) if expr.type is Type.FLOAT else expr


def ln(expr: Expr) -> Expr:
    """The natural logarithm; missing where the value is not above 0."""
    value = cast(expr, Type.FLOAT)
    return Call(Type.FLOAT, "ln", (case([(compare(value, ">", 0), value)]),))


def is_finite(expr: Expr) -> Expr:
    return compare(absolute(expr), "<", math.inf)


def microseconds(expr: Expr) -> Expr:
    """The length of an interval, or the time since 1970 of a date or timestamp."""
    if isinstance(expr, Call) and expr.op in ("as_interval", "as_timestamp"):
        return expr.args[0]
    return Call(Type.INTEGER, "microseconds", (expr,))


def concatenate(*values: Any) -> Expr:
    return Call(Type.TEXT, "||", tuple(cast(constant(value), Type.TEXT) for value in values))


def trimmed_lower_case(text: Expr) -> Expr:
    """Engines agree on the case of ASCII letters only."""
    return Call(Type.TEXT, "trimmed_lower_case", (text,))


def without_collation(text: Expr) -> Expr:
    """It equals only text of the same bytes, however its column is declared."""
    return Call(Type.TEXT, "without_collation", (text,))


def without_padding(text: Expr, zeros: bool) -> Expr:
    """Without outer spaces and, with `zeros`, without leading zeros."""
    trimmed = Call(Type.TEXT, "trim", (text,))
    return Call(Type.TEXT, "trim_zeros", (trimmed,)) if zeros else trimmed


def as_display_text(expr: Expr) -> Expr:
    """A value as text; a float with three decimals at most and no leading zero, as `-.054`."""
    if expr.type is not Type.FLOAT:
        return cast(expr, Type.TEXT)
    moderate = case([(compare(absolute(expr), "<", 1e15), expr)])
    return coalesce(Call(Type.TEXT, "three_decimals", (moderate,)), cast(expr, Type.TEXT))


def in_plain(expr: Expr, values: Iterable[Any]) -> Expr:
    """IN, for a long list of Python values of the column's own type. It makes no node for each."""
    return Call(Type.BOOLEAN, "in_plain", (nan_as_null(expr),), tuple(dict.fromkeys(values)))


def recoded_plain(expr: Expr, new_by_old: Mapping[Any, Any], type_: Type) -> Expr:
    """As `in_plain`, for a long dict whose values are of `type_`. NULL for any other value."""
    sides = tuple(new_by_old), tuple(new_by_old.values())
    return Call(type_, "recoded_plain", (nan_as_null(expr),), sides)


def index_in(expr: Expr, values: Sequence[Any]) -> Expr:
    """The position, from 0, of the value among distinct `values`; NULL if it is not there."""
    if not values:
        return null(Type.INTEGER)
    return Call(Type.INTEGER, "index_in", (expr,), unify(*values))


def code_in(expr: Expr, values: Sequence[Any]) -> Expr:
    """`index_in` as a FLOAT, which an engine may have a quicker way to give."""
    index = index_in(expr, values)
    if not isinstance(index, Call) or len(values) > _MOST_QUICK_CODES:
        return cast(index, Type.FLOAT)
    return Call(Type.FLOAT, "code_in", index.args, index.parameter)


def element(values: Sequence[Any], index: Expr) -> Expr:
    """`values[index]`, of a constant list."""
    exprs = unify(*values)
    return Call(exprs[0].type, "element", (index,), exprs)


def choose(index: Expr, options: Sequence[Expr]) -> Expr:
    """`options[index]`, of expressions."""
    return case([(compare(index, "=", i), option) for i, option in enumerate(options)])


def index_of_greatest(values: Sequence[Expr]) -> Expr:
    """The position of the largest value; of the first, where several are."""
    best = greatest(*values)
    firsts = [(compare(value, "=", best), i) for i, value in enumerate(values[:-1])]
    return case(firsts, len(values) - 1)


def score(scorer: Scorer, inputs: Iterable[Expr]) -> tuple[Expr, ...]:
    """A scorer's outputs, for FLOAT inputs."""
    outputs = Score(Type.OTHER, scorer, tuple(inputs))
    return tuple(ScoreOutput(Type.FLOAT, outputs, i) for i in range(scorer.n_outputs))


def count_rows() -> Expr:
    return Aggregate(Type.INTEGER, "count_rows", ())


def aggregate(op: str, expr: Expr) -> Expr:
    """count, count_distinct, min, max, sum, mean, std or var of the values that are present.

    The last two are those of a sample, and NaN where a value is infinite.
    """
    if expr.type is Type.BOOLEAN and op in ("min", "max"):
        return compare(aggregate(op, cast(expr, Type.INTEGER)), "=", 1)
    if op in ("count", "count_distinct", "min", "max"):
        type_ = expr.type if op in ("min", "max") else Type.INTEGER
        return Aggregate(type_, op, (nan_as_null(expr),))
    if op == "sum" and expr.type is not Type.FLOAT:
        return Aggregate(Type.INTEGER, "integer_sum", (cast(expr, Type.INTEGER),))
    return Aggregate(Type.FLOAT, op, (nan_as_null(cast(expr, Type.FLOAT)),))


def count_where(condition: Expr) -> Expr:
    return aggregate("count", case([(condition, 1)]))


def quantile(expr: Expr, share: float) -> Expr:
    """An aggregate: the exact quantile, interpolated linearly."""
    values = nan_as_null(cast(expr, Type.FLOAT))
    return Aggregate(Type.FLOAT, "quantile", (values, constant(float(share))))


def sort_keys(keys: Iterable[SortKey]) -> tuple[SortKey, ...]:
    return tuple(key._replace(expr=nan_as_null(key.expr)) for key in keys)


def window(
    op: str,
    over: Rows,
    arg: Expr | None = None,
    partition: Iterable[Expr] = (),
    order: Iterable[SortKey] = (),
) -> Expr:
    """row_number, rank or count_rows; or the min, FLOAT sum or running_sum of `arg`.

    A sum takes in the rows that tie in `order`, and a running_sum does not. See `Rows.windowed`.
    """
    args = () if arg is None else (nan_as_null(arg),)
    type_ = Type.INTEGER if arg is None else arg.type
    return Window(type_, op, args, over, tuple(map(nan_as_null, partition)), sort_keys(order))
