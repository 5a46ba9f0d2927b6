"""The values at which a predictor is tried, as a model takes them and as a person reads them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oml.core.names import listed, unknown_column
from oml.evaluation.labels import find_class
from oml.evaluation.probe import partition_label
from oml.fitted.attribute import Attribute, Kind
from oml.fitted.model import Model

_TAILS = 0.05, 0.95
_DAY = 86_400e6
_UNITS = {Kind.TIME: "datetime64[us]", Kind.DURATION: "timedelta64[us]"}


class Grid(NamedTuple):
    attribute: Attribute
    # float64, as they are encoded.
    points: np.ndarray

    @property
    def is_ordered(self) -> bool:
        return self.attribute.kind not in (Kind.CATEGORY, Kind.ANSWER)

    @property
    def index(self) -> pd.Index:
        attribute, values = self.attribute, self.points
        if attribute.kind is Kind.CATEGORY:
            return pd.Index([attribute.level_name(int(v)) for v in values], name=attribute.name)
        if attribute.kind in _UNITS:
            values = values.astype(np.int64).astype(_UNITS[attribute.kind])
        return pd.Index(values.astype(bool) if not self.is_ordered else values, name=attribute.name)


def griddable(model: Model) -> dict[str, Attribute]:
    """The predictors that have values to try. The partitions are the levels of one more."""
    found = {a.name: a for a in model.attributes if a.kind not in (Kind.WORD, Kind.EMPTY)}
    if model.parts:
        name, levels = partition_label(model), tuple(part.name for part in model.parts)
        found[name] = Attribute(name, Kind.CATEGORY, levels, len(levels))
    return found


def attribute_named(model: Model, name: str) -> Attribute:
    found = griddable(model)
    if name in found:
        return found[name]
    if name in model.partition_columns:
        raise ValueError(f"Partition columns change together. Ask for {partition_label(model)!r}.")
    for attribute in model.attributes:
        if attribute.name == name:
            what = "is free text" if attribute.kind is Kind.WORD else "was empty in training"
            raise ValueError(f"The predictor {name!r} {what}, so it has no values to try.")
    if name in (model.target, model.case_id):
        raise ValueError(f"{name!r} is no predictor of the model. Use {listed(found)}.")
    raise unknown_column(name, list(found))


def usual_grid(attribute: Attribute, values: np.ndarray, n_points: int, fewest: int = 1) -> Grid:
    """The commonest levels that `fewest` rows have, or even steps over the middle 90% of rows."""
    values = values[np.isfinite(values)]
    distinct, counts = np.unique(values, return_counts=True)
    if attribute.kind is Kind.CATEGORY:
        commonest = np.argsort(-counts, kind="stable")[:n_points]
        return Grid(attribute, distinct[commonest[counts[commonest] >= fewest]])
    if len(distinct) <= n_points:
        return Grid(attribute, distinct[counts >= fewest])
    low, high = np.quantile(values, _TAILS)
    if low == high:
        low, high = distinct[0], distinct[-1]
    points = np.linspace(low, high, n_points)
    # Whole numbers and dates stay whole.
    for unit in (_DAY, 1.0) if attribute.kind in _UNITS else (1.0,):
        if not (distinct % unit).any():
            return Grid(attribute, np.unique(np.rint(points / unit)) * unit + 0.0)
    return Grid(attribute, points)


def given_grid(attribute: Attribute, values: Sequence[Any]) -> Grid:
    name, kind = attribute.name, attribute.kind
    if kind in (Kind.CATEGORY, Kind.ANSWER):
        levels = attribute.levels or (False, True)
        codes = [find_class(value, levels) for value in values]
        if None in codes:
            unknown = values[codes.index(None)]
            raise ValueError(f"{name!r} had no value {unknown!r} in training: {listed(levels)}.")
        last = attribute.last_code if attribute.levels else 1
        return Grid(attribute, pd.unique(np.minimum(np.array(codes, float), last)))
    try:
        points = np.array([_as_number(kind, value) for value in values])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name!r} takes {kind} values: {error}") from error
    if not np.isfinite(points).all():
        raise ValueError(f"The values to try for {name!r} must be finite, with none missing.")
    return Grid(attribute, np.unique(points))


def _as_number(kind: Kind, value: Any) -> float:
    if kind is Kind.NUMBER or pd.isna(value):
        return float(value)
    if pd.api.types.is_number(value):
        raise TypeError(f"got the number {value!r}")
    time = pd.Timestamp(value) if kind is Kind.TIME else pd.Timedelta(value)
    return float(time.to_numpy().astype(_UNITS[kind]).astype(np.int64))
