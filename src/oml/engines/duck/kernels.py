"""Runs scorers inside DuckDB queries, as Arrow functions."""

from collections.abc import Iterable
from weakref import WeakValueDictionary

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType
from duckdb.sqltypes import DOUBLE, DuckDBPyType

from oml.engines.batches import as_matrix
from oml.engines.duck.database import Database
from oml.sql.dialects import DuckDB
from oml.sql.expressions import Score, Scorer

_scorers: WeakValueDictionary[int, Scorer] = WeakValueDictionary()


class Kernels:
    """One function serves all scorers of a shape, so refitting leaves no functions behind."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._registered: set[str] = set()

    def register(self, scores: Iterable[Score]) -> None:
        for score in scores:
            _scorers[id(score.scorer)] = score.scorer
            name = DuckDB().kernel_name(score)
            with self._database.connection() as connection:
                if name not in self._registered:
                    connection.create_function(
                        name,
                        _score_batch,
                        [_doubles("i", 1 + len(score.inputs))],
                        _doubles("o", score.scorer.n_outputs),
                        type=PythonUDFType.ARROW,
                        null_handling=FunctionNullHandling.SPECIAL,
                        # Else a filter on the result would score each row a second time.
                        side_effects=True,
                    )
                    self._registered.add(name)


def _doubles(prefix: str, count: int) -> DuckDBPyType:
    return duckdb.struct_type({f"{prefix}{i}": DOUBLE for i in range(count)})


def _score_batch(struct: pa.ChunkedArray) -> pa.StructArray:
    values = as_matrix(pa.RecordBatch.from_struct_array(struct.chunk(0)))
    outputs = _scorers[int(values[0, 0])].score(values[1:])
    return pa.StructArray.from_arrays(list(outputs), [f"o{i}" for i in range(len(outputs))])
