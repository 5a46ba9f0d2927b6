import csv
import datetime as dt
import os
from pathlib import Path

import pandas as pd
import pytest

import oml
from tests.samples import customers, rows_of

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("n_rows", [0, 600])
def test_pandas_reads_back_what_was_written(n_rows):
    table = customers()[:n_rows]
    frame = oml.push(customers()).head(n_rows)
    frame.to_csv("c.csv")
    frame.to_parquet("c.parquet")
    for read in (pd.read_csv("c.csv", float_precision="round_trip"), pd.read_parquet("c.parquet")):
        assert (list(read), rows_of(read)) == (list(table), rows_of(table))


def test_text_stays_text_for_a_spreadsheet():
    texts = ["=1+1", "+49 30", "-x", "@A1", " =A1", "\t=A1", 'a,"b"\n=c', "007", "年齢"]
    day = dt.date(2020, 1, 2)
    oml.push(pd.DataFrame({"=NAME()": texts, "N": -1.5, "D": day, "T": pd.Timestamp(day)})).to_csv(
        "c"
    )
    with open("c", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=NAME()", "N", "D", "T"]
    assert [row[0] for row in rows] == [f"'{text}" for text in texts[:6]] + texts[6:]
    assert rows[0][1:] == ["-1.5", "2020-01-02", "2020-01-02 00:00:00"]


def test_a_failed_write_leaves_the_old_file():
    Path("c.csv").write_text("old")
    overflowing = oml.DataFrame(oml.push([1, 2**62]) * 4)
    with pytest.raises(oml.DatabaseError):
        overflowing.to_csv("c.csv")
    assert (os.listdir(), Path("c.csv").read_text()) == (["c.csv"], "old")
