"""On DuckDB, NumPy and the engine share the statistics. Both must give what pandas does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib import cbook
from scipy import stats

import oml
from oml.core import in_memory, summaries
from oml.graphics.box_statistics import box_statistics
from oml.graphics.histogram import histogram

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "NORMAL": RNG.normal(size=500),
        "GAPS": np.where(RNG.random(500) < 0.2, np.nan, RNG.lognormal(size=500)),
        "LATE": np.r_[[np.nan] * 300, RNG.normal(size=200)],
        "FAR": 1e6 + RNG.normal(size=500),
        "WHOLE": RNG.integers(-9, 9, 500),
        "TIES": RNG.integers(0, 3, 500) / 10,
        "EARLY": np.r_[RNG.normal(size=300), [np.nan] * 200],
        "NONE": np.nan,
    }
)


@pytest.fixture(params=["in memory", "in the engine"])
def push(request, duckdb_engine, monkeypatch):
    def pushed(table):
        frame = oml.push(table)
        if request.param == "in the engine":
            monkeypatch.setattr(frame._engine, "memory_budget", 0)
        held = in_memory.present_values(frame, frame._columns)
        assert (held is not None) == (request.param == "in memory")
        return frame

    monkeypatch.setattr(in_memory, "_LONGEST_BATCH", 64)
    monkeypatch.setattr(summaries, "_COLUMNS_AT_ONCE", 4)
    return pushed


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_statistics_match_pandas(push):
    frame = push(TABLE)
    pd.testing.assert_frame_equal(frame.describe([0.01, 0.5, 1]), TABLE.describe([0.01, 0.5, 1]))
    for op in ("sum", "mean", "median", "std", "var", "min", "max"):
        for skipna in (True, False):
            expected = getattr(TABLE, op)(skipna=skipna)
            pd.testing.assert_series_equal(getattr(frame, op)(skipna), expected, rtol=1e-8, obj=op)
    for dropna in (True, False):
        assert frame.nunique(dropna).to_dict() == TABLE.nunique(dropna=dropna).to_dict()
    some = TABLE.drop(columns="NONE")
    for op in ("skew", "kurtosis"):
        expected = getattr(stats, op)(some, nan_policy="omit")
        np.testing.assert_allclose(getattr(frame, op)(), [*expected, np.nan], rtol=1e-7)


def test_integers_and_infinities_stay_exact(push):
    large = [2**60 + 1, 2**60 + 2, None]
    columns = {f"N{i}": large for i in range(8)} | {"F": [1.0, np.inf, np.inf], "C": [0.1] * 3}
    frame = push(pa.table(columns))
    integers = frame[:, :8]
    assert set(integers.sum()) == {2**61 + 3}
    assert set(integers.min()) == {2**60 + 1}
    assert set(integers.nunique()) == {2}
    assert frame["F"].quantile([0, 0.25, 0.75]).tolist() == [1, np.inf, np.inf]
    assert frame.std()["C"] == 0


def test_plots_match_numpy_and_matplotlib(push):
    frame, values = push(TABLE)["GAPS"], TABLE.GAPS.dropna()
    for bins, span in [
        (7, None),
        ("auto", None),
        ("fd", (1, 3)),
        ("scott", None),
        ([0, 1, 4], None),
    ]:
        expected = np.histogram(values, bins, span)
        for own, other in zip(histogram(frame, bins, span, None), expected, strict=True):
            np.testing.assert_array_equal(own, other)
    for whis in (1.5, (5, 80)):
        [box], [expected] = (
            box_statistics(frame, whis, False, True),
            cbook.boxplot_stats(values, whis),
        )
        for name, value in expected.items():
            np.testing.assert_allclose(box[name], np.sort(np.ravel(value)), err_msg=name)


def test_both_ways_keep_the_same_fliers(duckdb_engine, monkeypatch):
    frame = oml.push(pd.DataFrame({"X": np.random.default_rng(1).standard_cauchy(80_000) + 20}))
    [by_numpy] = box_statistics(frame, 1.5, False, True)
    monkeypatch.setattr(frame._engine, "memory_budget", 0)
    [by_engine] = box_statistics(frame, 1.5, False, True)
    assert min(by_engine["n_below"], by_engine["n_above"]) > 4000
    np.testing.assert_array_equal(by_numpy["fliers"], by_engine["fliers"])


def test_pairs_of_many_columns(duckdb_engine, monkeypatch):
    monkeypatch.setattr(in_memory, "_LONGEST_BATCH", 64)
    # Beside LATE, JUMP is far from its first values and STEP is constant.
    late = TABLE.LATE.notna()
    table = TABLE.assign(JUMP=TABLE.NORMAL + 1e6 * late, STEP=0.1 + late, SAME=0.1)
    frame = oml.push(table)
    for fewest in (1, 250):
        expected = table.corr(min_periods=fewest)
        pd.testing.assert_frame_equal(frame.corr(min_periods=fewest), expected, atol=1e-8, rtol=0)
    filled = table.fillna(0)
    pd.testing.assert_frame_equal(frame.t_dot(), filled.T @ filled, rtol=1e-10)
    pd.testing.assert_frame_equal(frame.t_dot(skipna=False), table.T @ table, rtol=1e-10)
    infinite = oml.push(pd.DataFrame({"A": [np.inf, 2], "B": [np.nan, 3]}))
    assert infinite.t_dot().to_numpy().tolist() == [[np.inf, 6], [6, 9]]
