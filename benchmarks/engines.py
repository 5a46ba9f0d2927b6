"""One program on awkward tables, on each engine. It starts the servers that it needs."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

import oml
from benchmarks.forest import SHAPES, Shape
from benchmarks.timing import print_row

# Each shape, with as many rows as keep the slowest engine to a minute or so.
ROWS = {
    "5,000 x 28": 5_000,
    "flights": 160_000,
    "20,000 x 1,000": 5_000,
    "100,000 levels": 100_000,
    "50 classes": 20_000,
    "500 trees": 5_000,
}
STEPS = ["push", "describe", "crosstab", "fit", "one row", "predict", "evaluate"]


@contextmanager
def connected(engine: str) -> Iterator[None]:
    if engine == "postgres":
        from tests.engines.postgres import scratch_server

        with scratch_server() as server:
            oml.connect(dsn=server.dsn(server.new_role()))
            yield
            oml.disconnect()
    elif engine == "spark":
        from tests.engines.spark import running_spark

        with running_spark("local[2]", {"spark.driver.memory": "4g"}) as spark:
            oml.connect(spark=spark)
            yield
            oml.disconnect()
    else:
        oml.connect(dsn=":memory:")
        yield


def run(shape: Shape, table: pd.DataFrame) -> list[float]:
    """The seconds of each step, taken once. Rows are scored and evaluated behind a split."""
    seconds = []

    def timed(step: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        result = step()
        seconds.append(time.perf_counter() - start)
        return result

    frame = timed(lambda: oml.push(table))
    train, test = frame.split(hash_cols="ID")
    timed(frame.describe)
    timed(lambda: frame.crosstab("Y").pull())
    model = timed(lambda: oml.rf(**shape.settings()).fit(train, "Y", case_id="ID"))
    timed(lambda: model.predict(oml.push(table[:1])).pull())
    timed(lambda: model.predict(test).pull())
    timed(lambda: model.evaluate(test, "Y"))
    return seconds


def main() -> None:
    engines = ["duckdb", "postgres", "spark"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines)
    parser.add_argument("--shapes", nargs="+", choices=ROWS, default=list(ROWS))
    chosen = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    print_row(["seconds", "rows", "engine", *STEPS], header=True)
    for engine in chosen.engines:
        with connected(engine):
            warm = SHAPES["5,000 x 28"]
            run(warm, warm.table(seed=2).to_pandas())
            for name in chosen.shapes:
                table = SHAPES[name].table(seed=1).slice(0, ROWS[name]).to_pandas()
                print_row([name, f"{len(table):,}", engine, *run(SHAPES[name], table)])


if __name__ == "__main__":
    main()
