"""The design and its kernels, against dense NumPy."""

import numpy as np
import pytest

from oml.learn.linear import Design, Layout, Matrix, Role, find_design

ROLES = [Role.WORD, Role.CATEGORY, Role.NUMBER, Role.UNUSED, Role.FLAG, Role.CATEGORY, Role.WORD]
N_CODES = [0, 4, 0, 0, 0, 3, 0]


def encoded(n_rows=700):
    rng = np.random.default_rng(0)
    words = rng.random((2, n_rows)) * (rng.random((2, n_rows)) < 0.2)
    values = np.array(
        [
            words[0],
            rng.choice(4, n_rows, p=[0.1, 0.2, 0.6, 0.1]),
            rng.normal(2e9, 3, n_rows),
            np.full(n_rows, np.nan),
            rng.random(n_rows) < 0.7,
            rng.choice(3, n_rows, p=[0.6, 0.3, 0.1]),
            words[1],
        ]
    )
    values[rng.random(values.shape) < 0.05] = np.nan
    values[2, :2] = np.inf, -np.inf
    return values


def by_hand(values, reference):
    amount = np.where(np.isinf(values[2]), np.nan, values[2])
    columns = [
        (np.nan_to_num(v, nan=fill) - np.nanmean(v)) / np.nanstd(v, ddof=1)
        for v, fill in ((amount, np.nanmean(amount)), (values[4], 1))
    ]
    for at, mode in ((1, 2), (5, 0)):
        codes = np.nan_to_num(values[at], nan=mode)
        columns += [codes == c for c in range(N_CODES[at]) if c != mode or not reference]
    return np.column_stack([*columns, *np.nan_to_num(values[[0, 6]])])


@pytest.mark.parametrize("reference", [False, True])
def test_the_kernels_agree_with_the_dense_matrix(reference):
    values, rng = encoded(), np.random.default_rng(1)
    design = find_design(values, ROLES, N_CODES, reference)
    dense, n_rows = design.dense(values), values.shape[1]
    np.testing.assert_allclose(dense, by_hand(values, reference), atol=1e-6)
    np.testing.assert_array_equal(design.dense(values[design.features]), dense)
    labels, weights = rng.normal(size=n_rows), rng.random(n_rows) * (rng.random(n_rows) < 0.9)
    layout, keys = Layout.of(design, 2), np.arange(n_rows, dtype=np.uint32)
    matrix = Matrix(layout, layout.pack(design, values, labels, weights, keys))
    np.testing.assert_array_equal(
        [matrix.labels, matrix.weights, matrix.keys], [labels, weights, keys]
    )
    np.testing.assert_array_equal(matrix.dense(), dense)
    x = np.column_stack([np.ones(n_rows), dense])
    for outputs in ((), (3,), (19,)):
        w, r = rng.normal(size=(design.n_columns, *outputs)), rng.normal(size=(n_rows, *outputs))
        np.testing.assert_allclose(matrix.times(w), x @ w, atol=1e-10)
        np.testing.assert_allclose(matrix.transposed_times(r), x.T @ r, atol=1e-10)
    np.testing.assert_allclose(matrix.gram(weights), x.T * weights @ x, atol=1e-10)
    with pytest.raises(RuntimeError, match="a text grew longer"):
        Layout.of(design, 1).pack(design, values, labels, weights, keys)


def test_the_design_is_the_same_for_any_order_of_the_rows():
    values = encoded()
    shuffled = np.random.default_rng(2).permutation(values, axis=1)
    first, second = (find_design(v, ROLES, N_CODES).to_arrays() for v in (values, shuffled))
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(
    ("shift", "scale", "expected"),
    [(None, None, [1, 3, 5]), ("min", "range", [0, 0.5, 1]), ("mean", "deviation", [-1, 0, 1])],
)
def test_numbers_are_shifted_and_scaled_as_asked(shift, scale, expected):
    values = np.array([[1.0, 3.0, 5.0]])
    design = find_design(values, [Role.NUMBER], [0], shift=shift, scale=scale)
    np.testing.assert_allclose(design.dense(values)[:, 0], expected)


@pytest.mark.parametrize("wild", [[999], [-1e12, 1e300], [1e6] * 9])
def test_wild_values_count_for_nothing_and_are_cut_off(wild):
    ages = np.random.default_rng(0).uniform(20, 70, 1000)
    design = find_design(np.append(ages, wild)[None], [Role.NUMBER], [0], wild="cut")
    standard = design.dense(np.append(ages, [np.nan, *wild])[None])[:, 0]
    np.testing.assert_allclose(standard[:1000], (ages - ages.mean()) / ages.std(ddof=1))
    assert standard[1000] == 0
    assert (abs(standard[1001:] * np.sign(wild) - 5.5) < 1).all()


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).lognormal(0, 2.5, 5000),
        np.append(np.zeros(5000), np.random.default_rng(0).lognormal(0, 1, 55)),
        np.append(np.zeros(5000), [0.01, 1e6]),
        np.append(np.linspace(0, 1, 950), np.linspace(1e6, 2e6, 50)),
    ],
    ids=["long tail", "mostly 0", "too few to judge", "two clusters"],
)
def test_other_uneven_numbers_are_left_alone(values):
    found = find_design(values[None], [Role.NUMBER], [0], wild="cut").dense(values[None])[:, 0]
    np.testing.assert_allclose(found, (values - values.mean()) / values.std(ddof=1), atol=1e-12)


def test_the_largest_doubles_can_be_standardised():
    values = np.array([[-1e300, 0, 1e300]])
    np.testing.assert_allclose(
        find_design(values, [Role.NUMBER], [0]).dense(values).T, [[-1, 0, 1]]
    )


@pytest.mark.parametrize("name", ["roles", "n_codes", "omitted", "fills"])
def test_a_damaged_design_is_refused(name):
    arrays = find_design(encoded(), ROLES, N_CODES).to_arrays()
    assert Design.from_arrays(arrays).n_columns == 12
    arrays[f"design_{name}"] = arrays[f"design_{name}"] + 5
    with pytest.raises(ValueError, match="damaged"):
        Design.from_arrays(arrays)
