"""Frame operations on a DuckDB file, each against SQL written by hand for the same result.

Run as `python -m benchmarks.frames`. Both sides start from the table and end with a pandas frame,
and the two are checked to agree, in their order too. Where there are two good ways to write the
SQL, the faster one counts. The SQL may assume that no value is NaN; the frames may not.
"""

import argparse
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

import oml
from benchmarks.timing import best_times, print_row
from oml.sql.compiler import compile_query

NUMBERS = ["AGE", "AMOUNT", "SCORE", "WEIGHT"]
N_BINS = 10

Connection = duckdb.DuckDBPyConnection


class Case(NamedTuple):
    ours: Callable[[Any, Any], pd.DataFrame]
    by_hand: list[Callable[[Connection], pd.DataFrame]]


def write_tables(path: Path, n_rows: int) -> None:
    """Sales, a twentieth of whose amounts are missing, and a customer for each hundred of them."""
    rng, n_customers = np.random.default_rng(0), max(n_rows // 100, 1)

    def levels(prefix: str, n_levels: int, size: int) -> pa.Array:
        names = pa.array([f"{prefix} {i}" for i in range(n_levels)])
        return names.take(rng.integers(0, n_levels, size))

    score = rng.standard_normal(n_rows)
    sales = {
        "ID": np.arange(n_rows),
        "CUSTOMER": rng.integers(0, n_customers, n_rows),
        "REGION": levels("region", 50, n_rows),
        "CHANNEL": levels("channel", 8, n_rows),
        "AGE": rng.integers(18, 80, n_rows),
        "AMOUNT": pa.array(rng.lognormal(3 + score / 2), mask=rng.random(n_rows) < 0.05),
        "SCORE": score,
        "WEIGHT": rng.random(n_rows),
    }
    customers = {"CUSTOMER": rng.permutation(n_customers), "INCOME": rng.random(n_customers)}
    with duckdb.connect(path) as connection:
        for name, columns in (("sales", sales), ("customers", customers)):
            connection.from_arrow(pa.table(columns)).create(name)


def fetch(sql: str, connection: Connection) -> pd.DataFrame:
    """Through Arrow, which is faster than `.df()`."""
    return connection.sql(sql).to_arrow_table().to_pandas()


def describe_by_hand(connection: Connection) -> pd.DataFrame:
    items = (
        f"count({c}), avg({c}), stddev_samp({c}), min({c}), "
        f"quantile_cont({c}, [0.25, 0.5, 0.75]), max({c})"
        for c in NUMBERS
    )
    found = connection.sql(f"SELECT {', '.join(items)} FROM sales").fetchall()[0]
    return pd.DataFrame(np.hstack(found).reshape(len(NUMBERS), -1).T, columns=NUMBERS)


def corr_by_hand(connection: Connection) -> pd.DataFrame:
    items = ", ".join(f"corr({a}, {b})" for a, b in combinations(NUMBERS, 2))
    matrix = np.zeros((len(NUMBERS),) * 2)
    found = connection.sql(f"SELECT {items} FROM sales").fetchall()[0]
    matrix[np.triu_indices_from(matrix, 1)] = found
    return pd.DataFrame(matrix + matrix.T + np.eye(len(NUMBERS)), columns=NUMBERS)


def pivot_by_hand(connection: Connection) -> pd.DataFrame:
    levels = connection.sql("SELECT DISTINCT CHANNEL FROM sales ORDER BY 1").fetchall()
    items = ", ".join(f"max(mean) FILTER (CHANNEL = '{level}')" for (level,) in levels)
    cells = "SELECT REGION, CHANNEL, avg(AMOUNT) AS mean FROM sales GROUP BY ALL"
    return fetch(f"SELECT REGION, {items} FROM ({cells}) GROUP BY 1 ORDER BY 1", connection)


def split_by_hand(connection: Connection) -> pd.DataFrame:
    """The hash that gives the same parts on every engine, with the salt of this draw."""
    salt = repr((0, "split", 12345, 0, 0.7, 0.3)).encode()
    seed = int(hashlib.md5(salt, usedforsecurity=False).hexdigest()[:8], 16)
    mask, factor = 2**32 - 1, 73244475
    steps = (
        f"xor(ID & {mask}, (((ID >> 32) & {mask}) * {factor} + {seed}) & {mask}) AS a, "
        f"(xor(a, a >> 16) * {factor}) & {mask} AS b, (xor(b, b >> 16) * {factor}) & {mask} AS c"
    )
    return fetch(
        f"SELECT ID, AMOUNT FROM (SELECT ID, AMOUNT, {steps} FROM sales) "
        f"WHERE xor(c, c >> 16) < {round(0.7 * 2**32)}",
        connection,
    )


def cut_by_hand(connection: Connection) -> pd.DataFrame:
    low, high = connection.sql("SELECT min(SCORE), max(SCORE) FROM sales").fetchall()[0]
    bins = pd.cut([low, high], N_BINS, retbins=True)[1]
    branches = " ".join(
        f"WHEN SCORE <= {float(right)!r}::DOUBLE THEN '({left.round(3)}, {right.round(3)}]'"
        for left, right in pairwise(bins)
    )
    return fetch(
        f"SELECT CASE {branches} END, count(*) FROM sales GROUP BY 1 ORDER BY 1", connection
    )


def cut(sales: Any, _: Any) -> pd.DataFrame:
    """Counted by bin, so that making Python's strings does not hide the engine's time."""
    return oml.DataFrame({"BIN": sales["SCORE"].cut(N_BINS)}).crosstab("BIN").pull()


def queries(*statements: str) -> list[Callable[[Connection], pd.DataFrame]]:
    return [partial(fetch, sql) for sql in statements]


CASES = {
    "describe": Case(lambda sales, _: sales[NUMBERS].describe(), [describe_by_hand]),
    "crosstab": Case(
        lambda sales, _: sales.crosstab("REGION", "CHANNEL").pull(),
        queries("SELECT REGION, CHANNEL, count(*) FROM sales GROUP BY ALL ORDER BY 1, 2"),
    ),
    "pivot_table": Case(
        lambda sales, _: sales.pivot_table("REGION", "CHANNEL", "AMOUNT").pull(),
        [
            pivot_by_hand,
            *queries("PIVOT sales ON CHANNEL USING avg(AMOUNT) GROUP BY REGION ORDER BY REGION"),
        ],
    ),
    "merge": Case(
        lambda sales, customers: sales[["CUSTOMER", "AMOUNT"]].merge(customers, "CUSTOMER").pull(),
        queries(
            "SELECT CUSTOMER, AMOUNT, INCOME FROM sales LEFT JOIN customers USING (CUSTOMER) "
            "ORDER BY sales.rowid"
        ),
    ),
    "corr": Case(lambda sales, _: sales[NUMBERS].corr(), [corr_by_hand]),
    "drop_duplicates": Case(
        lambda sales, _: sales[["CUSTOMER", "CHANNEL"]].drop_duplicates().pull(),
        queries("SELECT CUSTOMER, CHANNEL FROM sales GROUP BY ALL ORDER BY min(rowid)"),
    ),
    "split": Case(
        lambda sales, _: sales[["ID", "AMOUNT"]].split(hash_cols="ID")[0].pull(), [split_by_hand]
    ),
    "cut": Case(cut, [cut_by_hand]),
}


def compare(folder: Path, n_rows: int, names: list[str]) -> None:
    write_tables(folder / "ours.duckdb", n_rows)
    shutil.copy(folder / "ours.duckdb", folder / "peer.duckdb")
    oml.connect(dsn=str(folder / "ours.duckdb"))
    frames = oml.sync(table="sales"), oml.sync(table="customers")
    print_row([f"{n_rows:,} rows", "ours, s", "SQL, s", "ratio"], header=True)
    with duckdb.connect(folder / "peer.duckdb", read_only=True) as connection:
        for name in names:
            rivals = {
                f"SQL {i}": partial(run, connection) for i, run in enumerate(CASES[name].by_hand)
            }
            ours, *others = best_times(
                {"ours": partial(CASES[name].ours, *frames), **rivals}
            ).values()
            for other in others:
                expected = other.result.set_axis(ours.result.columns, axis="columns")
                pd.testing.assert_frame_equal(
                    ours.result.reset_index(drop=True), expected, check_dtype=False, rtol=1e-9
                )
            best = min(other.seconds for other in others)
            print_row([name, ours.seconds, best, ours.seconds / best])
    oml.disconnect()


def long_chain(frame: Any) -> Any:
    """200 steps: new columns, filters, sorts, and now and then a limit or a merge."""
    lookup = frame[["X0"]]
    for step in range(200):
        if step % 50 == 48:
            frame = frame.merge(lookup, on="X0", suffixes=("", ""))
        elif step % 50 == 49:
            frame = frame.head(1000)
        elif step % 4 == 1:
            frame = frame[frame["X1"] > -step]
        elif step % 4 == 3:
            frame = frame.sort_values("X1")
        else:
            frame = frame.drop("X1").concat({"X1": abs(frame["X1"]) / 2 + frame["X2"] * step})
    return frame


def time_compiling() -> None:
    """Compiling is all that happens outside DuckDB. The whole call adds its planning and run."""
    oml.connect(dsn=":memory:")
    wide = oml.push(pd.DataFrame(np.random.default_rng(0).random((100, 500))).add_prefix("X"))
    plans = {
        "a chain of 200 steps": lambda: long_chain(wide[:, :3]),
        "fillna of 500 columns": lambda: wide.fillna(0),
    }
    print_row(["100 rows", "compiling, s", "whole call, s"], header=True)
    for name, plan in plans.items():
        runs = {
            "compiling": lambda plan=plan: compile_query(plan()._query, wide._engine.dialect),
            "whole call": lambda plan=plan: plan().pull(),
        }
        print_row([name, *(timed.seconds for timed in best_times(runs).values())])
    oml.disconnect()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", nargs="*", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), arguments.rows, arguments.only)
    print()
    time_compiling()


if __name__ == "__main__":
    main()
