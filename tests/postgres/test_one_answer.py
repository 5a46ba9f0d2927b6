import itertools
import operator

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import oml
from oml.fitted import archive
from oml.notebook import z
from tests.samples import customers, rows_of

pytestmark = pytest.mark.filterwarnings("ignore:The predictor .* gives the target away")


def rich(n_rows=900, seed=0):
    table = customers(n_rows, seed)
    return table.assign(
        CLASS=np.array(list("abcde"))[(table.AGE // 9 + table.BUY) % 5],
        CITY=(table.ID % 97 * table.BUY).astype(str),
        SEEN=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(table.AGE, "h"),
        LIMIT=np.where(table.AGE > 60, np.inf, -table.SPEND / 1e9),
    )


@pytest.mark.parametrize("id_type", [int, str])
def test_the_model_is_the_same_in_any_row_order(on_both, id_type):
    table, seeds = rich(40_000).astype({"ID": id_type}), itertools.count()

    def model_file():
        frame = oml.create(table.sample(frac=1, random_state=next(seeds)), "T")
        model = oml.rf(RFOR_NUM_TREES=4).fit(frame.drop("CLASS"), "BUY", case_id="ID")
        return archive.to_bytes(model._fitted)

    duck, postgres = on_both(model_file)
    assert duck == postgres


def test_pushed_created_and_read_rows_are_drawn_alike(on_both):
    table = rich(3000).assign(RAW=lambda t: [f"{n}'\\é".encode() for n in t.ID])
    table.to_parquet("t.parquet")

    def draws():
        frames = oml.push(table), oml.create(table, "T"), oml.read("t.parquet")
        parts = [frame.split()[1].sample(frac=0.5) for frame in frames]
        parts += [frames[0].split(hash_cols=name)[1] for name in table if name != "MEMBER"]
        return [part["ID"].pull() for part in parts]

    duck, postgres = on_both(draws)
    assert duck == postgres


@pytest.mark.parametrize("target", ["BUY", "CLASS"])
@pytest.mark.parametrize("form", ["case", "walk", "few", "client"])
@pytest.mark.filterwarnings("ignore:In .* of the rows")
def test_scores_and_reasons_have_the_kernels_bits(on_both, monkeypatch, target, form):
    monkeypatch.setattr("oml.engines.postgres.scoring._FEW_ROWS", 10**6 * (form == "few"))
    monkeypatch.setenv("OML_SCORE_IN", "client" if form == "client" else "server")
    if form == "walk":
        monkeypatch.setattr("oml.sql.dialects.postgres_trees._MAX_CASE_NODES", 0)
    oml.connect(dsn=":memory:")
    training = rich().replace({"REGION": {"west": "we\0st"}})
    settings = {"RFOR_NUM_TREES": 6, "CLAS_MAX_SUP_BINS": 100}
    model = oml.rf(**settings).fit(oml.push(training), target, case_id="ID")
    new = rich(seed=1)
    new.loc[::5, "REGION"] = "first met at scoring"
    new["AGE"] = new.AGE.where(new.index % 7 > 0)

    def explained():
        frame = oml.push(new)
        frames = (
            model.predict_proba(frame),
            model.predict(frame, proba=True, topN_attrs=12),
            model.contributions(frame, model.classes[0]),
            oml.campaign(
                frame.drop(target), model, "ID", top=50, reasons=3, positive=model.classes[1]
            ),
        )
        return [rows_of(frame) for frame in frames]

    duck, postgres = on_both(explained)
    assert duck == postgres


@pytest.mark.parametrize(
    ("n_rows", "target", "settings"),
    [
        (20_000, "NOISE", {"RFOR_NUM_TREES": 100, "TREE_TERM_MAX_DEPTH": 100}),
        (100, "CLASS", {"RFOR_NUM_TREES": 2000}),
        (100, "BUY", {"RFOR_NUM_TREES": 2, "TREE_TERM_MINREC_SPLIT": 1000}),
    ],
    ids=["deep", "more trees than columns", "no splits"],
)
@pytest.mark.filterwarnings("ignore:No tree found a split")
def test_forests_of_any_size_score(on_both, n_rows, target, settings):
    oml.connect(dsn=":memory:")
    table = rich(n_rows).assign(NOISE=np.random.default_rng(0).integers(0, 2, n_rows))
    small_leaves = {"TREE_TERM_MINREC_NODE": 1, "TREE_TERM_MINPCT_NODE": 0}
    model = oml.rf(**small_leaves, **settings).fit(oml.push(table), target, case_id="ID")
    duck, postgres = on_both(
        lambda: rows_of(model.predict(oml.push(table[:50]), proba=True, topN_attrs=2))
    )
    assert duck == postgres


def test_arithmetic_at_the_ends_of_the_range(on_both):
    sizes = [0.0, 5e-324, 1e-200, 0.1, 1.0, 2.5, 3.0, 1e17, 1e200, 1.7e308, np.inf]
    values = [*sizes, *(-size for size in sizes[1:]), np.nan]
    table = pd.DataFrame(itertools.product(values, repeat=2), columns=["A", "B"])
    operators = ("mul", "truediv", "pow", "mod")

    def results():
        frame = oml.push(table)
        columns = {name: getattr(operator, name)(frame["A"], frame["B"]) for name in operators}
        return oml.DataFrame(columns | {"by -0": 1 / (frame["A"] * 0)}).pull()

    pd.testing.assert_frame_equal(*on_both(results), check_exact=True)


def test_a_long_chain_of_products(postgres_engine):
    series, expected = oml.push([1.0]), 1.0
    for _ in range(100):
        series, expected = series * 1.5 / 1.25, expected * 1.5 / 1.25
    assert series.pull() == [expected]


@pytest.mark.pandas2
@pytest.mark.filterwarnings("ignore:Calling (int|float) on a single element Series")
def test_oracles_page_prints_the_same_figures(on_both, shared, capsys):
    def printed():
        names = {"z": z, "SH_DATA": shared / "data" / "sh"}
        for script in ("build.py", "evaluate.py"):
            exec((shared / "page" / script).read_text(), names)
        plt.close("all")
        return [line for line in capsys.readouterr().out.splitlines() if "Owner" not in line]

    duck, postgres = on_both(printed)
    assert any("RF accuracy score" in line for line in duck)
    assert duck == postgres


@pytest.mark.parametrize("target", ["BUY", "CLASS"])
def test_rows_that_are_scored_leaf_by_leaf_give_the_same_report(on_both, monkeypatch, target):
    monkeypatch.setattr("oml.sql.dialects.postgres_by_leaf._CACHED_NODES", 0)

    def evaluated():
        model = oml.rf(RFOR_NUM_TREES=4).fit(oml.push(rich()), target, case_id="ID")
        frame = oml.create(rich(seed=1), "T")
        report = model.evaluate(frame[frame["AGE"] > 25], target, by="REGION")
        return report.metrics, report.confusion.to_dict()

    first, second = on_both(evaluated)
    assert first[0] == pytest.approx(second[0], abs=1e-12, nan_ok=True)
    assert first[1] == second[1]
