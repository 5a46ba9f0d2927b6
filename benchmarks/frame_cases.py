"""Each method of frames and series, with the same in pandas and in SQL. See `frame_methods`."""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import cbook

import oml
from benchmarks import tables
from oml.graphics.box_statistics import box_statistics
from oml.graphics.histogram import histogram


class Case(NamedTuple):
    ours: Callable[[Any], Any]
    # What pandas pulls, and what it then does.
    columns: str
    pandas: Callable[[pd.DataFrame], Any] | None
    # A query, where {order} stands for the rows' order; or a function of the connection.
    sql: Any = None
    # The rival whose values must be ours. None where they are laid out otherwise, or random.
    compared: str | None = "pandas"


def in_sql(ours: Callable[[Any], Any], sql: Any, compared: str | None = "SQL") -> Case:
    return Case(ours, "", None, sql, compared)


def alike(
    columns: str, call: Callable[[Any], Any], sql: Any = None, compared: str | None = "pandas"
) -> Case:
    """For a call that pandas spells as we do."""
    return Case(call, columns, call, sql, compared)


def mapped(column: str, call: Callable[[Any], Any], sql: str, pandas: Any = None) -> Case:
    """A series made from another, row by row."""
    by_pandas = pandas or call
    return Case(
        lambda t: call(t[column]),
        column,
        lambda t: by_pandas(t[column]),
        f"SELECT {sql} FROM t{{order}}",
        "SQL",
    )


def reduced(column: str, method: str, sql: str, compared: str | None = "pandas") -> Case:
    return alike(column, lambda t: getattr(t[column], method)(), f"SELECT {sql} FROM t", compared)


NUMBERS = ["WHOLE", "REAL", "GAPS"]
N = "WHOLE, REAL, GAPS"
INTEGERS = np.random.default_rng(0).choice(10**6, 50_000, replace=False).tolist()
SPARSE = [n * 7919 for n in INTEGERS]
FLOATS = [n / 8 for n in INTEGERS]
TEXTS = [f"shop {n}" for n in range(0, 100_000, 2)]
RECODING = {text: text.upper() for text in TEXTS[:5000]}
# With so many, IN is a join and loses the order of the rows.
SHORT = ["L1", "L7", "L20", "L33", "BOS", "LAX", "MIA", "SFO"]
ENDS = "(FROM t ORDER BY ID LIMIT 60) UNION ALL (FROM t ORDER BY ID DESC LIMIT 60)"
PUSHED = tables.mixed(100_000, 0).to_pandas()


@cache
def side_of(_: Any) -> Any:
    """Found once for each frame, so that finding it is not timed."""
    return oml.sync(table="side")


