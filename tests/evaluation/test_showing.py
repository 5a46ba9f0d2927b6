"""Reports as text, as a plot and as a page; and the page in a browser."""

import io
import re
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import oml
from oml.evaluation import plots

pytestmark = pytest.mark.usefixtures("duckdb_engine")

AWKWARD = ['</script><b id="bold">', r"$\frac$ {{7*7}}", "_a'\"&amp;"]
ODD_DATA = {
    "one row": ({"Y": [1], "S": [0.3]}, {"score": "S"}),
    "one class": ({"Y": [0, 0], "S": [0.3, 0.9]}, {"score": "S", "by": "S"}),
    "one score": ({"Y": [0, 1, 1, 0], "S": 0.5}, {"score": "S", "cost_matrix": {"fn": 3}}),
    "zero scores": ({"Y": [0, 1], "S": 0}, {"score": "S"}),
    "perfect": ({"Y": [0, 1] * 50}, {"score": "Y"}),
    "infinite": ({"Y": [0, 1, 1, 0], "S": [-np.inf, np.inf, 2, 3]}, {"score": "S"}),
    "huge": ({"Y": [0, 1, 1, 0], "S": [-1e300, 1e300, 2, 3]}, {"score": "S"}),
    "close": ({"Y": [0, 1], "S": [0.1, np.nextafter(0.1, 1)]}, {"score": "S"}),
    "no score": ({"Y": [0, 1, 1], "P": [0, 1, 0]}, {"prediction": "P", "by": "P"}),
    "three classes": ({"Y": list("abc"), "P": list("abd")}, {"prediction": "P", "by": "P"}),
    "one number": ({"Y": [0.5]}, {"prediction": "Y"}),
    "one weight": (
        {"Y": [0.5, 2], "P": [0.4, 900], "W": [1, 1e-9]},
        {"prediction": "P", "weight": "W"},
    ),
    "numbers": ({"Y": [0.5, 2, 3], "P": [1, 2, 2]}, {"prediction": "P", "by": "P"}),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and fails on a script error or on any request but for the page itself."""
    faults = []
    context = browser.new_context(offline=True)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: faults.append(message.text))
    path = tmp_path / "page.html"
    context.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


def drawn(result):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = result.plot()
        figure.savefig(io.BytesIO(), dpi=30)
    return figure


@pytest.mark.parametrize("case", ODD_DATA)
def test_odd_data_can_be_shown_in_every_way(case):
    data, options = ODD_DATA[case]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        report = oml.evaluate(oml.push(pd.DataFrame(data)), "Y", **options)
        for shown in (str(report), report.to_html()):
            assert "Evaluation of Y" in shown
            assert not re.search(r"\bnan\b", shown, re.IGNORECASE)
    assert drawn(report).axes


def test_the_text_holds_the_figures_in_ascii(scored):
    data = scored()
    report = oml.evaluate(oml.push(data), "Y", "S")
    low, high = report.intervals["auc"]
    text = str(report)
    assert re.search(rf"AUC +{report.metrics['auc']:.3f} +{low:.3f} to {high:.3f}", text)
    assert re.search(rf"\n  1 +{report.metrics['fn']} +{report.metrics['tp']}\n", text)
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 100


def test_the_plot_draws_the_reports_own_curves(scored):
    frame = oml.push(scored())
    report, comparison = oml.evaluate(frame, "Y", "S"), oml.compare(frame, "Y", ["S", "T"])
    for result, curves in [(report, [report]), (comparison, comparison.reports.values())]:
        [axes] = [axes for axes in drawn(result).axes if axes.get_title("left") == "ROC curve"]
        for line, own in zip(axes.lines[1:], curves, strict=False):
            np.testing.assert_array_equal(line.get_xydata(), own.roc[["fpr", "tpr"]])


def test_japanese_labels_have_letters_in_the_plot(scored):
    if not plots._cjk_font():
        pytest.skip("needs a Japanese font")
    data = scored().assign(購入=lambda data: np.where(data.Y, "はい", "いいえ"))
    figure = drawn(oml.evaluate(oml.push(data), "購入", "S", by="REGION"))
    assert "購入" in figure.get_suptitle()


def test_users_text_stays_text(scored, opened):
    data = scored().assign(REGION=lambda data: np.take(AWKWARD, data.ID % 3))
    data[AWKWARD[0]] = np.take(AWKWARD, data.Y)
    frame = oml.push(data)
    report = oml.evaluate(frame, AWKWARD[0], "S", positive=AWKWARD[1], by="REGION")
    names = dict(zip(AWKWARD, ["S", "T", "W"], strict=True))
    for result in (report, oml.compare(frame, "Y", names)):
        page = opened(result.to_html())
        assert page.locator("#bold").count() == 0
        assert all(text in page.inner_text("main") for text in AWKWARD)
        drawn(result)
    inside = opened(report._repr_html_()).frame_locator("iframe")
    assert inside.locator("h1").inner_text() == f"Evaluation of {AWKWARD[0]}"


@pytest.mark.parametrize("score", ["S", "SKEWED"])
def test_the_slider_shows_exact_counts_at_each_stop(scored, opened, score):
    data = scored(20_000, digits=3).assign(SKEWED=lambda data: np.exp(data.S * 30))
    report = oml.evaluate(oml.push(data), "Y", score, threshold=0.37, cost_matrix={"fn": 4})
    page = opened(report.to_html())
    read = (
        "['cut', 'tp', 'fp', 'fn', 'tn', 'cost'].map(id => document.getElementById(id).innerText)"
    )
    assert page.evaluate(read)[0] == "0.37"
    stops = page.evaluate(
        f"""Array.from({{length: +threshold.max + 1}}, (_, at) => {{
            threshold.value = at; threshold.dispatchEvent(new Event('input')); return {read}; }})"""
    )
    shares = []
    for cut, *shown in stops:
        flagged, positive = data[score] > float(cut), data.Y == 1
        cells = [(f & p).sum() for f in (flagged, ~flagged) for p in (positive, ~positive)]
        assert shown == [f"{n:,}" for n in [*cells, cells[1] + 4 * cells[2]]]
        shares.append(flagged.mean())
    assert -0.1 < np.diff(shares).min() <= np.diff(shares).max() <= 0

    page.get_by_role("button", name="Lowest cost").click()
    assert float(page.inner_text("#cut")) == report.thresholds.threshold["cost"]
    page.locator("#threshold").press("End")
    assert [page.inner_text(name) for name in ("#tp", "#precision")] == ["0", "n/a"]


def test_the_page_reads_in_order_and_fits_a_phone(scored, opened):
    data = scored()[["ID", "Y", "S", "REGION"]]
    frame = oml.push(data)
    page = opened(oml.rf().fit(frame, "Y", case_id="ID").evaluate(frame, "Y").to_html())
    text = page.inner_text("main")
    parts = ["The scores are", "used to train", "95% interval", "control group", "ROC curve"]
    places = [text.index(part) for part in [*parts, "Importance", "Choose a threshold"]]
    assert places == sorted(places)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_is_small_at_the_limits(scored):
    data = scored(200_000)
    labels = pd.Series(["語" * 200 + str(at) for at in range(1000)])
    frame = oml.push(data.assign(MANY=labels.take(data.ID % 1000).to_numpy(), G=data.ID % 1000))
    for result in (
        oml.evaluate(frame, "Y", "S", by="MANY", weight="W"),
        oml.evaluate(frame, "MANY", prediction="MANY"),
        oml.compare(frame.head(20_000), "Y", {n: frame["S"] + n * frame["W"] for n in range(10)}),
    ):
        assert result.to_html("page.html").stat().st_size < 500_000
        assert len(str(result).splitlines()) < 150


def test_drawing_libraries_load_on_first_use():
    heavy = "{'matplotlib', 'jinja2'}"
    code = f"import sys, oml.evaluation, oml.metrics; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
