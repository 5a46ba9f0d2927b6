"""Reads files: Parquet by Spark itself where it can, and all else on this machine."""

import glob
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from oml.engines.duck.engine import DuckDBEngine
from oml.engines.spark.positions import in_file_order

_PARQUET = (".parquet", ".pq")


def read_file(
    spark: SparkSession, path: str, options: dict[str, Any]
) -> tuple[DataFrame, Sequence[str]] | pa.Table:
    """Rows that Spark reads, with their positions and the columns' names; or a table to push."""
    if "://" in path:
        if options.keys() - {"expected"} or Path(path).suffix.lower() not in ("", *_PARQUET):
            raise ValueError(
                "A URL must name Parquet files, and takes no options. Load other formats with "
                "Spark's own reader, as a view, and sync that."
            )
        parquet = spark.read.option("mergeSchema", True).parquet(path)
        return in_file_order(parquet)[0], parquet.columns
    # DuckDB reads no rows of a Parquet file yet, but it checks the files.
    with closing(DuckDBEngine(None)) as local:
        relation = local.read(path, options)
        if path.lower().endswith(_PARQUET):
            frame = _read_in_place(spark, path, relation.names)
            if frame is not None:
                return frame, relation.names
        return local.fetch(relation.rows.select(relation.columns)).rename_columns(relation.names)


def _read_in_place(spark: SparkSession, path: str, names: Sequence[str]) -> DataFrame | None:
    """None if Spark would read the files otherwise than DuckDB, or cannot see them."""
    files = [path] if Path(path).is_file() else glob.glob(path, recursive=True)
    footers = [pq.read_metadata(file) for file in files]
    first = footers[0].schema
    if (
        not all(footer.schema.equals(first) for footer in footers)
        or len({name.lower() for name in names}) != len(first.to_arrow_schema())
        or any(re.search("nanosec|^Time\\(|UUID", str(column.logical_type)) for column in first)
    ):
        return None
    # Spark takes each path as a pattern.
    paths = [re.sub(r"[][{}*?\\]", r"\\\g<0>", Path(f).absolute().as_posix()) for f in files]
    try:
        frame, n_rows = in_file_order(spark.read.parquet(*(f"file://{path}" for path in paths)))
    except PySparkException:
        return None
    # Spark passes over some names, such as those that start with an underscore.
    return frame if n_rows == sum(footer.num_rows for footer in footers) else None
