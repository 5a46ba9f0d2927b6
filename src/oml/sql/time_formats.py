"""Writes and reads times as text, by Python's % codes or by an Oracle mask."""

import datetime
import re
from itertools import groupby
from typing import Any, NamedTuple

from oml.sql import functions as fn
from oml.sql import patterns, texts, times
from oml.sql.expressions import Call, Expr
from oml.sql.types import Type

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH_STARTS = [month[:3] for month in _MONTHS]
_UP_TO_12, _UP_TO_59 = "1[0-2]|0?[1-9]", r"[0-5]?\d"
# What each code reads. Those longer than a letter are Oracle's, and have no % code.
_READS = {
    "Y": r"[1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9]",
    "y": r"\d\d",
    "YY": r"\d\d",
    "RR": r"[1-9]\d\d\d|\d\d",
    "m": _UP_TO_12,
    "b": "|".join(_MONTH_STARTS),
    "B": "|".join(_MONTHS),
    "d": r"3[01]|[12]\d|0?[1-9]",
    "j": r"36[0-6]|3[0-5]\d|[12]\d\d|0?[1-9]\d|0?0?[1-9]",
    "a": "|".join(day[:3] for day in _DAYS),
    "A": "|".join(_DAYS),
    "H": r"2[0-3]|[01]?\d",
    "I": _UP_TO_12,
    "p": "am|pm",
    "M": _UP_TO_59,
    "S": _UP_TO_59,
    "f": r"\d{1,9}",
    "z": r"z|[-+](?:2[0-3]|[01]\d)(?::?[0-5]\d)?",
}
# An engine that reads and prints these codes alike means by them what we do.
_READ_ALIKE = frozenset("YmbBdHMSf")
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S"}
_MASKS = {
    "YYYY": "Y",
    "RRRR": "Y",
    "YY": "YY",
    "RR": "RR",
    "MONTH": "B",
    "MON": "b",
    "MM": "m",
    "DDD": "j",
    "DD": "d",
    "DAY": "A",
    "DY": "a",
    "HH24": "H",
    "HH12": "I",
    "HH": "I",
    "MI": "M",
    "SS": "S",
    "AM": "p",
    "PM": "p",
    "TZH:TZM": "z",
    **dict.fromkeys((*(f"FF{digits}" for digits in range(1, 10)), "FF"), "f"),
}
_MASK_TOKEN = re.compile(rf'{"|".join(_MASKS)}|"[^"]*"|[a-z]+|.', re.IGNORECASE | re.DOTALL)
_ISO = "({Y})-({m})-({d})(?:[T ]({H}):({M})(?::({S})(?:[.,]({f}))?)? ?({z})?)?".format(**_READS)


class _Token(NamedTuple):
    """A code as it was written; with no code, plain text."""

    code: str
    written: str


def _tokens(format_: str) -> list[_Token]:
    if not isinstance(format_, str):
        raise TypeError(f"A format must be text, not {type(format_).__name__}.")
    if "%" not in format_:
        return [_mask_token(written, format_) for written in _MASK_TOKEN.findall(format_)]
    spelt_out = re.sub("%.", lambda code: _SHORTHANDS.get(code[0], code[0]), format_)
    return [_percent_token(written) for written in re.findall("%.?|[^%]+", spelt_out)]


def _percent_token(written: str) -> _Token:
    if written == "%%" or not written.startswith("%"):
        return _Token("", written.replace("%%", "%"))
    if written[1:] not in _READS:
        known = [*(f"%{code}" for code in _READS if len(code) == 1), *_SHORTHANDS]
        raise ValueError(f"The format has the unknown code {written}. Use {' '.join(known)}.")
    return _Token(written[1:], written)


def _mask_token(written: str, mask: str) -> _Token:
    if written.upper() in _MASKS:
        return _Token(_MASKS[written.upper()], written)
    if written == '"' or (written.isascii() and written.isalnum()):
        raise ValueError(
            f"The mask {mask!r} has the unknown part {written!r}. Use {' '.join(_MASKS)}, and "
            "put other letters in double quotes; or use Python's % codes."
        )
    return _Token("", written.strip('"'))


def formatted(time: Expr, format_: str | None) -> Expr:
    """With no format, as `str` gives a datetime."""
    if format_ is None:
        zone = "+00:00" * (time.type is Type.ZONED_TIMESTAMP)
        whole, exact = (formatted(time, f"%F %T{fraction}{zone}") for fraction in ("", ".%f"))
        return fn.case([(fn.compare(times.part(time, "microsecond"), "=", 0), whole)], exact)
    tokens = [_for_writing(token, time.type) for token in _tokens(format_)]
    parts: list[Any] = []
    for is_plain, run in groupby(tokens, lambda token: _finish(token) is None):
        for some in [list(run)] if is_plain else [[token] for token in run]:
            text = Call(Type.TEXT, "format_time", (fn.cast(time, Type.TIMESTAMP), _spelling(some)))
            parts.append(text if is_plain else _finish(some[0])(text))
    if not any(token.code or token.written for token in tokens):
        return fn.where_present(fn.constant(""), time)
    return fn.concatenate(*parts)


def _spelling(tokens: list[_Token]) -> Expr:
    pairs = tuple((token.code, "" if token.code else token.written) for token in tokens)
    return Call(Type.TEXT, "time_format", (), pairs)


def _for_writing(token: _Token, type_: Type) -> _Token:
    if token.code == "z":
        offset = "+0000" if token.written == "%z" else "+00:00"
        return _Token("", offset * (type_ is Type.ZONED_TIMESTAMP))
    return _Token("y", token.written) if token.code in ("YY", "RR") else token


