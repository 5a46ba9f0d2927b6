"""From users' frames and arguments to the cases under evaluation."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from oml.core.frame import DataFrame
from oml.core.series import Series
from oml.core.vector import Vector
from oml.evaluation import identity
from oml.evaluation.cases import Cases, Column
from oml.evaluation.report import Context

# A column's name, or a series over the same rows.
ColumnLike = str | Series


def checked_frame(frame: Any) -> DataFrame:
    if not isinstance(frame, DataFrame):
        raise TypeError(
            f"Expected an oml frame, not {type(frame).__module__}.{type(frame).__name__}. "
            "Get one from oml.read(path), or from oml.push(data) for pandas data."
        )
    return frame


def column(frame: DataFrame, given: ColumnLike, role: str) -> Column:
    if isinstance(given, str):
        return Column(given, frame._column(given))
    if not isinstance(given, Vector) or len(given._columns) != 1:
        raise TypeError(f"The {role} must be one column: its name, or a series of the same frame.")
    [(name, expr)] = frame._aligned(given, f"The {role}")
    return Column(name or role, expr)


def cases_of(
    frame: DataFrame,
    target: ColumnLike,
    prediction: Column | None = None,
    scores: Sequence[Column] = (),
    weight: ColumnLike | None = None,
    by: ColumnLike | None = None,
    case_id: ColumnLike | None = None,
) -> Cases:
    optional: Mapping[str, Any] = {"weight": weight, "segment": by, "case id": case_id}
    weights, segment, ids = (
        None if given is None else column(frame, given, role) for role, given in optional.items()
    )
    return Cases(
        frame._engine,
        frame._rows,
        column(frame, target, "target"),
        prediction,
        tuple(score.as_number("score") for score in scores),
        weights.as_number("weight") if weights else None,
        segment,
        ids,
    ).settled()


def context_of(cases: Cases, source: str) -> Context:
    return Context(
        cases.target.name,
        source,
        weight=cases.weight.name if cases.weight else None,
        doubts=identity.repeated_ids(cases),
        by=cases.segment.name if cases.segment else None,
    )


def checked_threshold(threshold: Any) -> float:
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise ValueError(f"threshold must be a number; got {threshold!r}.")
    return float(threshold)


def whole_number(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        span = f"from {low:,} to {high:,}" if high < math.inf else f"of {low:,} or more"
        raise ValueError(f"{name} must be a whole number {span}; got {value!r}.")
    return int(value)


def refuse(reason: str, **settings: Any) -> None:
    """No setting is ignored: raise if any of these was given."""
    given = [f"{name}=" for name, value in settings.items() if value is not None]
    if given:
        raise ValueError(f"{' and '.join(given)} cannot be used {reason}. Leave it out.")
