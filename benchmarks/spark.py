"""The forest against MLlib's: from a Parquet table to a fitted model, on one Spark cluster."""

import argparse
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession
from sklearn.metrics import roc_auc_score

import oml
from benchmarks import tables
from benchmarks.timing import REPEATS, best_times, print_row
from oml.engines.spark import tasks
from oml.engines.spark.executors import CachedBlocks
from tests.engines.spark import running_spark

MASTER = "local-cluster[2,1,4096]"
SETTINGS = {
    "spark.cores.max": "2",
    "spark.driver.memory": "3g",
    "spark.executor.memory": "4g",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    # MLlib's tuning guide asks for this. Its histograms are shuffled as objects.
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.sql.shuffle.partitions": "2",
}
WARM_UP_ROWS = 50_000


class Ours:
    def __init__(self, spark: SparkSession) -> None:
        oml.connect(spark=spark)

    def fit(self, table: str) -> oml.rf:
        return oml.rf().fit(oml.sync(table=table), "Y", case_id="ID")

    def judge(self, model: oml.rf) -> tuple[float, float]:
        """The held-out AUC, and the mean number of nodes in a tree."""
        test = oml.sync(table="test")
        scored = model.predict_proba(test, test["Y"]).pull()
        nodes = model._fitted.estimator.forest.node_counts.mean()
        return roc_auc_score(scored["Y"], scored["PROBABILITY_OF_1"]), nodes


class MLlib:
    def __init__(self, spark: SparkSession, cache_node_ids: bool) -> None:
        self._spark, self._cache_node_ids = spark, cache_node_ids

    def _assembled(self, table: str):
        frame = self._spark.table(table)
        assembler = VectorAssembler(inputCols=frame.columns[2:], outputCol="features")
        # Told the classes, it need not scan for them.
        classes = {"ml_attr": {"type": "nominal", "num_vals": 2}}
        label = frame["Y"].cast("double").alias("label", metadata=classes)
        return assembler.transform(frame).select(label, "features")

    def fit(self, table: str):
        n_rows = self._spark.table(table).count()
        forest = RandomForestClassifier(
            numTrees=20,
            subsamplingRate=0.5,
            bootstrap=False,
            featureSubsetStrategy="14",
            maxDepth=15,
            maxBins=32,
            minInstancesPerNode=max(10, round(n_rows * 0.5 * 0.0005)),
            # Room for a whole level in each pass.
            maxMemoryInMB=1024,
            cacheNodeIds=self._cache_node_ids,
            # Pruning merges leaves that predict one class, which costs about 0.01 of AUC.
            pruneTree=False,
            seed=0,
        )
        return forest.fit(self._assembled(table))

    def judge(self, model) -> tuple[float, float]:
        scored = model.transform(self._assembled("test"))
        found = scored.select("label", vector_to_array("probability")[1]).toArrow()
        auc = roc_auc_score(*map(np.asarray, found.columns))
        return auc, model.totalNumNodes / model.getNumTrees


def create_table(spark: SparkSession, folder: Path, n_rows: int, seeds: Iterable[int]) -> None:
    """Named after the folder, with a file of `n_rows` for each seed."""
    folder.mkdir()
    for seed in seeds:
        table = tables.numeric(n_rows, seed)
        pq.write_table(table, folder / f"{seed}.parquet", row_group_size=-(-n_rows // 8))
    spark.catalog.createTable(folder.name, str(folder))


def profile(spark: SparkSession, folder: Path, n_rows: int, repeats: int) -> None:
    """Where the time of our fit goes, and what its passes send back."""
    passes, answers = [], []

    def timed_sum(blocks, task, original=CachedBlocks.sum):
        start = time.perf_counter()
        total = original(blocks, task)
        passes.append(time.perf_counter() - start)
        return total

    def weighed_rows(batches, original=tasks.rows_of):
        rows = list(original(batches))
        answers.append(max(len(content) for _, content in rows) / 1e6)
        return rows

    def fit(table: str) -> list:
        passes.clear()
        answers.clear()
        start = time.perf_counter()
        with (
            patch.object(CachedBlocks, "sum", timed_sum),
            patch.object(tasks, "rows_of", weighed_rows),
        ):
            ours.fit(table)
        return [time.perf_counter() - start, sum(passes), len(passes), sum(answers), max(answers)]

    ours = Ours(spark)
    ours.fit("warm_up")
    print_row(["rows", "fit s", "in passes s", "passes", "MB from a task", "largest"], header=True)
    for times in (1, 10):
        create_table(spark, folder / f"times_{times}", n_rows, range(1, times + 1))
        print_row([f"{times * n_rows:,}", *min(fit(f"times_{times}") for _ in range(repeats))])


def compare(spark: SparkSession, folder: Path, n_rows: int, repeats: int) -> None:
    create_table(spark, folder / "train", n_rows, [1])
    create_table(spark, folder / "test", n_rows, [2])
    rivals = {
        "Onsite ML": Ours(spark),
        "MLlib": MLlib(spark, cache_node_ids=False),
        "MLlib, cacheNodeIds": MLlib(spark, cache_node_ids=True),
    }
    for rival in rivals.values():
        rival.fit("warm_up")
    fits = {name: lambda rival=rival: rival.fit("train") for name, rival in rivals.items()}
    timed = best_times(fits, repeats)
    print_row([f"{n_rows:,} x 28", "fit s", "times ours", "AUC", "nodes a tree"], header=True)
    for name, (seconds, model) in timed.items():
        auc, nodes = rivals[name].judge(model)
        print_row([name, seconds, seconds / timed["Onsite ML"].seconds, f"{auc:.4f}", round(nodes)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=REPEATS)
    parser.add_argument("--profile", action="store_true", help="ours alone, and on 10x the rows")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running_spark(MASTER, SETTINGS) as spark:
        try:
            create_table(spark, Path(folder, "warm_up"), WARM_UP_ROWS, [0])
            run = profile if options.profile else compare
            run(spark, Path(folder), options.rows, options.repeats)
        finally:
            oml.disconnect()


if __name__ == "__main__":
    main()
