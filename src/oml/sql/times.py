"""Builders of expressions on times. They count microseconds, and take zoned times in UTC."""

from typing import Any

from oml.sql import functions as fn
from oml.sql import maths
from oml.sql.expressions import Call, Expr
from oml.sql.types import Type

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
UNITS = {"hour": HOUR, "minute": MINUTE, "second": SECOND, "microsecond": 1}
_THURSDAY = 3  # 1970-01-01


def from_microseconds(count: Expr, type_: Type) -> Expr:
    """An interval, or a timestamp that long after 1970. It has a zone if `type_` has."""
    if type_ is Type.INTERVAL:
        return Call(type_, "as_interval", (count,))
    timestamp = Call(Type.TIMESTAMP, "as_timestamp", (count,))
    return timestamp if type_ is Type.DATE else fn.cast(timestamp, type_)


def part(time: Expr, name: str) -> Expr:
    """One of UNITS, or the year, quarter, month, day, doy (day of the year) or weekday."""
    count = fn.microseconds(time)
    match name:
        case "microsecond":
            return fn.modulo(count, SECOND)
        case "second":
            return fn.quotient(fn.modulo(count, MINUTE), SECOND)
        case "weekday":
            return fn.quotient(fn.modulo(fn.add(count, _THURSDAY * DAY), 7 * DAY), DAY)
    return Call(Type.INTEGER, name, (fn.cast(time, Type.TIMESTAMP),))


def midnight(year: Any, month: Any, day: Any) -> Expr:
    """The start of a day, in microseconds; NULL if the month has no such day."""
    first = Call(Type.DATE, "first_of_month", (fn.constant(year), fn.constant(month)))
    count = fn.add(fn.microseconds(first), fn.multiply(fn.subtract(day, 1), DAY))
    exists = fn.compare(part(from_microseconds(count, Type.TIMESTAMP), "day"), "=", day)
    return fn.case([(exists, count)])


def replaced(time: Expr, parts: dict[str, int]) -> Expr:
    """With these parts set; NULL where that makes no date."""
    count = fn.microseconds(time)
    if parts.keys() - UNITS:
        date = (parts.get(name, part(time, name)) for name in ("year", "month", "day"))
        count = fn.add(midnight(*date), fn.modulo(count, DAY))
    for name in sorted(parts.keys() & UNITS):
        change = fn.subtract(parts[name], part(time, name))
        count = fn.add(count, fn.multiply(change, UNITS[name]))
    return from_microseconds(count, time.type)


def floored(time: Expr, unit: int) -> Expr:
    count = fn.microseconds(time)
    return from_microseconds(fn.subtract(count, fn.modulo(count, unit)), time.type)


def in_zone(time: Expr, zone: str) -> Expr:
    """What clocks in a named zone show at a zoned time."""
    return Call(Type.TIMESTAMP, "in_zone", (time, fn.constant(zone)))


def add(left: Expr, right: Expr) -> Expr:
    if right.type is not Type.INTERVAL:
        left, right = right, left
    if right.type is not Type.INTERVAL or left.type.family not in (Type.TIMESTAMP, Type.INTERVAL):
        raise _mismatch("add", left, right)
    return from_microseconds(fn.add(fn.microseconds(left), fn.microseconds(right)), left.type)


def subtract(left: Expr, right: Expr) -> Expr:
    if left.type.family is right.type.family:
        type_ = Type.INTERVAL
    elif left.type.family is Type.TIMESTAMP and right.type is Type.INTERVAL:
        type_ = left.type
    else:
        raise _mismatch("subtract", left, right)
    return from_microseconds(fn.subtract(fn.microseconds(left), fn.microseconds(right)), type_)


def multiply(left: Expr, right: Expr) -> Expr:
    interval, factor = (left, right) if left.type is Type.INTERVAL else (right, left)
    if not factor.type.is_number:
        raise _mismatch("multiply", left, right)
    return _nearest_interval(fn.multiply(fn.microseconds(interval), factor))


def divide(left: Expr, right: Expr) -> Expr:
    if left.type is Type.INTERVAL and right.type.is_number:
        return _nearest_interval(fn.divide(fn.microseconds(left), right))
    return fn.divide(*_lengths(left, right))


def floor_divide(left: Expr, right: Expr) -> Expr:
    if left.type is Type.INTERVAL and right.type is Type.INTEGER:
        return _nearest_interval(fn.floor_divide(fn.microseconds(left), right))
    return fn.floor_divide(*_lengths(left, right))


def modulo(left: Expr, right: Expr) -> Expr:
    return _nearest_interval(fn.modulo(*_lengths(left, right)))


def _lengths(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    if not left.type is right.type is Type.INTERVAL:
        raise _mismatch("divide", left, right)
    return fn.microseconds(left), fn.microseconds(right)


def _nearest_interval(count: Expr) -> Expr:
    if count.type is Type.FLOAT:
        count = fn.cast(fn.case([(fn.is_finite(count), maths.rounded(count, 0))]), Type.INTEGER)
    return from_microseconds(count, Type.INTERVAL)


def _mismatch(verb: str, left: Expr, right: Expr) -> TypeError:
    return TypeError(
        f"Cannot {verb} {left.type.value} and {right.type.value} values. Give a length of time "
        "as a timedelta."
    )
