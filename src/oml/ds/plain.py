"""The types that are stored without pickle: how each comes apart into simpler values, and back.

Only these exact types are taken, since a subclass would come back as its base.
"""

import datetime as dt
import uuid
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd


class NotPlainError(Exception):
    """Only a pickle can hold this value."""


class Form(NamedTuple):
    # Its name in stored content.
    tag: str
    split: Callable[[Any], Iterable[Any]]
    join: Callable[..., Any]


def fields(*names: str) -> Callable[[Any], list[Any]]:
    return lambda value: [getattr(value, name) for name in names]


def _collection(kind: type) -> Form:
    return Form(kind.__name__, lambda value: [list(value)], kind)


def _mapping(kind: type) -> Form:
    return Form(
        kind.__name__,
        lambda value: [list(value), list(value.values())],
        lambda keys, values: kind(dict(zip(keys, values, strict=True))),
    )


def _by_text(kind: type) -> Form:
    return Form(kind.__name__, lambda value: [str(value)], kind)


def _clock(kind: Any) -> Form:
    return Form(
        kind.__name__,
        lambda value: [value.replace(tzinfo=None).isoformat(), value.tzinfo, value.fold],
        lambda text, zone, fold: kind.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    )


def _split_zone(zone: ZoneInfo) -> list[str]:
    if zone.key is None:
        raise NotPlainError
    return [zone.key]


def _split_objects(array: np.ndarray) -> list[Any]:
    if array.dtype != object:
        raise NotPlainError
    # A column of text is mostly a few objects, many times over. Their addresses tell them apart
    # quickly, and do not take 1 for True as equality would.
    flat = array.ravel()
    codes, addresses = pd.factorize(np.frombuffer(flat.tobytes(), np.intp))
    if 2 * len(addresses) >= len(flat):
        return [flat.tolist(), array.shape]
    places = np.empty(len(addresses), np.intp)
    places[codes] = np.arange(len(codes))
    return [flat[places].tolist(), array.shape, codes.astype(np.min_scalar_type(len(places)))]


def _join_objects(
    values: list[Any], shape: tuple[int, ...], codes: np.ndarray | None = None
) -> np.ndarray:
    objects = np.fromiter(values, object, len(values))
    return (objects if codes is None else objects.take(codes)).reshape(shape)


FORMS: dict[type, Form] = {
    **{kind: _collection(kind) for kind in (tuple, set, frozenset)},
    **{kind: _mapping(kind) for kind in (dict, OrderedDict, Counter)},
    **{kind: _by_text(kind) for kind in (Decimal, uuid.UUID)},
    **{kind: _clock(kind) for kind in (dt.datetime, dt.time)},
    int: Form("int", lambda value: [hex(value)], lambda text: int(text, 16)),
    bytearray: Form("bytearray", lambda value: [bytes(value)], bytearray),
    complex: Form("complex", fields("real", "imag"), complex),
    range: Form("range", fields("start", "stop", "step"), range),
    Fraction: Form("Fraction", fields("numerator", "denominator"), Fraction),
    dt.date: Form("date", fields("year", "month", "day"), dt.date),
    dt.timedelta: Form("timedelta", fields("days", "seconds", "microseconds"), dt.timedelta),
    dt.timezone: Form("timezone", lambda zone: zone.__getinitargs__(), dt.timezone),
    ZoneInfo: Form("ZoneInfo", _split_zone, ZoneInfo),
    # Any other array is stored as it is.
    np.ndarray: Form("objects", _split_objects, _join_objects),
    np.recarray: Form("recarray", lambda a: [a.view(np.ndarray)], lambda a: a.view(np.recarray)),
    np.ma.MaskedArray: Form(
        "masked",
        fields("data", "mask", "fill_value", "hardmask"),
        lambda data, mask, fill, hard: np.ma.MaskedArray(
            data, mask, fill_value=fill, hard_mask=hard
        ),
    ),
    **dict.fromkeys(
        set(np.sctypeDict.values()) - {np.object_},
        Form("scalar", lambda value: [np.asarray(value)], lambda array: array[()]),
    ),
    # An array would drop their trailing NULs.
    np.str_: Form("str_", lambda value: ["".join(value)], np.str_),
    np.bytes_: Form("bytes_", lambda value: [bytes(memoryview(value))], np.bytes_),
    # The commonest two cost less as text.
    np.float64: Form("float64", lambda value: [float(value)], np.float64),
    np.int64: Form("int64", lambda value: [int(value)], np.int64),
}
