"""How the forest's time and memory grow with the rows, up to data that is larger than memory."""

import argparse
import os
import resource
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil
import pyarrow.parquet

import oml
from benchmarks import tables
from benchmarks.timing import best_times, print_row

MILLION = 1_000_000


def write_parquet(folder: Path, n_millions: int) -> None:
    for part in range(n_millions):
        pyarrow.parquet.write_table(
            tables.numeric(MILLION, part),
            folder / f"{part:03}.parquet",
            row_group_size=122_880,
            use_dictionary=False,
        )


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """So that no earlier work shows in the memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def fit(frame: Any) -> Any:
    return oml.rf().fit(frame, "Y", case_id="ID")


def added_megabytes(work: Callable[[], object]) -> float:
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    work()
    done.set()
    watcher.join()
    return (max(sizes) - sizes[0]) / 1e6


def memory_of_fit(database: Path, cached: bool) -> float:
    oml.connect(dsn=str(database))
    frame = oml.sync(table="small")
    fit(frame.head(1000).materialize())  # loads the kernels
    if cached:
        frame.sum()
    return added_megabytes(partial(fit, frame))


def growth(folder: Path) -> None:
    database = folder / "growth.duckdb"
    oml.connect(dsn=str(database))
    small = oml.read(folder / "000.parquet").materialize("small")
    large = oml.read(folder / "00?.parquet").materialize("large")
    engine = small._engine

    def by_levels(frame: Any) -> None:
        # The path that data beyond memory takes, though this data would fit.
        engine.distributed = True
        fit(frame)
        engine.distributed = False

    model = fit(small)
    by_levels(small)
    works = {
        "fit, in memory": fit,
        "fit, level by level from a scratch file": by_levels,
        "score and pull": lambda frame: model.predict_proba(frame).pull(),
        "score and evaluate": lambda frame: model.evaluate(frame, "Y"),
    }
    print_row(["28 columns", "1M rows, s", "10M rows, s", "ratio"], header=True)
    for name, work in works.items():
        times = best_times({"small": partial(work, small), "large": partial(work, large)})
        seconds = [timed.seconds for timed in times.values()]
        print_row([name, *seconds, f"{seconds[1] / seconds[0]:.1f}x"])
    oml.disconnect()
    added = [in_new_process(memory_of_fit, database, cached) for cached in (True, False)]
    print(
        f"\nA fit on 1M rows, whose raw columns take 224 MB, adds {added[0]:.0f} MB; or "
        f"{added[1]:.0f} MB with what DuckDB caches of a table that it had not read yet.\n"
    )
    database.unlink()


def beyond_memory(folder: Path, limit: str) -> None:
    os.environ["OML_MEMORY_LIMIT"] = limit
    oml.connect(dsn=str(folder / "scores.duckdb"))
    frame, start = oml.read(folder / "*.parquet"), time.perf_counter()
    print_row([f"{len(frame):,} x 28, limit {limit}", "s", "peak resident so far, GB"], header=True)

    def finished(step: str) -> None:
        nonlocal start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print_row([step, time.perf_counter() - start, peak])
        start = time.perf_counter()

    model = fit(frame)
    finished("fit")
    scored = model.predict_proba(frame, frame[["ID", "Y"]]).materialize("scores")
    finished("score to a table")
    report = oml.evaluate(scored, "Y", score="PROBABILITY_OF_1")
    finished(f"evaluate that table (AUC {report.metrics['auc']:.3f})")
    model.evaluate(frame, "Y")
    finished("model.evaluate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=40, help="rows beyond memory; 10 or more")
    parser.add_argument("--limit", default="1GB")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_new_process(write_parquet, folder, chosen.millions)
        in_new_process(growth, folder)
        in_new_process(beyond_memory, folder, chosen.limit)


if __name__ == "__main__":
    main()
