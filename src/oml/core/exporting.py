"""Streams a frame to an Arrow reader, or to a file, which is whole or absent."""

import os
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import chain

import pyarrow as pa

from oml.core.names import listed, repeated
from oml.core.outputs import whole_file
from oml.core.pulling import for_fetching, in_usual_type
from oml.core.vector import Vector
from oml.engines.batches import threaded_map
from oml.sql.types import Type

_BATCH_VALUES = 2**21
# What a spreadsheet would run, or turn into a number.
_STARTS_LIKE_A_FORMULA = r"^([\t\r\n]|\s*[-=+@＝＋－＠])"


def reader(frame: Vector) -> pa.RecordBatchReader:
    """The query starts now, and ends when the reader is used up or let go."""
    if not frame._columns:
        raise ValueError("The frame has no columns.")
    batches = _batches(frame)
    first = next(batches)
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))


def write_parquet(frame: Vector, path: str | os.PathLike[str]) -> None:
    import pyarrow.parquet

    if clashes := repeated(frame._names):
        raise ValueError(f"More than one column is named {listed(clashes)}.")
    with whole_file(path) as scratch, closing(_batches(frame)) as batches:
        first = next(batches)
        texts = [field.name for field in first.schema if pa.types.is_string(field.type)]
        with pyarrow.parquet.ParquetWriter(scratch, first.schema, use_dictionary=texts) as writer:
            writer.write_batch(first)
            for batch in batches:
                writer.write_batch(batch)


def write_csv(frame: Vector, path: str | os.PathLike[str]) -> None:
    unwritable = [name for name, c in frame._items if c.type in (Type.BYTES, Type.OTHER)]
    if unwritable:
        raise TypeError(f"A CSV file cannot hold {listed(unwritable)}. Write Parquet instead.")
    header = pa.record_batch([[name] for name in frame._names], names=frame._names)
    with whole_file(path) as scratch, scratch.open("wb") as file, closing(_batches(frame)) as rows:
        file.write(_as_csv(header))
        file.writelines(threaded_map(_as_csv, rows, frame._engine.n_threads))


def _batches(frame: Vector) -> Generator[pa.RecordBatch, None, None]:
    """At least one, so that a file with no rows still has its columns."""

    def named(columns: list[pa.Array]) -> pa.RecordBatch:
        pairs = zip(columns, frame._columns, strict=True)
        typed = [v if c.type is Type.DATE else in_usual_type(v, c.type) for v, c in pairs]
        return pa.record_batch(typed, names=frame._names)

    query, any_rows = for_fetching(frame._query), False
    with closing(frame._engine.stream(query, _BATCH_VALUES // len(query.columns))) as batches:
        for batch in batches:
            any_rows = True
            yield named(batch.columns)
    if not any_rows:
        yield named([column.combine_chunks() for column in frame._engine.fetch(query).columns])


def _as_csv(batch: pa.RecordBatch) -> pa.Buffer:
    import pyarrow.csv

    cells = pa.record_batch(list(map(_as_cells, batch.columns)), names=batch.schema.names)
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(cells, text, pyarrow.csv.WriteOptions(include_header=False))
    return text.getvalue()


def _as_cells(values: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        is_formula = pc.match_substring_regex(values, _STARTS_LIKE_A_FORMULA)
        if not is_formula.true_count:
            return values
        return pc.if_else(is_formula, pc.utf8_replace_slice(values, 0, 0, "'"), values)
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_timestamp(values.type):
        with suppress(pa.ArrowInvalid):  # some have a fraction of a second
            return values.cast(pa.timestamp("s", values.type.tz)).cast(pa.string())
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+(Z?)$", r"\1")
    if pa.types.is_duration(values.type):
        return pa.array(values.to_pandas().astype("string"))
    return values