def _finish(token: _Token) -> Any:
    """What a mask asks for beyond its % code: the case of a name, or a number of digits."""
    code, written = token
    if code in ("a", "A", "b", "B", "p") and not written.startswith("%"):
        return texts.lower if written[0].islower() else texts.upper if written.isupper() else None
    if code == "f" and written[-1].isdigit():
        return lambda text: texts.sliced(fn.concatenate(text, "000"), 0, int(written[-1]))
    return None


def parsed(text: Expr, format_: str) -> Expr:
    """NULL where the text does not fit. The result has a zone if the format has one."""
    tokens = _tokens(format_)
    codes = [token.code for token in tokens if token.code]
    if not codes or len(set(codes)) < len(codes):
        raise ValueError(f"The format {format_!r} must have parts of a time, each only once.")
    if "p" in codes and "I" not in codes:
        raise ValueError(f"The format {format_!r} has AM or PM, so its hour must be %I or HH12.")
    pattern = "".join(
        f"({_READS[code]})" if code else re.sub(r"\s+", r"\\s+", patterns.literal(written))
        for code, written in tokens
    )
    usual, rest = None, text
    if _READ_ALIKE.issuperset(codes):
        spelling = _spelling(tokens)
        read = Call(Type.TIMESTAMP, "read_time", (text, spelling))
        printed = Call(Type.TEXT, "format_time", (read, spelling))
        usual, rest = _usual_and_rest(read, fn.compare(printed, "=", text), text)
    found = dict(zip(codes, texts.captured(rest, pattern, re.IGNORECASE), strict=True))
    time = _assembled(found, Type.ZONED_TIMESTAMP if "z" in found else Type.TIMESTAMP)
    time = fn.where_present(time, found[codes[0]])
    return time if usual is None else fn.coalesce(usual, time)


def parsed_iso(text: Expr) -> tuple[Expr, Expr]:
    """A date with or without a time, taken to UTC if it has an offset; and whether it has one."""
    read = Call(Type.TIMESTAMP, "read_iso_time", (text,))
    usual, rest = _usual_and_rest(read, Call(Type.BOOLEAN, "prints_as_iso", (read, text)), text)
    found = dict(zip("YmdHMSfz", texts.captured(rest, _ISO, re.IGNORECASE), strict=True))
    time = fn.where_present(_assembled(found, Type.TIMESTAMP), found["Y"])
    in_utc = fn.and_(fn.not_null(usual), texts.ends_with(text, "Z"))
    return fn.coalesce(usual, time), fn.or_(in_utc, fn.not_null(found["z"]))


def _usual_and_rest(read: Expr, prints_alike: Expr, text: Expr) -> tuple[Expr, Expr]:
    """The times that need no pattern, and the text of the others.

    An engine's own reading is many times as fast, but lax. It counts where it gives the text back.
    """
    in_range = (
        fn.compare(read, ">=", datetime.datetime(1000, 1, 1)),
        fn.compare(read, "<=", datetime.datetime.max),
    )
    usual = fn.case([(fn.and_(*in_range, prints_alike), read)])
    return usual, fn.case([(fn.is_null(usual), text)])


def _assembled(found: dict[str, Expr], type_: Type) -> Expr:
    def number(code: str, default: int) -> Expr:
        return fn.coalesce(_digits(found[code]), default) if code in found else fn.constant(default)

    year, month = _year(found), number("m", 1)
    if name := found.get("b") or found.get("B"):
        month = fn.add(fn.index_in(texts.lower(texts.sliced(name, 0, 3)), _MONTH_STARTS), 1)
    date = times.midnight(year, month, number("d", 1))
    if "j" in found:
        date = fn.add(
            times.midnight(year, 1, 1), fn.multiply(fn.add(number("j", 1), -1), times.DAY)
        )
        in_year = fn.compare(date, "<=", times.midnight(year, 12, 31))
        date = fn.case([(in_year, date)])
    hour = number("H", 0)
    if "I" in found:
        is_pm = fn.compare(texts.lower(found["p"]), "=", "pm") if "p" in found else False
        hour = fn.add(fn.modulo(number("I", 0), 12), fn.multiply(is_pm, 12))
    counts = [
        date,
        fn.multiply(hour, times.HOUR),
        fn.multiply(number("M", 0), times.MINUTE),
        fn.multiply(number("S", 0), times.SECOND),
    ]
    if "f" in found:
        counts.append(fn.coalesce(_digits(fn.concatenate(found["f"], "00000"), 0, 6), 0))
    if "z" in found:
        counts.append(fn.multiply(_offset_minutes(found["z"]), -times.MINUTE))
    return times.from_microseconds(fn.add(*counts), type_)


def _digits(text: Expr, *span: int) -> Expr:
    return fn.cast(texts.sliced(text, *span) if span else text, Type.INTEGER)


def _year(found: dict[str, Expr]) -> Expr:
    """Python and each of Oracle's masks put a year of two digits in a century of their own."""
    this_year = datetime.date.today().year
    century = this_year - this_year % 100
    first_years = {"y": 1969, "YY": century, "RR": century + (-50 if this_year % 100 < 50 else 50)}
    for code, first in first_years.items():
        if code in found:
            year = _digits(found[code])
            in_window = fn.add(fn.modulo(fn.subtract(year, first), 100), first)
            return fn.case([(fn.compare(year, "<", 100), in_window)], year)
    return _digits(found["Y"]) if "Y" in found else fn.constant(1900)


def _offset_minutes(offset: Expr) -> Expr:
    signed = fn.case([(fn.compare(texts.length(offset), ">", 1), offset)], "+00")
    padded = fn.concatenate(texts.replace(signed, ":", ""), "00")
    minutes = fn.add(fn.multiply(_digits(padded, 1, 3), 60), _digits(padded, 3, 5))
    return fn.case([(texts.starts_with(signed, "-"), fn.subtract(0, minutes))], minutes)
