import itertools
import operator

import numpy as np
import pandas as pd
import pytest

import oml

pytestmark = pytest.mark.usefixtures("engine")

WHOLE = [-7, -2, 3, 6]
FRACTIONS = [-7.5, -2.0, 0.0, 0.1, 3.0, np.nan]
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod"]


def pairs(values):
    return pd.DataFrame(itertools.product(values, repeat=2), columns=["A", "B"])


@pytest.mark.parametrize("values", [WHOLE, FRACTIONS], ids=["whole", "fractions"])
def test_operators_match_pandas(values):
    table = pairs(values)
    frame = oml.push(table)

    def results(a, b):
        sides = {"": (a, b), "_scalar": (a, 2), "_reflected": (np.float64(2.5), b)}
        computed = {
            name + form: getattr(operator, name)(*operands)
            for name in OPERATORS
            for form, operands in sides.items()
        }
        return computed | {"neg": -a, "abs": abs(a), "pow": (a * 1.0) ** 2.5, "exp": 2.0**b}

    pulled = oml.DataFrame(results(frame["A"], frame["B"])).pull()
    pd.testing.assert_frame_equal(
        pulled, pd.DataFrame(results(table.A, table.B)), check_dtype=False, rtol=1e-12
    )


def test_whole_numbers_stay_whole_and_a_zero_divisor_gives_a_gap():
    frame = oml.push(pd.DataFrame({"A": [2**60 + 1, 5], "B": [2, 0]}))
    assert (frame["A"] // frame["B"]).pull() == [2**59, None]
    assert (frame["A"] % frame["B"]).pull() == [1, None]
    assert (frame["A"] / frame["B"]).pull()[1] == np.inf
    with pytest.raises(oml.DatabaseError):
        (frame["A"] * 16).pull()


def test_a_comparison_with_a_missing_value_is_missing():
    frame = oml.push(pd.DataFrame({"A": [np.inf, 5.0, np.nan, 1.0]}))
    made_nan = frame["A"] - frame["A"] + frame["A"]
    assert (made_nan > 3).pull() == [None, True, None, False]
    assert made_nan[~(made_nan > 3)].pull() == [1.0]
    assert (made_nan.count(), made_nan.max()) == (2, 5.0)
    assert made_nan.sort_values(ascending=False).pull()[:2] == [5.0, 1.0]


def test_deep_and_self_referring_expressions_stay_small():
    series = oml.push([1.0, 2.0])
    chained = doubled = series
    for _ in range(1200):
        chained = chained + 1
    for _ in range(40):
        doubled = doubled + doubled
    assert chained.pull() == [1201.0, 1202.0]
    assert doubled.pull() == [2.0**40, 2.0**41]


def test_any_all_and_contains():
    series = oml.push([1, 2, 3])
    assert ((series > 2).any(), (series > 2).all(), (series > 0).all()) == (True, False, True)
    assert (2 in series, [1, 9] in series) == (True, False)
