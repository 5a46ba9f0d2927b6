import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oml
from tests.samples import customers, rows_of

WORDS = ["a", "B", "é", "Z", "_", "年", "🙂", "ab", "a b"]


def test_names_are_found_in_any_case_unless_that_is_ambiguous(sql):
    sql("CREATE TABLE customers AS SELECT 1 AS n")
    assert oml.sync(table="CUSTOMERS")["n"].pull() == [1]
    sql('CREATE TABLE "Customers" AS SELECT 2 AS n')
    assert oml.sync(table="Customers")["n"].pull() == [2]
    with pytest.raises(ValueError, match="could mean 'Customers' or 'customers'"):
        oml.sync(table="CUSTOMERS")


def test_a_long_name_is_never_cut(sql):
    fits, long = "年" * 21, "年" * 21 + "x"
    frame = oml.push(pd.DataFrame({fits: [1], long: [2]}))
    assert frame.materialize()[long].pull() == [2]
    oml.create(frame[[fits]], fits)
    with pytest.raises(ValueError, match="no table"):
        oml.sync(table=long)
    for data, table, schema in [(frame, "T", None), ([(1,)], long, None), ([(1,)], "T", long)]:
        with pytest.raises(ValueError, match="64 bytes"):
            oml.create(data, table, schema=schema)


def test_the_servers_types_are_read_and_appended_to(sql):
    sql("CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN age AS smallint")
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    cells = {
        "age": ("7", 7),
        "numeric(18)": ("123456789012345678", 123456789012345678),
        "numeric(6, 2)": ("1.25", 1.25),
        "numeric": ("0.30000000000000004", 0.1 + 0.2),
        "real": ("0.5", 0.5),
        "char(4)": ("ab", "ab"),
        "varchar(3)": ("abc", "abc"),
        "mood": ("glad", "glad"),
        "uuid": (key, key),
        "json": ('{"a": 1}', '{"a": 1}'),
        "int[]": ("{1,2}", "{1,2}"),
        "date": ("1969-12-31", dt.datetime(1969, 12, 31)),
        "timestamptz": ("2020-01-01 09:00+09", dt.datetime(2020, 1, 1, tzinfo=dt.UTC)),
        "timestamp": ("infinity", None),
        "interval": ("1 day 2 seconds", dt.timedelta(1, 2)),
    }
    items = (f"'{text}'::{type_} AS \"{type_}\"" for type_, (text, _) in cells.items())
    sql(f"CREATE TABLE t AS SELECT {', '.join(items)}; INSERT INTO t DEFAULT VALUES")
    frame = oml.sync(table="t")
    expected = [tuple(value for _, value in cells.values()), (None,) * len(cells)]
    assert rows_of(frame) == expected
    assert rows_of(oml.create(frame, "t", append=True)) == expected * 2
    assert frame["age"].sum() == 14
    assert frame._engine.fetch(frame["interval"]._query)[0].to_pylist()[:2] == [
        pa.MonthDayNano([0, 1, 2 * 10**9]),
        None,
    ]
    sql("CREATE TABLE short (s varchar(3))")
    with pytest.raises(oml.DatabaseError, match="too long"):
        oml.create(pd.DataFrame({"s": ["abcd"]}), "short", append=True)


def test_text_goes_by_its_bytes_in_any_collation(sql):
    sql(
        "CREATE COLLATION blind (provider=icu, locale='und-u-ks-level1', deterministic=false);"
        "CREATE TABLE t (usual text PRIMARY KEY, blind text COLLATE blind)"
    )
    frame = oml.create(pd.DataFrame({"usual": WORDS, "blind": WORDS}), "t", append=True)
    by_bytes = sorted(WORDS, key=str.encode)
    assert [word for (word,) in sql("SELECT usual FROM t ORDER BY 1")] != by_bytes
    assert frame["usual"].pull() == by_bytes
    for words in (frame["usual"], frame["blind"], oml.push(WORDS)):
        assert words.sort_values(ascending=False).pull() == by_bytes[::-1]
        assert (words.min(), words.max()) == ("B", "🙂")
        assert len(words[words < "a"]) == 3
        assert len(words[words == "b"]) == 0


