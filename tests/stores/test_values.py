"""What is saved comes back equal and of the same types. Only the rest is pickled."""

import datetime as dt
import io
import pickle
import uuid
from collections import Counter, OrderedDict, defaultdict
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

import oml
from oml.algo import ALGORITHMS
from tests.samples import customers, rows_of

TIMES = pd.date_range("2024-10-27 00:30", periods=3, freq="h", tz="Europe/London", name="at")
COLUMNS = pd.DataFrame(
    {
        "int8": np.array([1, 2, 3], "int8"),
        "float32": np.array([1.5, np.nan, np.inf], "float32"),
        "inferred": ["a", None, "年"],
        "objects": pd.Series(["a", np.nan, None], dtype=object),
        "mixed": [1, "b", (2.5, [dt.date(2020, 1, 1)])],
        "Int64": pd.array([2**62 + 1, None, 3], "Int64"),
        "Float64": pd.array([0.5, None, 3], "Float64"),
        "boolean": pd.array([True, None, False], "boolean"),
        "string": pd.array(["a", None, ""], "string[python]"),
        "arrow string": pd.array(["a", None, ""], "string[pyarrow]"),
        "arrow": pd.array([[1], None, []], pd.ArrowDtype(pa.list_(pa.int32()))),
        "category": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
        "bins": pd.cut([1, 5, 9], 2),
        "zoned": TIMES,
        "seconds": np.array(["2020-01-01", "NaT", "9999-01-01"], "datetime64[s]"),
        "span": pd.to_timedelta([1, None, 3], "ns"),
        "period": pd.period_range("2020Q1", periods=3, freq="Q"),
    }
)
PLAIN = {
    "scalars": [None, True, 1, -(10**5000), 0.1, np.nan, -0.0, "\0\ud800年", b"\xff", 1j],
    "containers": {(1, "a"): {2, 3}, None: frozenset([b""]), 1.5: [(), {}, bytearray(b"x")]},
    "like a reference": [[0], ["list", 0]],
    "others": [OrderedDict(b=1, a=2), Counter("aab"), range(1, 9, 2), uuid.UUID(int=7)],
    "exact": [Decimal("1.10"), Fraction(1, 3)],
    "times": [
        *(dt.date(1, 2, 3), dt.time(4, 5, 6, 7, dt.UTC), dt.timedelta(-1, 2, 3)),
        dt.datetime(2024, 10, 27, 1, 30, fold=1, tzinfo=ZoneInfo("Europe/London")),
        dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2), "EET")),
    ],
    "long lists": [[*range(300)], [2**63] * 300, [0.5] * 300, ["a", None] * 150, [True] * 300],
    "long containers": [tuple(range(300)), dict.fromkeys(map(str, range(300))), {"a": (1, [2])}],
    "numpy scalars": [np.float32(0.1), np.float64(2), np.int64(3), np.True_, np.str_("a")],
    "arrays": [
        *(np.arange(24).reshape(2, 3, 4)[:, ::2].T, np.array(1.5), np.empty((0, 3), "f4")),
        *(np.array(["a", "bc"]), np.array([[None, "a"], [[1], 2]], object)),
        *(np.rec.fromrecords([(1, "a")], names="n,s"), np.ma.array([1, 2], mask=[0, 1])),
    ],
    "many fields": np.zeros(1, [(f"列 {i}", "i1") for i in range(900)]),
    "trailing NULs": [np.str_("a\0"), np.bytes_(b"a\0")],
    "pandas scalars": [
        *(pd.NA, pd.NaT, TIMES[1], pd.Timestamp(1), pd.Timedelta(5), pd.Period("2020-03")),
        pd.Interval(0, 1, "left"),
    ],
    "columns": COLUMNS,
    "no rows": COLUMNS.head(0),
    "no columns": [pd.DataFrame(), COLUMNS[[]]],
    "indexes": [COLUMNS.set_index(name) for name in COLUMNS if name != "arrow"],
    "labels": pd.DataFrame([[1, 2, 3]] * 3, TIMES, [0, 0, ("a", 1)]),
    "levels": customers().groupby(["REGION", "MEMBER"]).agg({"AGE": ["min", "max"]}),
    "series": [customers().REGION, pd.Series([1.0], ["a"], name=("x", 1))],
}


