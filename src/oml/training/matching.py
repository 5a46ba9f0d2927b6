"""Finds a model's predictors and target among the columns of a frame."""

from typing import Any

from oml.core.frame import DataFrame
from oml.core.names import listed, nearest, spelling_of
from oml.core.vector import Vector
from oml.core.warning import warn
from oml.fitted.attribute import Kind
from oml.fitted.classifier import Classifier
from oml.sql import functions as fn
from oml.sql.expressions import Expr


def as_frame(x: Any) -> DataFrame:
    if not isinstance(x, Vector):
        raise TypeError(
            f"x must be an oml frame, not {type(x).__name__}. Use oml.push or oml.read to get one."
        )
    return x._frame(x._items)


def target_column(x: DataFrame, y: Any) -> tuple[str, Expr]:
    """`y` is a column's name, or one column over the rows of `x`."""
    if isinstance(y, str):
        return y, x._column(y)
    items = x._aligned(y, "y")
    if len(items) != 1:
        raise ValueError(f"y must be one column; it has {len(items)}.")
    return items[0][0] or "TARGET", items[0][1]


def predictor_columns(model: Classifier, x: DataFrame) -> dict[str, Expr]:
    """The columns to score from. It warns of absent predictors, and refuses wrong types."""
    attributes = [attribute for attribute in model.attributes if attribute.kind is not Kind.EMPTY]
    names = _spellings(model, x)
    absent = [attribute.name for attribute in attributes if attribute.name not in names]
    if absent:
        match = nearest(absent[0], set(x._names).difference(names.values()), cutoff=0.8)
        hint = f" Is {absent[0]!r} the column {match!r}?" if match else ""
        if len(absent) == len(attributes):
            raise ValueError(f"The data has none of the predictors {listed(absent)}.{hint}")
        warn(f"The data lacks {listed(absent)}; scored as missing in every row.{hint}")
    columns = {}
    for attribute in (attribute for attribute in attributes if attribute.name in names):
        column = x._column(names[attribute.name])
        if attribute.accepts(column.type):
            columns[attribute.name] = column
        # The type of a column with no values is only a guess.
        elif x._engine.count(x._rows.where(fn.not_null(column)).limit(1)):
            raise TypeError(
                f"The predictor {attribute.name!r} held {attribute.kind} values in training, "
                f"but holds {column.type.value} values here."
            )
    return columns


def _spellings(model: Classifier, x: DataFrame) -> dict[str, str]:
    """Each predictor's name in `x`. A file saved again may have it in another case."""
    wanted, present = {attribute.name for attribute in model.attributes}, set(x._names)
    spare = present - wanted - {model.target, model.case_id}
    found = {name: name if name in present else spelling_of(name, spare) for name in wanted}
    return {name: spelt for name, spelt in found.items() if spelt is not None}