def to_file(write: Callable[[str], Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write(str(Path(folder, "out")))


CASES = {
    "pull": alike("*", lambda t: t, "FROM t{order}"),
    "pull numbers": alike(N, lambda t: t[NUMBERS]),
    "pull list": Case(lambda t: t["REAL"].pull(), "REAL", lambda t: t["REAL"].tolist()),
    "pull list text": Case(lambda t: t["MANY"].pull(), "MANY", lambda t: t["MANY"].tolist()),
    "pull list time": in_sql(
        lambda t: t["TIME"].pull(),
        lambda c: c.sql("SELECT TIME FROM t").fetchnumpy()["TIME"].tolist(),
        compared=None,
    ),
    "pull tuples": in_sql(
        lambda t: t[NUMBERS].pull(aslist=True), lambda c: c.sql(f"SELECT {N} FROM t").fetchall()
    ),
    "len": in_sql(lambda t: len(t), "SELECT count(*) FROM t"),
    "head": in_sql(lambda t: t.head(), "FROM t{order} LIMIT 5"),
    "tail": in_sql(lambda t: t.tail(), "FROM (FROM t ORDER BY ID DESC LIMIT 5) ORDER BY ID"),
    "repr": in_sql(
        lambda t: repr(t),
        lambda c: (
            c.sql("SELECT count(*) FROM t").fetchall(),
            repr(c.sql(ENDS).df()),
        ),
        compared=None,
    ),
    "filter": alike(
        N, lambda t: t[NUMBERS][t["GAPS"] > 2], f"SELECT {N} FROM t WHERE GAPS > 2{{order}}"
    ),
    "dropna": alike(
        N, lambda t: t[NUMBERS].dropna(), f"SELECT {N} FROM t WHERE GAPS IS NOT NULL{{order}}"
    ),
    "sort_values": Case(
        lambda t: t[NUMBERS].sort_values("REAL"),
        N,
        lambda t: t.sort_values("REAL", kind="stable"),
        f"SELECT {N} FROM t ORDER BY REAL, ID",
    ),
    "sort_values text": in_sql(lambda t: t["MANY"].sort_values(), "SELECT MANY FROM t ORDER BY 1"),
    "nlargest": alike(
        N,
        lambda t: t[NUMBERS].nlargest(10, "REAL"),
        f"SELECT {N} FROM t ORDER BY REAL DESC, ID LIMIT 10",
    ),
    "append": Case(lambda t: t[NUMBERS].append(t[NUMBERS]), N, lambda t: pd.concat([t, t])),
    "concat": Case(
        lambda t: t[NUMBERS].concat({"X": t["REAL"] * 2}), N, lambda t: t.assign(X=t["REAL"] * 2)
    ),
    "merge": in_sql(
        lambda t: t[["MANY", "REAL"]].merge(side_of(t), "MANY"),
        "SELECT t.MANY, REAL, side.SIZE FROM t LEFT JOIN side "
        "ON t.MANY IS NOT DISTINCT FROM side.MANY ORDER BY ID",
    ),
    "split": Case(
        lambda t: t[NUMBERS].split()[0],
        N,
        lambda t: t[np.random.default_rng(0).random(len(t)) < 0.7],
        compared=None,
    ),
    "split text": in_sql(
        lambda t: t.split(hash_cols="MANY")[0][NUMBERS],
        f"SELECT {N} FROM t WHERE md5_number_lower(MANY) % 10 < 7{{order}}",
        compared=None,
    ),
    "split strata": Case(
        lambda t: t.split(strata_cols="FEW")[0][NUMBERS],
        f"FEW, {N}",
        lambda t: t.groupby("FEW").sample(frac=0.7).sort_index(),
        compared=None,
    ),
    "KFold": Case(
        lambda t: t[NUMBERS].KFold(5)[0][1],
        N,
        lambda t: t[np.random.default_rng(0).random(len(t)) < 0.2],
        compared=None,
    ),
    "sample": alike(
        N,
        lambda t: t[NUMBERS].sample(n=1000),
        f"SELECT {N} FROM t ORDER BY hash(ID) LIMIT 1000",
        compared=None,
    ),
    "drop_duplicates": alike(
        "MANY, FEW",
        lambda t: t[["MANY", "FEW"]].drop_duplicates(),
        "SELECT MANY, FEW FROM t GROUP BY ALL ORDER BY min(ID)",
    ),
    "drop_duplicates keep": alike(
        "MANY, REAL",
        lambda t: t[["MANY", "REAL"]].drop_duplicates("MANY", keep="first"),
        "SELECT MANY, arg_min(REAL, ID) FROM t GROUP BY 1 ORDER BY min(ID)",
    ),
    "unique": alike(
        "CODE", lambda t: t["CODE"].unique(), "SELECT CODE FROM t GROUP BY 1 ORDER BY min(ID)"
    ),
    "cumsum": Case(lambda t: t["REAL"].cumsum(None), "REAL", lambda t: t["REAL"].cumsum()),
    "cumsum sorted": Case(
        lambda t: t["REAL"].cumsum(),
        "REAL",
        lambda t: t["REAL"].sort_values().cumsum(),
        "SELECT sum(REAL) OVER (ROWS UNBOUNDED PRECEDING) FROM (SELECT REAL FROM t ORDER BY 1)",
    ),
    "isin short": mapped(
        "CODE", lambda s: s.isin(SHORT), f"list_position({SHORT}, CODE) IS NOT NULL"
    ),
    "isin short integers": mapped(
        "WHOLE",
        lambda s: s.isin(INTEGERS[:20]),
        f"list_position({INTEGERS[:20]}, WHOLE) IS NOT NULL",
    ),
    "isin integers": alike("WHOLE", lambda t: t["WHOLE"].isin(INTEGERS)),
    "isin sparse": alike("WHOLE", lambda t: t["WHOLE"].isin(SPARSE)),
    "isin floats": alike("REAL", lambda t: t["REAL"].isin(FLOATS)),
    "isin texts": alike("MANY", lambda t: t["MANY"].isin(TEXTS)),
    "map": alike("MANY", lambda t: t["MANY"].map(RECODING)),
    "replace": alike("CODE", lambda t: t["CODE"].replace(SHORT[:3], ["a", "b", "c"])),
    "fillna": mapped("GAPS", lambda s: s.fillna(0), "coalesce(GAPS, 0)"),
    "clip": mapped("GAPS", lambda s: s.clip(0, 2), "if(GAPS < 0, 0, if(GAPS > 2, 2, GAPS))"),
    "where": mapped("GAPS", lambda s: s.where(s > 1, 0), "if(GAPS > 1, GAPS, 0)"),
    "between": mapped("GAPS", lambda s: s.between(0, 2), "GAPS BETWEEN 0 AND 2"),
    "arithmetic": mapped("REAL", lambda s: (s * 2 + 1) / 3, "(REAL * 2 + 1) / 3"),
    "modulo": mapped("WHOLE", lambda s: s % 7, "(WHOLE % 7 + 7) % 7"),
    "floor divide": mapped("WHOLE", lambda s: s // 7, "floor(WHOLE / 7)::BIGINT"),
    "round": mapped("REAL", lambda s: s.round(2), "round(REAL, 2)")._replace(compared=None),
    "log": mapped("WHOLE", lambda s: (s + 1).log(), "ln(WHOLE + 1)", lambda s: np.log(s + 1)),
    "exp": mapped("GAPS", lambda s: (s / 99).exp(), "exp(GAPS / 99)", lambda s: np.exp(s / 99)),
    "cut": Case(
        lambda t: t["REAL"].cut(10, labels=False),
        "REAL",
        lambda t: pd.cut(t["REAL"], 10, labels=False),
    ),
    "text to float": mapped("DIGITS", lambda s: s.astype(float), "DIGITS::DOUBLE"),
    "text to integer": in_sql(
        lambda t: t["WHOLE"].astype(str).astype(int), "SELECT WHOLE::VARCHAR::BIGINT FROM t{order}"
    ),
    "float to integer": mapped("REAL", lambda s: s.astype(int), "trunc(REAL)::BIGINT"),
    "integer to text": mapped("WHOLE", lambda s: s.astype(str), "WHOLE::VARCHAR"),
    "text to time": mapped(
        "ISO", lambda s: s.astype("datetime64[us]"), "ISO::TIMESTAMP", pd.to_datetime
    ),
    "strptime": mapped(
        "ISO",
        lambda s: oml.Datetime.strptime(s, "%F %T"),
        "strptime(ISO, '%Y-%m-%d %H:%M:%S')",
        pd.to_datetime,
    ),
    "strftime": mapped("TIME", lambda s: s.dt.strftime("%Y-%m-%d"), "strftime(TIME, '%Y-%m-%d')"),
    "year": mapped("TIME", lambda s: s.dt.year, "year(TIME)"),
    "weekday": mapped("TIME", lambda s: s.dt.weekday, "isodow(TIME) - 1"),
    "floor time": mapped("TIME", lambda s: s.dt.floor("h"), "date_trunc('hour', TIME)"),
    "days": mapped(
        "TIME",
        lambda s: (s - pd.Timestamp(2000, 1, 1)).dt.days,
        "date_diff('day', '2000-01-01', TIME)",
    )._replace(compared=None),
    "str.len": mapped("MANY", lambda s: s.str.len(), "length(MANY)"),
    "str.upper": mapped("MANY", lambda s: s.str.upper(), "upper(MANY)"),
    "str.strip": mapped("MANY", lambda s: s.str.strip(), "trim(MANY, E' \\t\\n\\r')"),
    "str.contains": mapped("MANY", lambda s: s.str.contains("12"), "contains(MANY, '12')"),
    "str.count": mapped(
        "MANY", lambda s: s.str.count("[12]"), "len(regexp_extract_all(MANY, '[12]'))"
    ),
    "str.startswith": mapped("MANY", lambda s: s.str.startswith("N1"), "starts_with(MANY, 'N1')"),
    "str.slice": mapped("MANY", lambda s: s.str[1:4], "substr(MANY, 2, 3)"),
    "str.replace": mapped("MANY", lambda s: s.str.replace("1", "x"), "replace(MANY, '1', 'x')"),
    "str.find": mapped("MANY", lambda s: s.str.find("1"), "instr(MANY, '1') - 1"),
    "mean": reduced("GAPS", "mean", "avg(GAPS)"),
    "max": reduced("GAPS", "max", "max(GAPS)"),
    "std": reduced("GAPS", "std", "stddev(GAPS)"),
    "median": reduced("GAPS", "median", "median(GAPS)"),
    "skew": reduced("GAPS", "skew", "skewness(GAPS)", compared=None),
    "kurtosis": reduced("GAPS", "kurtosis", "kurtosis(GAPS)", compared=None),
    "nunique": reduced("MANY", "nunique", "count(DISTINCT MANY)"),
    "nunique numbers": alike(
        N,
        lambda t: t[NUMBERS].nunique(),
        "SELECT count(DISTINCT WHOLE), count(DISTINCT REAL), count(DISTINCT GAPS) FROM t",
    ),
    "describe": alike(N, lambda t: t[NUMBERS].describe()),
    "describe text": alike(
        "MANY",
        lambda t: t["MANY"].describe(),
        "SELECT sum(n), count(*), arg_max(MANY, n), max(n) "
        "FROM (SELECT MANY, count(*) n FROM t WHERE MANY IS NOT NULL GROUP BY 1)",
    ),
    "value_counts": alike(
        "MANY",
        lambda t: t["MANY"].value_counts(),
        "SELECT MANY, count(*) FROM t GROUP BY 1 ORDER BY 2 DESC, 1",
        compared=None,
    ),
    "corr": alike(
        N,
        lambda t: t[NUMBERS].corr(),
        "SELECT corr(WHOLE, REAL), corr(WHOLE, GAPS), corr(REAL, GAPS) FROM t",
    ),
    "corr spearman": alike(N, lambda t: t[NUMBERS].corr("spearman")),
    "corr kendall": alike("REAL, GAPS", lambda t: t[["REAL", "GAPS"]].corr("kendall")),
    "t_dot": Case(lambda t: t[NUMBERS].t_dot(), N, lambda t: (x := t.fillna(0)).T @ x),
    "groupby": alike(
        "MANY, GAPS",
        lambda t: t.groupby("MANY")["GAPS"].mean(),
        "SELECT MANY, avg(GAPS) FROM t GROUP BY 1 ORDER BY 1",
        compared="SQL",
    ),
    "groupby median": alike(
        "CODE, GAPS",
        lambda t: t.groupby("CODE")["GAPS"].median(),
        "SELECT CODE, median(GAPS) FROM t GROUP BY 1 ORDER BY 1",
        compared="SQL",
    ),
    "groupby first": alike(
        "CODE, GAPS",
        lambda t: t.groupby("CODE")["GAPS"].first(),
        "SELECT CODE, arg_min(GAPS, ID) FROM t GROUP BY 1 ORDER BY 1",
        compared="SQL",
    ),
    "crosstab": in_sql(
        lambda t: t.crosstab("CODE", "FEW"),
        "SELECT CODE, FEW, count(*) FROM t GROUP BY ALL ORDER BY 1, 2",
    ),
    "crosstab margins": in_sql(
        lambda t: t.crosstab("CODE", "FEW", margins=True),
        "SELECT CODE, FEW, count(*) FROM t GROUP BY CUBE (1, 2) ORDER BY 1, 2",
        compared=None,
    ),
    "pivot_table": Case(
        lambda t: t.pivot_table("CODE", "FEW", "GAPS"),
        "CODE, FEW, GAPS",
        lambda t: t.pivot_table("GAPS", "CODE", "FEW"),
        "PIVOT t ON FEW USING avg(GAPS) GROUP BY CODE ORDER BY 1",
        compared=None,
    ),
    "pivot_table wide": Case(
        lambda t: t.pivot_table("FEW", "CODE", "GAPS"),
        "CODE, FEW, GAPS",
        lambda t: t.pivot_table("GAPS", "FEW", "CODE"),
        "PIVOT t ON CODE USING avg(GAPS) GROUP BY FEW ORDER BY 1",
        compared=None,
    ),
    "hist": Case(
        lambda t: histogram(t["REAL"], 30, None, None),
        "REAL",
        lambda t: np.histogram(t["REAL"], 30),
        compared=None,
    ),
    "hist auto": Case(
        lambda t: histogram(t["REAL"], "auto", None, None),
        "REAL",
        lambda t: np.histogram(t["REAL"], "auto"),
        compared=None,
    ),
    "boxplot": Case(
        lambda t: box_statistics(t["GAPS"], 1.5, False, True),
        "GAPS",
        lambda t: cbook.boxplot_stats(t["GAPS"].dropna()),
        compared=None,
    ),
    "push": in_sql(
        lambda _: oml.push(PUSHED).columns,
        lambda c: c.from_df(PUSHED).query("p", "CREATE OR REPLACE TEMP TABLE m AS FROM p"),
        compared=None,
    ),
    "create": in_sql(
        lambda t: (oml.create(t, "made"), oml.drop(table="made")),
        lambda c: c.execute("CREATE TABLE made AS FROM t; DROP TABLE made"),
        compared=None,
    ),
    "materialize": in_sql(
        lambda t: t.materialize().columns,
        lambda c: c.execute("CREATE OR REPLACE TEMP TABLE m AS FROM t"),
        compared=None,
    ),
    "to_parquet": in_sql(
        lambda t: to_file(t.to_parquet), lambda c: to_file(c.table("t").to_parquet), compared=None
    ),
    "to_csv": in_sql(
        lambda t: to_file(t.to_csv), lambda c: to_file(c.table("t").to_csv), compared=None
    ),
}

WIDE_CASES = {
    "pull": alike("*", lambda t: t),
    "head": in_sql(lambda t: t.head(), "FROM t LIMIT 5"),
    "repr": alike("*", lambda t: repr(t), compared=None),
    "select": Case(lambda t: t[t.columns[::-1]], "*", lambda t: t[t.columns[::-1]]),
    "fillna": alike("*", lambda t: t.fillna(0)),
    "dropna": alike("*", lambda t: t.dropna()),
    "isnull": alike("*", lambda t: t.isnull().sum()),
    "round": alike("*", lambda t: t.round(2), compared=None),
    "astype": alike("*", lambda t: t.astype(int)),
    "sort_values": alike("*", lambda t: t.sort_values("X0")),
    "split": Case(lambda t: t.split()[0], "*", lambda t: t.sample(frac=0.7), compared=None),
    "append": Case(lambda t: t.append(t), "*", lambda t: pd.concat([t, t])),
    "merge": Case(
        lambda t: t.merge(t[["X0"]], on="X0"),
        "*",
        lambda t: t.merge(t[["X0"]], on="X0"),
        compared=None,
    ),
    "drop_duplicates": alike("*", lambda t: t.drop_duplicates()),
    "mean": alike("*", lambda t: t.mean()),
    "median": alike("*", lambda t: t.median()),
    "skew": alike("*", lambda t: t.skew(), compared=None),
    "nunique": alike("*", lambda t: t.nunique()),
    "describe": alike("*", lambda t: t.describe()),
    "groupby": alike("*", lambda t: t.groupby("X999", as_index=False).mean()),
    "corr": Case(lambda t: t[:, :100].corr(), "COLUMNS('^X..?$')", lambda t: t.corr()),
    "t_dot": Case(lambda t: t[:, :100].t_dot(), "COLUMNS('^X..?$')", lambda t: t.T @ t),
}
