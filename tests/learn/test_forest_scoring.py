import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oml.learn.forest import QUANTITY, Forest, Predictor, Split
from tests.learn.forests import assert_same, mixed_table, naive_codes, naive_scores, visit

CASES = {
    "usual": ({}, {}),
    "three classes": ({"n_classes": 3, "n_levels": 40}, {}),
    "nine classes": ({"n_classes": 9}, {}),
    "many classes and trees": ({"n_classes": 21}, {"n_trees": 23}),
    "many bins": ({"max_bins": 254, "n_levels": 300}, {"mtry": 0}),
    "64 bins": ({"max_bins": 64, "n_levels": 64}, {"mtry": 0}),
    "deep": ({}, {"max_depth": 100, "min_rows_node": 1, "min_rows_split": 2}),
    "a quantity": ({"n_classes": QUANTITY}, {}),
    "some stumps": ({}, {"n_trees": 30, "sampling_ratio": 0.004}),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    shape, changes = CASES[request.param]
    table = mixed_table(5000, **shape)
    forest = table.grow(**changes)
    values = table.values.copy()
    values[np.random.default_rng(4).random(values.shape) < 0.05] = np.nan
    return forest, Predictor(forest, table.bins), values


# Small batches are walked and large ones sifted.
@pytest.mark.parametrize("n_rows", [0, 1, 33, 700, 2048, 2049, 4097, 5000])
def test_scores_are_exact(case, n_rows):
    forest, predictor, values = case
    found = predictor.scores(values[predictor.features, :n_rows])
    assert np.array_equal(found, naive_scores(forest, values[:, :n_rows]))


def test_threads_can_share_a_predictor(case):
    _, predictor, values = case
    values = values[predictor.features]
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(predictor.scores, np.array_split(values, 16, axis=1)))
    assert np.array_equal(np.hstack(parts), predictor.scores(values))


def test_contributions_follow_the_paths(case):
    forest, predictor, values = case
    classes = np.arange(5000, dtype=np.int32) % forest.n_classes
    expected = np.zeros(values.shape, np.int64)
    for root in forest.roots:
        nodes = {
            index: rest for index, *rest in visit(forest, root, naive_codes(values, forest.bins))
        }
        for index, (node, _, _) in nodes.items():
            for child in (node.left, node.right) if isinstance(node, Split) else ():
                rows = nodes[child][2]
                change = forest.shares[child] - forest.shares[index]
                expected[node.feature, rows] += change[classes[rows]]
    used = values[predictor.features]
    found = predictor.contributions(used, classes)
    assert np.array_equal(found, expected[predictor.features] / (forest.n_trees * forest.unit))
    total = found.sum(axis=0) + predictor.base_rates[classes]
    assert total == pytest.approx(predictor.scores(used)[classes, np.arange(5000)], abs=1e-12)


def test_wrong_input_is_refused(case):
    forest, predictor, values = case
    with pytest.raises(ValueError, match="shape"):
        predictor.scores(values)
    with pytest.raises(ValueError, match="class code"):
        predictor.contributions(values[predictor.features, :1], np.array([forest.n_classes]))


def test_a_forest_survives_storage(case):
    forest = case[0]
    assert_same(Forest.from_arrays(forest.to_arrays(), forest.bins), forest)
    copy = pickle.loads(pickle.dumps(forest))
    assert_same(copy, forest)
    assert not any(array.flags.writeable for array in copy.to_arrays().values())


@pytest.mark.parametrize(
    "name", ["node_counts", "features", "goes_right", "shares", "importance", "unit"]
)
def test_a_misshapen_array_is_refused(name):
    forest = mixed_table(300).grow()
    arrays = forest.to_arrays()
    array = arrays.pop(name)
    with pytest.raises(ValueError, match="absent"):
        Forest.from_arrays(arrays, forest.bins)
    for damaged in array[:-1], array[:0], array[None], array.astype(np.float32):
        with pytest.raises(ValueError, match="damaged"):
            Forest.from_arrays({**arrays, name: damaged}, forest.bins)


def test_a_damaged_forest_is_refused_or_still_scores_as_it_reads():
    table = mixed_table(600)
    forest = table.grow(n_trees=2, max_depth=4)
    rng = np.random.default_rng(5)
    for _ in range(600):
        arrays = {name: array.copy() for name, array in forest.to_arrays().items()}
        array = arrays[rng.choice(["node_counts", "features", "goes_right", "shares"])]
        if rng.random() < 0.5:
            array.view(np.uint8).flat[rng.integers(array.nbytes)] ^= 1 << int(rng.integers(8))
        else:
            pair = rng.integers(len(array), size=2)
            array[pair] = array[pair[::-1]]
        damaged = None
        with contextlib.suppress(ValueError):
            damaged = Forest.from_arrays(arrays, table.bins)
        if damaged:
            predictor = Predictor(damaged, table.bins)
            found = predictor.scores(table.values[predictor.features])
            assert np.array_equal(found, naive_scores(damaged, table.values))
