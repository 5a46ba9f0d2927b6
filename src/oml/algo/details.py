"""The tables that describe any fitted model."""

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import pandas as pd

from oml.core.connection import current_engine
from oml.core.frame import DataFrame
from oml.core.methods import push
from oml.fitted.classifier import Classifier
from oml.fitted.model import Model

Tables = dict[str, pd.DataFrame]
_M = TypeVar("_M", bound=Model)
_MOST_PRINTED_ROWS = 200
_pushed: WeakKeyDictionary[Model, dict[str, DataFrame]] = WeakKeyDictionary()


def of_parts(
    model: Model, tables: Callable[[Model], Tables], column: str = "partition name"
) -> Tables:
    """A partitioned model's tables hold those of all partitions, told apart by a first column."""
    if not model.parts:
        return tables(model)
    pieces = defaultdict(list)
    for part in (part for part in model.parts if part.fit is not None):
        for title, table in tables(model.of_part(part)).items():
            pieces[title].append(table.assign(**{column: part.name})[[column, *table]])
    return {
        title: pd.concat([piece for piece in own if len(piece)] or own[:1], ignore_index=True)
        for title, own in pieces.items()
    }


def named_values(subject: str, values: Mapping[str, Any]) -> pd.DataFrame:
    columns = [f"{subject} name", f"{subject} value"]
    return pd.DataFrame(sorted(values.items()), columns=columns, dtype=object)


def computed_settings(model: Model) -> pd.DataFrame:
    def table(part: Model) -> Tables:
        return {"": named_values("setting", part.fit.computed).astype(str)}

    return of_parts(model, table)[""]


def global_statistics(model: Model) -> pd.DataFrame:
    return of_parts(model, lambda part: {"": named_values("attribute", _statistics(part))})[""]


def _statistics(model: Model) -> dict[str, Any]:
    return {"NUM_ROWS": model.n_rows, **model.fit.statistics}


def views(model: Model) -> Tables:
    """The `DM$V` views that every algorithm has."""
    statistics = [
        (name, None, value) if isinstance(value, str) else (name, value, None)
        for name, value in sorted(_statistics(model).items())
    ]
    computed = [(name, str(value)) for name, value in sorted(model.fit.computed.items())]
    tables = {
        "G": pd.DataFrame(statistics, columns=["NAME", "NUMERIC_VALUE", "STRING_VALUE"]),
        "S": pd.DataFrame(computed, columns=["SETTING_NAME", "SETTING_VALUE"]),
        "W": pd.DataFrame({"ERROR_TEXT": model.warnings}, dtype=object),
    }
    if words := [(a.name, a.subname, a.rarity) for a in model.attributes if a.subname]:
        tables["X"] = pd.DataFrame(words, columns=["COLUMN_NAME", "TOKEN", "INVERSE_FREQUENCY"])
    if isinstance(model, Classifier):
        tables["T"] = pd.DataFrame(
            {
                "TARGET_VALUE": model.classes,
                "TARGET_COUNT": model.class_counts,
                "TARGET_WEIGHT": model.class_weights or 1.0,
            }
        )
        tables["C"] = costs(model)
    return tables


def costs(model: Classifier) -> pd.DataFrame:
    cells = [
        (actual, predicted, cost)
        for actual, row in zip(model.classes, model.costs or (), strict=False)
        for predicted, cost in zip(model.classes, row, strict=True)
    ]
    return pd.DataFrame(cells, columns=["ACTUAL_TARGET_VALUE", "PREDICTED_TARGET_VALUE", "COST"])


def as_text(table: pd.DataFrame) -> str:
    return table.to_string(max_rows=_MOST_PRINTED_ROWS, show_dimensions="truncate")


def as_proxy(model: _M, title: str, table: Callable[[_M], pd.DataFrame]) -> DataFrame:
    """Each read gives the same rows, so that `m.coef[m.coef["p value"] < 0.05]` works."""
    pushed = _pushed.setdefault(model, {})
    if title not in pushed or pushed[title]._engine is not current_engine():
        pushed[title] = push(_with_one_type(table(model)))
    return copy.copy(pushed[title])


def _with_one_type(table: pd.DataFrame) -> pd.DataFrame:
    """A column that mixes numbers with words, such as YES, becomes text."""
    worded = [name for name in table if table[name].map(lambda v: isinstance(v, str)).any()]
    return table.assign(**{name: table[name].map(str, "ignore") for name in worded})
