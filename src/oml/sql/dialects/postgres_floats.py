"""Arithmetic on doubles as IEEE 754 has it. PostgreSQL raises where that gives inf, 0 or NaN.

Each spelling reads its operands many times, so they must be columns or constants.
"""

import math
import sys
from collections.abc import Callable

from oml.sql.expressions import Call, Constant, Expr
from oml.sql.types import Type

_INF, _NAN = "'Infinity'::float8", "'NaN'::float8"
_LN_LARGEST = math.log(sys.float_info.max)
_LN_SMALLEST = math.log(math.ulp(0.0)) - math.log(2)
# The product and the quotient of any two numbers in this range are in range too.
_LOW, _HIGH = 1e-150, 1e150

Spelling = Callable[[str, str], str]


def guarded(expr: Expr) -> Spelling | None:
    """The spelling that this expression needs, if the server's own operator will not do."""
    if not isinstance(expr, Call) or expr.type is not Type.FLOAT or expr.op not in _SPELLINGS:
        return None
    moderate = all(map(_is_moderate, expr.args))
    constants = [arg.value if isinstance(arg, Constant) else None for arg in expr.args]
    if expr.op == "*" and (moderate or {-1, 0, 1}.intersection(constants)):
        return None
    if expr.op == "/" and moderate and constants[1]:
        return None
    return _SPELLINGS[expr.op]


def _is_moderate(expr: Expr) -> bool:
    if isinstance(expr, Constant):
        return not expr.value or _LOW <= abs(expr.value) <= _HIGH
    return isinstance(expr, Call) and expr.op == "cast" and expr.args[0].type is Type.INTEGER


def _multiply(a: str, b: str) -> str:
    beyond = _beyond_range(f"{_ln(a)} + {_ln(b)}", f"sign({a}) * sign({b})")
    return f"CASE WHEN {_both_moderate(a, b)} THEN {a} * {b} {beyond} ELSE {a} * {b} END"


def _divide(a: str, b: str) -> str:
    beyond = _beyond_range(f"{_ln(a)} - {_ln(b)}", f"sign({a}) * sign({b})")
    # atan2 tells the two zeros apart.
    by_zero = f"WHEN {b} = 0 THEN {a} * (atan2({b}, -1) * {_INF})"
    return f"CASE WHEN {_both_moderate(a, b)} THEN {a} / {b} {by_zero} {beyond} ELSE {a} / {b} END"


def _power(a: str, b: str) -> str:
    clamped = f"greatest(least({b}, {_HIGH}), -{_HIGH})"
    bounded = f"CASE WHEN abs({b}) BETWEEN {_LOW} AND {_INF} THEN {clamped} END"
    beyond = _beyond_range(f"{bounded} * {_ln(a)}", f"power(sign({a}), {b})")
    return (
        f"CASE WHEN {a} < 0 AND {b} <> floor({b}) "
        f"THEN CASE WHEN {a} = -{_INF} THEN power(-{a}, {b}) ELSE {_NAN} END "
        f"WHEN {a} = 0 AND {b} < 0 THEN {_INF} {beyond} ELSE power({a}, {b}) END"
    )


def _remainder(a: str, b: str) -> str:
    """Exact, as C's fmod: each operand is a whole number times a power of two."""

    def exponent(x: str) -> str:
        return f"greatest(floor({_ln(x)} / ln(2::float8)) - 55, -1074)"

    def whole(x: str) -> str:
        return f"CAST({x} / power(2, {exponent(x)}) AS BIGINT)"

    scale = f"power(2::numeric, CAST({exponent(a)} - {exponent(b)} AS INTEGER))"
    return (
        f"CASE WHEN {a} IS NULL OR {b} IS NULL THEN NULL "
        f"WHEN abs({a}) >= {_INF} OR {b} = {_NAN} THEN {_NAN} WHEN abs({a}) < abs({b}) THEN {a} "
        f"WHEN abs({a}) < 9e18 AND {a} = floor({a}) AND {b} = floor({b}) "
        f"THEN CAST({a} AS BIGINT) % CAST({b} AS BIGINT) "
        f"ELSE CAST(mod({whole(a)} * {scale}, {whole(b)}) AS BIGINT) * power(2, {exponent(b)}) END"
    )


def _both_moderate(a: str, b: str) -> str:
    return " AND ".join(f"abs({x}) BETWEEN {_LOW} AND {_HIGH}" for x in (a, b))


def _ln(x: str) -> str:
    return f"ln(nullif(abs({x}), 0))"


def _beyond_range(ln_of_size: str, sign: str) -> str:
    size = f"nullif({ln_of_size}, {_NAN})"
    return (
        f"WHEN {size} > {_LN_LARGEST} THEN {sign} * {_INF} "
        f"WHEN {size} < {_LN_SMALLEST} THEN {sign} * 0"
    )


_SPELLINGS: dict[str, Spelling] = {
    "*": _multiply,
    "/": _divide,
    "power": _power,
    "remainder": _remainder,
}
