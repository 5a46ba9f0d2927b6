"""Users' SQL and datastores on DuckDB, against DuckDB's own driver and Parquet.

Run as `python -m benchmarks.sql`. Both sides of a query read the same tables and end in the same
Python objects, which are checked to agree.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

import oml
from benchmarks import tables
from benchmarks.timing import best_times, print_row

Case = tuple[Callable[[], Any], Callable[[], Any]]

GROUPS = "SELECT x16, x17, count(*) n, avg(x0) a, sum(x1) s FROM people GROUP BY x16, x17"
JOINED = "FROM orders o JOIN people p ON o.person = p.id"
JOIN_TOTALS = f"SELECT p.x18, count(*) n, sum(o.amount) s {JOINED} GROUP BY p.x18"
JOIN = f"SELECT o.id, o.amount, p.x0, p.x2 {JOINED}"
ROWS = "SELECT id, x0, x1, x16 FROM people"


def make_tables(n_rows: int) -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(0)
    orders = {
        "ID": np.arange(n_rows),
        "PERSON": random.integers(n_rows, size=n_rows),
        "AMOUNT": random.lognormal(size=n_rows),
    }
    return {"PEOPLE": tables.mixed(n_rows, 0).to_pandas(), "ORDERS": pd.DataFrame(orders)}


def queries(driver: duckdb.DuckDBPyConnection) -> dict[str, Case]:
    def fetching(sql: str, method: str = "fetchall") -> Case:
        return (
            lambda: getattr(oml.cursor().execute(sql), method)(),
            lambda: getattr(driver.execute(sql), method)(),
        )

    return {
        "cursor, GROUP BY": fetching(GROUPS),
        "cursor, join and GROUP BY": fetching(JOIN_TOTALS),
        "cursor, `fetchall`": fetching(ROWS),
        "cursor, `fetchone` of `SELECT *`": fetching("SELECT * FROM people", "fetchone"),
        "cursor, one row by id": fetching(f"{ROWS} WHERE id = 77"),
        "frame over a join, `pull`": (
            lambda: oml.sync(query=JOIN).pull(),
            lambda: driver.execute(JOIN).df(),
        ),
        "frame over a join, `pull`; the rival keeps the order too": (
            lambda: oml.sync(query=JOIN).pull(),
            lambda: driver.execute(f"{JOIN} ORDER BY o.rowid, p.rowid").df(),
        ),
        "frame over a join, `mean`": (
            lambda: oml.sync(query=JOIN)["X0"].mean(),
            lambda: driver.execute(f"SELECT avg(x0) FROM ({JOIN})").fetchall()[0][0],
        ),
    }


def scoring() -> dict[str, Case]:
    """The rival is the model's own method."""
    people = oml.sync(table="PEOPLE")
    model = oml.rf().fit(people, "Y", case_id="ID", model_name="BUYER")
    sql = "SELECT id, PREDICTION(buyer USING *) prediction FROM people"
    return {
        "`PREDICTION(...)`, `pull`": (
            lambda: oml.sync(query=sql).pull(),
            lambda: model.predict(people, people[["ID"]]).pull(),
        )
    }


def datastores(frame: pd.DataFrame, folder: str) -> dict[str, Case]:
    file = Path(folder, "frame.parquet")
    return {
        "`ds.save`, a pandas frame": (
            lambda: oml.ds.save({"frame": frame}, "store", overwrite=True),
            lambda: frame.to_parquet(file),
        ),
        "`ds.load`, a pandas frame": (
            lambda: oml.ds.load("store", to_globals=False)["frame"],
            lambda: pd.read_parquet(file),
        ),
    }


def check_same(ours: Any, theirs: Any) -> None:
    def in_order(rows: Any) -> pd.DataFrame:
        frame = pd.DataFrame(rows if isinstance(rows, list | pd.DataFrame) else [rows])
        frame.columns = range(frame.shape[1])
        return frame.sort_values(list(frame.columns[:2]), ignore_index=True)

    pd.testing.assert_frame_equal(in_order(ours), in_order(theirs), check_dtype=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 1_000_000])
    parser.add_argument("--only", default="", help="text that the cases' names must hold")
    arguments = parser.parse_args()
    for n_rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            oml.connect(dsn=str(Path(folder, "ours.duckdb")))
            driver, frames = duckdb.connect(Path(folder, "theirs.duckdb")), make_tables(n_rows)
            for name, frame in frames.items():
                oml.create(frame, name)
                driver.from_df(frame).create(name)
            print_row([f"{n_rows:,} rows, s", "ours", "rival", "ratio"], header=True)
            cases = queries(driver) | scoring() | datastores(frames["PEOPLE"], folder)
            for title in (title for title in cases if arguments.only in title):
                ours, rival = best_times(dict(zip("ab", cases[title], strict=True))).values()
                check_same(ours.result, rival.result)
                print_row([title, ours.seconds, rival.seconds, ours.seconds / rival.seconds])
            print()
            driver.close()
            oml.disconnect()


if __name__ == "__main__":
    main()