@pytest.mark.parametrize(
    "definition",
    [
        "TABLE t (n int, s text, PRIMARY KEY (s, n)); INSERT INTO t {rows}",
        "TABLE t AS {rows}; CREATE INDEX ON t (s, n)",
        "TABLE t (n int, s text) PARTITION BY LIST (s);"
        "CREATE TABLE a PARTITION OF t FOR VALUES IN ('0');"
        "CREATE TABLE b PARTITION OF t DEFAULT; INSERT INTO t {rows}",
        "VIEW t AS SELECT n % 2 AS n, s FROM ({rows}) AS r",
        "MATERIALIZED VIEW t AS {rows}",
    ],
    ids=["primary key", "no key", "partitioned", "view", "materialized view"],
)
def test_every_kind_of_relation_has_a_row_key(sql, postgres_server, postgres_role, definition):
    rows = "SELECT n, (n % 3)::text AS s FROM generate_series(20000, 1, -1) AS n"
    sql(f"CREATE {definition.format(rows=rows)}")
    sql("VACUUM ANALYZE")
    # Make the planner eager for the scans that change the order of the rows.
    for cost in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
        postgres_server.sql(f"ALTER ROLE {postgres_role} SET {cost} = 0")
    postgres_server.sql(f"ALTER ROLE {postgres_role} SET enable_seqscan = off")
    oml.connect(dsn=postgres_server.dsn(postgres_role))
    kind = "view" if "VIEW" in definition else "table"
    frame = oml.sync(**{kind: "T"})
    whole = rows_of(frame)
    assert whole == list(zip(frame["n"].pull(), frame["s"].pull(), strict=True))
    assert rows_of(frame.head(3)) + rows_of(frame.tail(3)) == whole[:3] + whole[-3:]
    train, test = map(rows_of, frame.split())
    assert sorted(train + test) == sorted(whole)
    assert 13_700 < len(train) < 14_300
    oml.drop(**{kind: "T"})
    assert oml.sync(**{kind: "^t$"}, regex_match=True) == {}


def test_the_catalog_spares_a_scan_for_nulls(sql, postgres_server, postgres_role):
    sql(
        "CREATE TABLE t (never int NOT NULL, often int, once int, could int);"
        "INSERT INTO t SELECT n, nullif(n % 2, 0), n, n FROM generate_series(1, 100) AS n;"
        "ANALYZE t; UPDATE t SET once = NULL WHERE never = 100"
    )
    frame = oml.sync(table="t")
    never, often, _, _ = frame._columns
    sql(f"REVOKE SELECT ON t FROM {postgres_role}")
    assert frame._engine.fields_with_nulls([never, often]) == {often}
    sql(f"GRANT SELECT ON t TO {postgres_role}")
    assert list(frame.head(1).pull().dtypes) == ["int64", "float64", "float64", "int64"]


@pytest.mark.parametrize(
    "values",
    [[0, 1], ["0", ""], [False, True], [b"0", b""], [dt.date(1970, 1, 1), dt.date(2000, 1, 1)]],
    ids=["integer", "text", "boolean", "bytes", "date"],
)
def test_a_missing_key_matches_only_a_missing_key(postgres_engine, values):
    keys = pd.Series([*values, None], dtype=object)
    left = oml.push(pd.DataFrame({"K": keys, "N": [1, 2, 3]}))
    merged = left.merge(left[left["N"] > 1], on="K", how="full")
    assert rows_of(merged[["N_l", "N_r"]]) == [(1, None), (2, 2), (3, 3)]


def test_what_the_server_cannot_hold_is_refused(postgres_engine):
    with pytest.raises(ValueError, match="'S' holds a NUL"):
        oml.push(pd.DataFrame({"S": ["a\0b"]}))
    with pytest.raises(ValueError, match="holds a NUL"):
        (oml.push(["a"]) == "a\0").pull()
    with pytest.raises(ValueError, match="'U' holds whole numbers"):
        oml.push(pd.DataFrame({"U": np.array([2**63], np.uint64)}))
    for n_columns in (1100, 1700):
        with pytest.raises(oml.DatabaseError, match="Use fewer columns"):
            oml.push(pd.DataFrame(np.ones((1, n_columns))))


def test_text_that_looks_like_copy_syntax_is_data(postgres_engine):
    texts = ["\\.", "\\N", "", None, "a\r\nb", '"', "%s", "NULL"]
    series = oml.push(texts)
    assert series.pull() == texts
    assert [len(series[series == text]) for text in texts if text] == [1] * 6


def test_a_frame_of_1000_columns_is_worked_on(postgres_engine):
    table = pd.DataFrame(np.random.default_rng(0).random((5, 1000))).add_prefix("X")
    frame = oml.push(table)
    squares = {name: (frame[name] + 1) * (frame[name] + 1) for name in table}
    assert rows_of(oml.DataFrame(squares)) == rows_of((table + 1) * (table + 1))
    pd.testing.assert_frame_equal(frame.describe(), table.describe())
    np.testing.assert_allclose(frame.std(), table.std())


def test_appended_rows_follow_the_others(postgres_engine):
    table = customers(3000)
    oml.create(table[:2000], "T")
    assert rows_of(oml.create(table[2000:], "T", append=True)) == rows_of(table)


def test_a_frame_is_not_rounded_to_the_type_that_its_column_once_had(sql):
    sql("CREATE TABLE t AS SELECT 1 AS n, 2 AS m")
    frame = oml.sync(table="t")
    sql("DROP TABLE t; CREATE TABLE t AS SELECT 1.5::float8 AS n, 3 AS m")
    for work in (frame.pull, frame["n"].sum, (frame["n"] + 1).pull, frame.materialize):
        with pytest.raises(oml.DatabaseError, match="'n' has changed its type"):
            work()
    assert frame["m"].pull() == [3]
    assert oml.sync(table="t")["n"].pull() == [1.5]
