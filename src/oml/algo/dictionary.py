"""The dictionary views of stored models, for users' SQL."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pandas as pd

from oml.algo.model import odmModel
from oml.algo.opening import open_model
from oml.core.connection import current_engine
from oml.fitted.attribute import Kind
from oml.fitted.classifier import Classifier
from oml.store import models

_TYPES = {Kind.CATEGORY: "CATEGORICAL", Kind.ANSWER: "CATEGORICAL", Kind.WORD: "TEXT"}
_VIEW_TYPES = {
    "C": "Scoring Cost Matrix",
    "G": "Global Name-Value Pairs",
    "S": "Computed Settings",
    "T": "Classification Targets",
    "W": "Model Build Alerts",
    "X": "Text Features",
}
_Rows = Callable[[odmModel], Iterable[tuple[Any, ...]]]


def _model(model: odmModel) -> Iterable[tuple[Any, ...]]:
    algorithm = model._algo_name.removeprefix("ALGO_")
    partitioned = "YES" if model.partitions else "NO"
    stored = models.entry(current_engine(), str(model.model_name))
    created = pd.Timestamp.fromtimestamp(stored.created)
    yield model._mining_function, algorithm, "NATIVE", created, None, stored.size, partitioned, None


def _settings(model: odmModel) -> Iterable[tuple[Any, ...]]:
    for key, value in sorted(model._with_defaults(model.settings).items()):
        yield key.upper(), str(value), "INPUT" if key in model.settings else "DEFAULT"


def _attributes(model: odmModel) -> Iterable[tuple[Any, ...]]:
    fitted = model._fitted
    for name, kind in {a.name: a.kind for a in fitted.used_attributes}.items():
        yield name, _TYPES.get(kind, "NUMERICAL"), "NO"
    if fitted.target is not None:
        yield fitted.target, "CATEGORICAL" if isinstance(fitted, Classifier) else "NUMERICAL", "YES"


def _views(model: odmModel) -> Iterable[tuple[Any, ...]]:
    for letter in sorted(model._views()):
        yield f"DM$V{letter}{model.model_name}", _VIEW_TYPES.get(letter, f"{model._title} Details")


def _partitions(model: odmModel) -> Iterable[tuple[Any, ...]]:
    fitted = model._fitted
    for part in fitted.parts:
        for place, pair in enumerate(zip(fitted.partition_columns, part.key, strict=True), 1):
            yield part.name, place, *pair


def _table(rows: _Rows, columns: str, with_owner: bool) -> pd.DataFrame:
    engine = current_engine()
    found = [(name, *row) for name in models.names(engine) for row in rows(open_model(name))]
    table = pd.DataFrame(found, columns=["MODEL_NAME", *columns.split()])
    if with_owner:
        table.insert(0, "OWNER", engine.user)
    return table


_DEFINITIONS: dict[str, tuple[_Rows, str]] = {
    "MODELS": (
        _model,
        "MINING_FUNCTION ALGORITHM ALGORITHM_TYPE CREATION_DATE BUILD_DURATION MODEL_SIZE "
        "PARTITIONED COMMENTS",
    ),
    "MODEL_SETTINGS": (_settings, "SETTING_NAME SETTING_VALUE SETTING_TYPE"),
    "MODEL_ATTRIBUTES": (_attributes, "ATTRIBUTE_NAME ATTRIBUTE_TYPE TARGET"),
    "MODEL_VIEWS": (_views, "VIEW_NAME VIEW_TYPE"),
    "MODEL_PARTITIONS": (_partitions, "PARTITION_NAME POSITION COLUMN_NAME COLUMN_VALUE"),
}
VIEWS: dict[str, Callable[[], pd.DataFrame]] = {
    f"{scope}_MINING_{name}": partial(_table, *definition, with_owner=scope == "ALL")
    for scope in ("USER", "ALL")
    for name, definition in _DEFINITIONS.items()
}