def round_trip(value):
    oml.ds.save({"value": value}, "store", overwrite=True)
    return oml.ds.load("store", to_globals=False)["value"]


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, pd.DataFrame):
        strict = {"check_exact": True, "check_index_type": True, "check_column_type": True}
        pd.testing.assert_frame_equal(found, expected, **strict)
        assert repr(found.to_numpy(object)) == repr(expected.to_numpy(object))
    elif isinstance(expected, pd.Series):
        assert found.name == expected.name
        assert_same(found.to_frame(), expected.to_frame())
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, int):
        assert found == expected
    else:
        assert repr(found) == repr(expected)


def holds_a_pickle():
    oml.export_ds("all.zip", overwrite=True)
    try:
        oml.import_ds("all.zip", overwrite=True)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return True
    return False


@pytest.mark.parametrize("case", PLAIN)
def test_plain_values_need_no_pickle(duckdb_engine, case):
    assert_same(round_trip(PLAIN[case]), PLAIN[case])
    assert not holds_a_pickle()


def test_what_is_loaded_can_be_changed(duckdb_engine):
    wide = pd.DataFrame(np.zeros((2, 200)))
    wide.attrs["unit"] = "m"
    array, wide, table = round_trip([np.zeros(3), wide, COLUMNS.drop(columns="arrow")])
    array[0] = wide.iloc[0, 0] = wide["new"] = 1
    table.iloc[0] = table.iloc[2]
    assert (array.sum(), wide.sum().sum(), wide.attrs) == (1, 3, {"unit": "m"})


def test_shared_values_stay_shared(duckdb_engine):
    inner = [1]
    first, second = round_trip((inner, {"again": inner}))
    assert first is second["again"]
    inner.append(inner)
    loop = round_trip(inner)
    assert loop[1] is loop


def test_repeated_objects_keep_their_own_types(duckdb_engine):
    cells = [1, True, 1.0, "1", None, np.nan, 0.0, -0.0, [1]]
    array = np.fromiter(cells * 300, object).reshape(-1, 3).T
    found = round_trip(array)
    assert repr(found.tolist()) == repr(array.tolist())
    assert found[2, 2] is found[2, 5]
    many = pd.Series([f"shop {i}" for i in range(257)] * 3, dtype=object)
    assert_same(round_trip(many), many)
    assert not holds_a_pickle()


def test_anything_else_is_pickled(duckdb_engine):
    class Local(dict):
        pass

    fitted = LinearRegression().fit([[0], [1]], [1, 3])
    found = round_trip([fitted, lambda x: x + 1, Local(a=1), defaultdict(list)])
    assert found[0].predict([[2]]) == pytest.approx(5)
    assert (found[1](1), type(found[2]).__name__, found[3]["new"]) == (2, "Local", [])
    assert holds_a_pickle()
    sparse = pd.Series([0, 1], dtype="Sparse[int]")
    assert_same(round_trip(sparse), sparse)


def test_an_object_that_cannot_be_saved_loses_nothing(duckdb_engine):
    round_trip(1)
    with pytest.raises(TypeError, match="'bad' cannot be saved"):
        oml.ds.save({"good": 2, "bad": (n for n in ())}, "store", overwrite=True)
    assert oml.ds.load("store", to_globals=False) == {"value": 1}


def test_an_array_of_objects_in_a_crafted_part_is_not_unpickled(duckdb_engine, monkeypatch):
    save, crafted = np.lib.format.write_array, np.array([io.StringIO], object)
    monkeypatch.setattr(np.lib.format, "write_array", lambda file, *_, **__: save(file, crafted))
    monkeypatch.setattr(pickle, "load", pytest.fail)
    with pytest.raises(ValueError, match="not a whole object"):
        round_trip(np.zeros(1))


