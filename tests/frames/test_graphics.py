import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import boxplot_stats

import oml
from oml.graphics.box_statistics import MAX_FLIERS, box_statistics
from oml.graphics.histogram import histogram
from tests.samples import customers

TABLE = customers(400)
TABLE["TENTHS"] = TABLE.AGE / 10 - 4  # many of these lie on an edge
TABLE["RARE"] = (TABLE.AGE > 75) * TABLE.AGE


@pytest.fixture
def frame(engine):
    yield oml.push(TABLE)
    plt.close("all")


def picture(draw):
    figure = plt.figure(figsize=(3, 2))
    draw()
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


@pytest.mark.parametrize(
    "bins",
    [
        *(1, 10, "auto", "doane", "fd", "rice", "scott", "sqrt", "sturges"),
        pytest.param(61, marks=pytest.mark.in_subset),
        pytest.param([-2, 0, 0, 0.3, 30, 50], marks=pytest.mark.in_subset),
    ],
    ids=str,
)
def test_counts_match_numpy(frame, bins):
    for name in ("SPEND", "TENTHS", "AGE"):
        counts, edges = histogram(frame[name], bins, None, None)
        expected = np.histogram(TABLE[name].dropna(), bins)
        np.testing.assert_array_equal(counts, expected[0])
        np.testing.assert_array_equal(edges, expected[1])


@pytest.mark.parametrize("values", [[3.0, 3.0], [np.nan]], ids=["equal", "none"])
@pytest.mark.parametrize("bins", [4, "auto"])
def test_values_without_a_spread(engine, values, bins):
    found = histogram(oml.push(pd.DataFrame({"X": values}))["X"], bins, None, None)
    expected = np.histogram(pd.Series(values).dropna(), bins)
    assert list(map(list, found)) == list(map(list, expected))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": "fd", "range": (30, 60.5), "density": True, "cumulative": -1, "color": "red"},
        {"bottom": 3, "align": "left", "orientation": "horizontal", "rwidth": 0.5, "log": True},
        {"weights": "TENTHS", "histtype": "step", "linestyle": "dashed", "label": "a"},
    ],
)
def test_a_histogram_looks_as_matplotlib_draws_it(frame, options):
    def draw(hist, data):
        weights = {"weights": data[options["weights"]]} if "weights" in options else {}
        heights.append(hist(data["AGE"], **options | weights)[0])

    heights = []
    ours, theirs = picture(lambda: draw(oml.hist, frame)), picture(lambda: draw(plt.hist, TABLE))
    np.testing.assert_allclose(*heights)
    assert (ours == theirs).all()


def test_bad_histograms(frame):
    infinite = frame["AGE"] / (frame["AGE"] - 30)
    with pytest.raises(ValueError, match="Give a range"):
        oml.hist(infinite)
    assert oml.hist(infinite, range=(-99, 99))[0].sum() == (TABLE.AGE != 30).sum()
    for bins in (0, 10**9, "stone", [2, 1]):
        with pytest.raises(ValueError, match="bins"):
            oml.hist(frame["AGE"], bins)
    with pytest.raises(TypeError, match="not String"):
        oml.hist(frame["REGION"])


@pytest.mark.parametrize(
    ("whis", "autorange"),
    [
        pytest.param(1.5, False, marks=pytest.mark.in_subset),
        (0, False),
        ((5, 60), False),
        (1, True),
    ],
)
def test_boxes_match_matplotlib(frame, whis, autorange):
    boxes = box_statistics(frame[["SPEND", "REGION", "RARE"]], whis, autorange, True)
    assert [box["label"] for box in boxes] == ["SPEND", "RARE"]
    for box in boxes:
        [expected] = boxplot_stats(TABLE[box["label"]].dropna(), whis, autorange=autorange)
        expected["fliers"].sort()
        for key, value in expected.items():
            np.testing.assert_allclose(box[key], value, err_msg=key)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"notch": True, "sym": "r+", "showmeans": True, "meanline": True, "widths": 0.8},
        {"patch_artist": True, "boxprops": {"color": "green"}, "sym": "", "positions": [3, 1]},
        {"usermedians": [None, 20], "conf_intervals": [(30, 50), None], "notch": True, "sym": "x"},
        {"showcaps": False, "showbox": False, "showfliers": False, "manage_ticks": False},
        {f"{part}props": {"color": "c"} for part in ("flier", "median", "cap", "whisker")},
    ],
)
def test_a_box_plot_looks_as_matplotlib_draws_it(frame, options):
    series, values = [frame["AGE"], frame["SPEND"]], [TABLE.AGE, np.sort(TABLE.SPEND.dropna())]
    ours = picture(lambda: oml.boxplot(series, **options))
    theirs = picture(lambda: plt.boxplot(values, tick_labels=["AGE", "SPEND"], **options))
    assert (ours == theirs).all()


def test_a_box_plot_returns_its_axes_and_artists(frame):
    axes, artists = oml.boxplot(frame[["AGE", "SPEND"]], vert=False, labels=["a", "b"], zorder=7)
    assert axes is plt.gca()
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]
    assert [box.get_zorder() for box in artists["boxes"]] == [7, 7]
    assert np.isnan(box_statistics(frame["AGE"][frame["AGE"] < 0], 1.5, False, True)[0]["med"])
    with pytest.raises(ValueError, match="1 values for 2 boxes"):
        oml.boxplot(frame[["AGE", "SPEND"]], labels=["a"])


def test_many_fliers_are_thinned_without_a_gap(engine):
    values = np.random.default_rng(0).lognormal(0, 3, 40_000)
    [box] = box_statistics(oml.push(pd.DataFrame({"X": values})), 1.5, False, True)
    every, shown = boxplot_stats(values)[0]["fliers"], box["fliers"]
    assert len(shown) <= MAX_FLIERS < len(every)
    assert set(shown) <= set(every)
    next_shown = shown[np.searchsorted(shown, every)]
    assert (next_shown - every).max() < np.ptp(every) / 1500
    assert np.log(next_shown / every).max() < np.ptp(np.log(every)) / 1500
