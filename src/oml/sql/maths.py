"""Builders of mathematical functions. Outside its domain, a function gives a missing value."""

import math
import sys
from collections.abc import Sequence

from oml.sql import functions as fn
from oml.sql.expressions import Branch, Call, Decision, Expr
from oml.sql.types import Type

_LN_LARGEST = math.log(sys.float_info.max)
_LN_SMALLEST = -745.13
_MOST_DECIMALS = {Type.INTEGER: 18, Type.FLOAT: sys.float_info.max_10_exp}
# From here on, doubles have no fraction.
_ALL_WHOLE = 2.0**52


def ceil(value: Expr) -> Expr:
    return value if value.type is Type.INTEGER else fn.subtract(0, fn.floor(fn.subtract(0, value)))


def sqrt(value: Expr) -> Expr:
    value = fn.cast(value, Type.FLOAT)
    return Call(Type.FLOAT, "sqrt", (fn.case([(fn.compare(value, ">=", 0), value)]),))


def exp(value: Expr) -> Expr:
    value = fn.cast(value, Type.FLOAT)
    too_large, too_small = fn.compare(value, ">", _LN_LARGEST), fn.compare(value, "<", _LN_SMALLEST)
    within = Call(Type.FLOAT, "exp", (fn.case([(fn.or_(too_large, too_small), 0)], value),))
    return fn.case([(too_large, math.inf), (too_small, 0)], within)


def log(value: Expr, base: float | None = None) -> Expr:
    value = fn.cast(value, Type.FLOAT)
    if base is None:
        result = fn.ln(value)
    elif base == 10:
        result = Call(Type.FLOAT, "log10", (fn.case([(fn.compare(value, ">", 0), value)]),))
    else:
        # The quotient misses some whole powers by a bit, which a floor would make a whole step.
        quotient = fn.divide(fn.ln(value), math.log(base))
        nearest = fn.floor(fn.add(quotient, 0.5))
        result = fn.case([(fn.compare(fn.power(base, nearest), "=", value), nearest)], quotient)
    return fn.case([(fn.compare(value, "=", 0), -math.inf * math.log(base or 2))], result)


def rounded(value: Expr, decimals: int) -> Expr:
    """Half away from zero, of the number as it is printed: 2.675 gives 2.68."""
    if decimals >= 0 and value.type is Type.INTEGER:
        return value
    if abs(decimals) > (most := _MOST_DECIMALS[value.type]):
        raise ValueError(f"decimals must be from -{most} to {most}; got {decimals}.")
    if value.type is Type.INTEGER:
        return _rounded_to_multiple(value, 10**-decimals)
    scale = float(10 ** abs(decimals))
    up, down = (fn.multiply, fn.divide) if decimals > 0 else (fn.divide, fn.multiply)
    size = fn.absolute(value)
    whole = fn.floor(up(size, scale))
    # The tie is the double nearest to its decimal form, as the value is.
    past_tie = _is_at_least(size, down(fn.add(whole, 0.5), scale))
    result = down(fn.add(whole, fn.case([(past_tie, 1.0)], 0.0)), scale)
    branches = [(_is_at_least(whole, _ALL_WHOLE), value), (_is_at_least(value, 0.0), result)]
    return fn.case(branches, fn.subtract(0, result))


def _is_at_least(value: Expr, bound: Expr | float) -> Expr:
    """True for NaN, which is above every number on every engine. It spares a test."""
    return Call(Type.BOOLEAN, ">=", (value, fn.constant(bound)))


def _rounded_to_multiple(value: Expr, unit: int) -> Expr:
    rest = Call(Type.INTEGER, "remainder", (value, fn.constant(unit)))
    steps = [(fn.compare(rest, ">=", unit // 2), unit), (fn.compare(rest, "<=", -unit // 2), -unit)]
    return fn.add(fn.subtract(value, rest), fn.case(steps, 0))


def edges_below(value: Expr, edges: Sequence[float]) -> Expr:
    """How many of the ascending `edges` are below the value; all of them, if it is missing."""

    def among(low: int, high: int) -> Branch | int:
        if low == high:
            return low
        middle = (low + high) // 2
        return Branch(0, "<=", edges[middle], among(low, middle), among(middle + 1, high))

    # NaN is above every number on every engine, so it needs no test of its own.
    return Decision(Type.INTEGER, (fn.cast(value, Type.FLOAT),), among(0, len(edges)))


def as_integer(value: Expr) -> Expr:
    """Without its fraction; NULL if it does not fit in 64 bits."""
    if value.type is Type.INTEGER:
        return value
    return Call(Type.INTEGER, "whole_part", (value,))
