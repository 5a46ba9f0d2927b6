"""The rows, views and functions that we add to a session. Each goes with its owner."""

import threading
import uuid
import weakref
from queue import SimpleQueue
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from oml.sql.plan import Scan

VIEW_PREFIX = "oml_temp_"


def kept(frame: DataFrame) -> DataFrame:
    """Compute the rows now, and keep them on the executors for as long as a plan needs them."""
    # The client of Spark Connect gives the result to the thread's active session, whichever it is.
    active = getattr(frame.sparkSession, "_active_session", threading.local())
    found, active.session = getattr(active, "session", None), frame.sparkSession
    try:
        return frame.localCheckpoint()
    finally:
        active.session = found


class Temporary:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._drops: set[str] = set()
        # Garbage collection can strike inside any query, so it only queues the drop.
        self._due: SimpleQueue[str] = SimpleQueue()

    def new_scan(self) -> Scan:
        """A scan of a view that is yet to be made."""
        scan = Scan(f"{VIEW_PREFIX}{uuid.uuid4().hex}")
        self._drop_with(scan, f"DROP VIEW IF EXISTS {scan.sql}")
        return scan

    def add_view(self, frame: DataFrame) -> Scan:
        scan = self.new_scan()
        frame.createTempView(scan.sql)
        return scan

    def add_function(self, spark: SparkSession, name: str, udf: Any, owner: object) -> None:
        with self._lock:
            self.drop_unused(spark)  # a former owner may have had this name
            spark.udf.register(name, udf)
            self._drop_with(owner, f"DROP TEMPORARY FUNCTION IF EXISTS {name}")

    def _drop_with(self, owner: object, sql: str) -> None:
        with self._lock:
            self._drops.add(sql)
        weakref.finalize(owner, self._due.put, sql)

    def drop_unused(self, spark: SparkSession) -> None:
        with self._lock:
            while not self._due.empty():
                self._drops.discard(sql := self._due.get())
                spark.sql(sql)

    def drop_all(self, spark: SparkSession) -> None:
        with self._lock:
            while self._drops:
                spark.sql(self._drops.pop())
