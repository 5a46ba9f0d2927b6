"""Gives rows their place, from 1, without bringing them to one machine."""

from itertools import accumulate

import pyarrow as pa
from pyspark.sql import DataFrame

from oml.engines.base import stored_names
from oml.engines.spark.schema import POSITION
from oml.engines.spark.temporary import kept

# Spark's increasing ids hold the partition above this many bits, and the place in it below them.
_PLACE_BITS = 33


def stored_in_order(frame: DataFrame) -> DataFrame:
    """Compute the rows now, keep them on the executors, and number them as they come."""
    names = stored_names(len(frame.columns))
    stored = kept(frame.toDF(*names).selectExpr("*", "monotonically_increasing_id() AS id"))
    partitions = stored.selectExpr(f"shiftright(id, {_PLACE_BITS}) AS partition")
    sizes = {row[0]: row[1] for row in partitions.groupBy("partition").count().collect()}
    starts = accumulate((sizes.get(i, 0) for i in range(max(sizes, default=0))), initial=1)
    listed = ", ".join(f"{start}L" for start in starts)
    start = f"array({listed})[CAST(shiftright(id, {_PLACE_BITS}) AS INT)]"
    return stored.selectExpr(*names, f"{start} + (id & {2**_PLACE_BITS - 1}) AS {POSITION}")


def in_file_order(parquet: DataFrame) -> tuple[DataFrame, int]:
    """Parquet rows, numbered through the files in the order of their paths; and their count."""
    names = stored_names(len(parquet.columns))
    placed = parquet.select("*", parquet.metadataColumn("_metadata")).toDF(*names, "source")
    placed = placed.selectExpr(*names, "source.file_path AS file", "source.row_index AS place")
    found = placed.groupBy("file").agg({"place": "max"}).collect()
    sizes = {file: last + 1 for file, last in sorted(found)}
    *starts, end = accumulate(sizes.values(), initial=1)
    if len(sizes) <= 1:
        return placed.selectExpr(*names, f"place + 1 AS {POSITION}"), end - 1
    files = parquet.sparkSession.createDataFrame(pa.table({"file": list(sizes), "start": starts}))
    joined = placed.join(files.hint("broadcast"), "file")
    return joined.selectExpr(*names, f"start + place AS {POSITION}"), end - 1
