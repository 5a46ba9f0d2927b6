"""Frames, series and models in a datastore. A frame is saved as a snapshot of its rows."""

import uuid
from collections import defaultdict
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa

from oml.algo import ALGORITHMS
from oml.algo.model import odmModel
from oml.algo.opening import model_class, model_from_bytes
from oml.core import exporting
from oml.core.frame import DataFrame
from oml.core.series import Series
from oml.core.timezone import Timezone
from oml.core.vector import Vector
from oml.ds.plain import Form
from oml.engines.base import Engine
from oml.engines.scratch import scratch_file
from oml.fitted import archive
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.plan import Rows
from oml.store.formats import RefusedError

# Any other class follows from the type of its column.
_CLASSES: dict[str, type[Vector]] = {"DataFrame": DataFrame, "Timezone": Timezone}


def _split_model(model: odmModel) -> list[Any]:
    content = None if model._model is None else archive.to_bytes(model._fitted)
    return [model._algorithm, str(model._function), model.settings, content]


def _join_model(
    algorithm: str, function: str, settings: dict[str, Any], content: bytes | None
) -> odmModel:
    if algorithm not in ALGORITHMS:
        raise RefusedError(*archive.later_release("The model").args)
    if content is None:
        return model_class(algorithm)(function, **settings)
    model = model_from_bytes(content, "The model")
    # The settings may have been changed, or taken back, since the fit.
    return model.set_params(**dict.fromkeys(model.settings) | settings)


MODEL = Form("model", _split_model, _join_model)


def is_model(value: object) -> bool:
    """A user's subclass is not: it would come back as its base."""
    return isinstance(value, odmModel) and type(value).__module__.startswith("oml.")


class _Snapshot:
    """All columns that are saved of some rows. One query reads them, so they stay row by row
    even if their source changes meanwhile."""

    def __init__(self) -> None:
        self.mark = uuid.uuid4().hex
        self.names: dict[Expr, str] = {}
        self.n_unwritten = 0
        self._file: IO[bytes] | None = None

    def add(self, vector: Vector) -> None:
        self.n_unwritten += 1
        for column in _stored_columns(vector):
            self.names.setdefault(column, str(len(self.names)))

    def write(self, vector: Vector, file: IO[bytes]) -> int:
        """Gives the number of rows."""
        self.n_unwritten -= 1
        if self._file is None:
            whole = vector._frame((name, column) for column, name in self.names.items())
            if not self.n_unwritten:
                return _write_stream(exporting.reader(whole), file)
            self._file = scratch_file()
            _write_stream(exporting.reader(whole), self._file)
        self._file.seek(0)
        names = [self.names[column] for column in _stored_columns(vector)]
        n_rows = _write_stream((b.select(names) for b in pa.ipc.open_stream(self._file)), file)
        if not self.n_unwritten:
            self.close()
        return n_rows

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def _stored_columns(vector: Vector) -> list[Expr]:
    # A constant keeps the number of rows of a frame that has no columns.
    return list(dict.fromkeys(vector._columns)) or [fn.constant(True)]


def _write_stream(batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> int:
    n_rows, writer = 0, None
    try:
        for batch in batches:
            writer = writer or pa.ipc.new_stream(file, batch.schema)
            writer.write_batch(batch)
            n_rows += len(batch)
    finally:
        del batches  # or a traceback would keep the query open
    assert writer is not None
    writer.close()
    return n_rows


class FrameWriter:
    """Writes the frames of one save. Those over the same rows, such as X and y, get one mark, so
    that they can be combined again when they are loaded together."""

    def __init__(self) -> None:
        self._snapshots: dict[tuple[Engine, Rows], _Snapshot] = defaultdict(_Snapshot)

    def expect(self, vectors: Iterable[Vector]) -> None:
        """Every frame is announced before the first is written."""
        for vector in vectors:
            self._snapshots[vector._engine, vector._rows].add(vector)

    def write(self, vector: Vector, file: IO[bytes]) -> dict[str, Any]:
        """Stream the rows to `file`, and give what else there is to know of them."""
        snapshot = self._snapshots[vector._engine, vector._rows]
        return {
            "rows": snapshot.mark,
            "n_rows": snapshot.write(vector, file),
            "draws": vector._rows.draws,
            "names": vector._names,
            "columns": [snapshot.names[column] for column in vector._columns],
            "class": "DataFrame" if isinstance(vector, DataFrame) else type(vector).__name__,
            "is_computed": vector._is_computed,
        }

    def close(self) -> None:
        for snapshot in self._snapshots.values():
            snapshot.close()


class FrameReader:
    """Loads frames, with one managed table for all that bear the same mark."""

    def __init__(self, engine: Engine, frames: Iterable[tuple[dict[str, Any], pa.Table]]) -> None:
        self._engine = engine
        marked: dict[str, dict[str, pa.ChunkedArray]] = {}
        for about, table in frames:
            columns = zip(table.column_names, table.columns, strict=True)
            marked.setdefault(about["rows"], {}).update(columns)
        self._pushed = {mark: engine.push(pa.table(columns)) for mark, columns in marked.items()}

    def read(self, about: dict[str, Any]) -> Vector:
        pushed = self._pushed[about["rows"]]
        by_number = dict(zip(pushed.names, pushed.columns, strict=True))
        columns = [by_number[number] for number in about["columns"]]
        kind = _CLASSES.get(about["class"]) or Series._class_of(columns[0])
        rows = pushed.rows.with_draws(int(about["draws"]))
        vector = kind._make(self._engine, rows, about["names"], columns)
        vector._is_computed = about["is_computed"]
        return vector