@pytest.mark.in_subset
def test_frames_keep_their_types_and_order_and_outlive_their_source(engine):
    table = pd.DataFrame(
        {
            'a"b': pd.array([3, None, 2**60], "Int64"),
            "年齢": [0.1, np.nan, np.inf],
            "select": ["O'Neil", "", None],
            "B": [b"\0", None, b""],
            "Y": [True, False, True],
            "D": [dt.date(2020, 1, 2), None, dt.date(1900, 1, 1)],
            "T": pd.to_datetime(["2020-01-02 03:04:05.678", None, None]),
            "Z": TIMES,
            "I": pd.to_timedelta([1.5, None, -2], "D"),
        }
    )
    frame = oml.create(table, "SOURCE").sort_values("Z", ascending=False)
    saved = {"frame": frame, "empty": frame.head(0), "series": frame["年齢"] > 1}
    expected = {name: proxy.materialize().pull() for name, proxy in saved.items()}
    oml.ds.save({**saved, "bare": frame[[]], "zone": oml.Timezone(frame["Z"])}, "store")
    oml.drop(table="SOURCE")
    assert not holds_a_pickle()
    loaded = oml.ds.load("store", to_globals=False)
    for name, proxy in saved.items():
        assert type(loaded[name]) is type(proxy)
        assert [c.type for c in loaded[name]._columns] == [c.type for c in proxy._columns]
        assert_same(loaded[name].pull(), expected[name])
    assert (loaded["bare"].shape, loaded["zone"].pull()) == ((3, 0), [dt.UTC] * 3)


def test_a_model_and_its_data_work_together_again(engine):
    train, _ = oml.push(customers()).split()
    x, y = train.drop("BUY"), train["BUY"]
    model = oml.rf(RFOR_NUM_TREES=3).fit(x, y, case_id="ID")
    scores = model.predict(x, x["ID"], proba=True)
    oml.ds.save({"x": x, "y": y, "all": {"models": [model, oml.rf(RFOR_NUM_TREES=3)]}}, "store")
    oml.ds.save({"scores": scores}, "store", append=True)
    assert not holds_a_pickle()
    loaded = SimpleNamespace(**oml.ds.load("store", to_globals=False))
    fitted, unfitted = loaded.all["models"]
    for again in (fitted, unfitted.fit(loaded.x, loaded.y, case_id="ID")):
        assert (type(again), again.settings) == (oml.rf, model.settings)
        assert rows_of(again.predict(loaded.x, loaded.x["ID"], proba=True)) == rows_of(scores)
    assert rows_of(loaded.scores) == rows_of(scores)


def test_frames_and_models_within_a_pickle(duckdb_engine):
    frame = oml.push(customers())
    model = oml.rf(RFOR_NUM_TREES=2).fit(frame, "BUY", case_id="ID")
    found = round_trip(SimpleNamespace(frame=frame, model=model))
    assert rows_of(found.model.predict(found.frame)) == rows_of(model.predict(frame))


def test_flags_and_hard_masks_come_back(duckdb_engine):
    unique = pd.DataFrame({"a": [1]}).set_flags(allows_duplicate_labels=False)
    frame, series, masked = round_trip([unique, unique["a"], np.ma.array([1], hard_mask=True)])
    assert (frame.flags, series.flags, masked.hardmask) == (unique.flags, unique.flags, True)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_class_of_model_goes_through_a_worker_and_a_datastore(engine, algorithm):
    def fit(_, data):
        model = getattr(oml, algorithm)().fit(data, "BUY", case_id="ID")
        oml.ds.save({"model": model}, "fitted")
        return model

    frame = oml.push(customers(200))
    [model] = oml.index_apply(1, fit, parallel=2, data=frame)
    loaded = oml.ds.load("fitted", to_globals=False)["model"]
    assert (type(loaded), repr(loaded)) == (getattr(oml, algorithm), repr(model))
    if hasattr(model, "predict"):
        [scored] = oml.index_apply(1, lambda _: loaded.predict(frame).pull(), parallel=2)
        assert rows_of(scored) == rows_of(model.predict(frame))


def test_a_setting_that_was_taken_back_stays_so(duckdb_engine):
    model = oml.rf(RFOR_NUM_TREES=2, TREE_TERM_MAX_DEPTH=3)
    model.fit(oml.push(customers()), "BUY", case_id="ID").set_params(TREE_TERM_MAX_DEPTH=None)
    assert round_trip(model).settings == {"rfor_num_trees": 2}


def test_frames_over_the_same_rows_are_read_at_one_moment(duckdb_engine):
    query = "SELECT r AS a, r AS b, r AS c FROM (SELECT random() AS r FROM range(9))"
    changing = oml.sync(query=query, dialect="native")
    saved = {"x": changing[["a", "b"]], "held": SimpleNamespace(y=changing[["b", "c"]])}
    oml.ds.save(saved, "store")
    loaded = oml.ds.load("store", to_globals=False)
    x, y = loaded["x"].pull(), loaded["held"].y.pull()
    assert list(x["a"]) == list(x["b"]) == list(y["c"])
