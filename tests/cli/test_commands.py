import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import oml
from oml.cli import main
from tests.samples import customers

TABLE = customers(800).assign(
    ID=lambda t: t.ID.map("{:06}".format),
    SPEND=lambda t: t.SPEND.round(2),
    BUY=lambda t: np.where(t.BUY, "Yes", "No"),
)
FIT = "fit c.csv --target BUY --id ID --model m.oml"


@pytest.fixture
def run(capsys):
    TABLE.to_csv("c.csv", index=False)

    def run(line, status=0):
        returned = main(shlex.split(line))
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run


def read(path):
    return pd.read_csv(path, dtype={"ID": str}, float_precision="round_trip")


def test_fit_says_which_rows_the_model_saw(run):
    seen, judged = map(int, re.search(r"on (\d+) rows.* (\d+) held-out", run(FIT).out).groups())
    assert (seen + judged, judged) == (800, pytest.approx(200, abs=40))
    assert re.search(rf"NUM_ROWS +{seen}\n", repr(oml.load_model("m.oml")))
    assert "all 800 rows" in run(f"{FIT} --refit --set rfor_num_trees=3 --drop age").out
    assert re.search(r"RFOR_NUM_TREES +3\n.*NUM_ROWS +800\n", repr(oml.load_model("m.oml")), re.S)
    assert "AGE" not in oml.load_model("m.oml").attributes
    assert sorted(os.listdir()) == ["c.csv", "m.oml"]


def test_score_and_evaluate_agree_with_scikit_learn(run):
    run(FIT)
    run("score c.csv --model m.oml --out s.csv")
    run("score c.csv --model m.oml --out s.parquet --keep id")
    scored = read("s.csv")
    assert list(scored.ID) == list(TABLE.ID)
    assert pd.read_parquet("s.parquet").equals(scored.drop(columns=TABLE.columns[1:]))
    auc = roc_auc_score(scored.BUY == "Yes", scored.PROBABILITY_OF_Yes)
    by_score = run("evaluate s.csv --target BUY --score PROBABILITY_OF_Yes --json")
    by_model = run("evaluate c.csv --target BUY --model m.oml --json --report r.html")
    assert json.loads(by_score.out)["auc"] == json.loads(by_model.out)["auc"] == pytest.approx(auc)
    assert "used to train the model" in by_model.err
    assert "used to train the model" in Path("r.html").read_text(encoding="utf-8")


def test_a_file_from_a_european_spreadsheet_gives_the_same_figures(run):
    resaved = TABLE.assign(BUY=TABLE.BUY.where(TABLE.index % 3 > 0, TABLE.BUY.str.upper() + " "))
    body = resaved.rename(columns=lambda n: f" {n.title()}").to_csv(
        index=False, sep=";", decimal=","
    )
    Path("eu.csv").write_text(f"Kunden März;;;;;\n\n{body}", encoding="utf-16")
    clean = run(f"{FIT} --json").out
    judged = run("evaluate c.csv --target BUY --model m.oml --json").out
    assert run("evaluate eu.csv --target BUY --model m.oml --json").out == judged
    assert run(f"{FIT} --json".replace("c.csv", "eu.csv")).out == clean


def test_a_few_rows_are_read_as_the_training_file_was(run):
    plans = np.array(["1.0", "2.0", "None", "3+"])[(TABLE.AGE - 18) // 16]
    table = TABLE.drop(columns="AGE").assign(PLAN=plans)
    table.to_csv("c.csv", index=False, na_rep="NA")
    run(FIT)
    run("score c.csv --model m.oml --out all.csv")
    few = (table.PLAN != "3+") & table.SPEND.isna() & table.REGION.notna()
    table[few].to_csv("few.csv", index=False, na_rep="NA")
    assert "'SPEND' is empty" in run("score few.csv --model m.oml --out some.csv").err
    assert list(read("some.csv").PROBABILITY_OF_Yes) == list(
        read("all.csv").PROBABILITY_OF_Yes[few]
    )


def test_load_changes_nothing_if_one_file_does_not_fit(run):
    TABLE.to_csv("d.csv", index=False)
    run("load c.csv d.csv")
    TABLE.drop(columns="AGE").to_csv("d.csv", index=False)
    assert "its columns are" in run("load c.csv d.csv --append", status=1).err
    assert json.loads(run("evaluate c --target BUY --score AGE --json").out)["rows"] == 800


def test_campaign(run):
    run(FIT)
    line = "campaign c.csv --model m.oml --id ID --out l.csv --top 40 --control 0.25 --reasons 1"
    printed = run(line)
    first = read("l.csv")
    contacted = (first.GROUP == "contact").sum()
    assert printed.out == f"Wrote l.csv: {contacted} to contact, {40 - contacted} held back.\n"
    assert f"Left out {(TABLE.BUY == 'Yes').sum()} rows" in printed.err
    first[:5].to_csv("stop.csv", index=False)
    run(f"{line} --exclude stop.csv")
    assert list(read("l.csv").ID[:35]) == list(first.ID[5:])


def test_load_then_use_the_table(run):
    Path("more").mkdir()
    TABLE[:9].to_parquet("more/Few.parquet")
    printed = run("load c.csv more --schema SH --dsn x.duckdb").out
    assert [line.split(" from ")[0] for line in printed.splitlines()] == [
        *("SH.c: 800 rows", "SH.Few: 9 rows")
    ]
    from_table = run(f"{FIT} --json --dsn x.duckdb".replace("c.csv", "SH.c"))
    assert from_table.out == run(f"{FIT} --json").out
    assert "is taken" in run("load c.csv --schema SH --dsn x.duckdb", status=1).err


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("fit c.csv --model m.oml", 2, "--target"),
        (FIT.replace("c.csv", "none.csv"), 1, "none.csv"),
        (FIT.replace("c.csv", "none"), 1, "no table 'none'"),
        (FIT.replace("BUY", "BUYS"), 1, "Did you mean 'BUY'"),
        (FIT.replace("m.oml", "c.csv"), 1, "would replace"),
        (FIT.replace("m.oml", "absent/m.oml"), 1, "folder does not exist"),
        (f"{FIT} --set RFOR_NUM_TREE=5", 1, "RFOR_NUM_TREES"),
        (f"{FIT} --report r.pdf", 1, ".html"),
        ("score '*.csv' --model m.oml --out c.csv", 1, "would replace"),
        ("fit T --target BUY --model c.csv", 1, "is no model"),
        (f"{FIT} --algorithm ai", 1, "'svm'"),
        (f"{FIT} --budget 5", 1, "need --algorithm auto"),
        (f"{FIT} --algorithm auto --set A=1", 1, "Leave --set out"),
        (f"{FIT} --algorithm auto --budget 0", 1, "above 0"),
        (f"{FIT} --algorithm auto --metric r2", 1, "'roc_auc'"),
        (f"{FIT} --algorithm auto --positive maybe", 1, "--positive names the class 'maybe'"),
        (f"{FIT} --regression", 1, "Regression needs numbers"),
        (f"{FIT} --text AGE", 1, "not text"),
        (f"{FIT} --decimal x", 1, "--decimal"),
        ("evaluate c.csv --target BUY", 1, "--model"),
        ("evaluate c.csv --target BUY --model none.oml", 1, "none.oml: No such file"),
        ("score c.csv --model c.csv --out s.csv", 1, "not a whole Onsite ML model"),
        ("score c.csv --model m.oml --out s.xlsx", 1, ".csv or .parquet"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_an_error_is_one_line_and_leaves_no_file(run, line, status, cause):
    printed = run(line, status)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert os.listdir() == ["c.csv"]


def test_the_demo_as_a_newcomer_runs_it():
    printed = subprocess.check_output([sys.executable, "-m", "oml", "demo"], text=True)
    assert "synthetic" in printed
    assert "Confusion matrix" in printed
    contacts = pd.read_csv("oml-demo/contacts.csv")
    assert f"list of {len(contacts)} prospects" in printed
    assert contacts.EXPECTED_PROFIT.is_monotonic_decreasing
    assert sorted(os.listdir("oml-demo")) == ["contacts.csv", "report.html"]


def test_the_demo_on_the_sh_files(run, shared):
    printed = run(f"demo --data {shlex.quote(str(shared / 'data' / 'sh'))}").out
    assert "synthetic" not in printed
    assert 0.66 <= float(re.search(r"Accuracy: (\S+)", printed)[1]) <= 0.72


@pytest.mark.parametrize("algorithm", ["dt", "glm", "nb", "nn", "svm", "xgb"])
def test_fit_takes_every_algorithm(run, algorithm):
    if algorithm == "xgb":
        pytest.importorskip("xgboost")
    assert json.loads(run(f"{FIT} --algorithm {algorithm} --json").out)["auc"] > 0.75
    assert type(oml.load_model("m.oml")).__name__ == algorithm


@pytest.mark.parametrize("case_id", ["--id ID", "--drop ID"])
def test_the_held_out_rows_have_their_share_of_each_class(run, case_id):
    TABLE.assign(BUY=(TABLE.index % 20 == 0).astype(int)).to_csv("c.csv", index=False)
    metrics = json.loads(run(f"{FIT} --json".replace("--id ID", case_id)).out)
    assert (metrics["rows"], metrics["tp"] + metrics["fn"]) == (200, 10)


@pytest.mark.parametrize(
    ("values", "flag", "function", "warns"),
    [
        (TABLE.AGE, "", "regression", False),
        (TABLE.AGE // 20 / 2, "", "regression", False),
        (TABLE.AGE // 45 / 2, "", "classification", False),
        (TABLE.AGE // 20, "", "classification", True),
        (TABLE.AGE // 20, "--classification", "classification", False),
        (TABLE.AGE // 20, "--regression", "regression", False),
    ],
    ids=["many", "fractions", "two", "few", "told classes", "told amounts"],
)
def test_what_a_numeric_target_is_taken_for(run, values, flag, function, warns):
    TABLE.assign(AGE=values).to_csv("c.csv", index=False)
    printed = run(f"{FIT} {flag}".replace("BUY", "AGE"))
    assert f"(rf, {function})" in printed.out
    assert ("Say --regression" in printed.err) == warns


@pytest.mark.parametrize("algorithm", ["svm", "auto --budget 1"])
def test_free_text_is_read_as_words(run, algorithm):
    notes = np.where(TABLE.BUY == "Yes", "glad of order ", "sorry for order ") + TABLE.ID
    TABLE[["ID", "BUY"]].assign(NOTE=notes).to_csv("c.csv", index=False)
    assert json.loads(run(f"{FIT} --algorithm {algorithm} --text note --json").out)["auc"] > 0.99


@pytest.mark.parametrize(("target", "title"), [("BUY", "AUC"), ("AGE", "RMSE")])
def test_auto_compares_its_finalists_on_the_held_out_rows(run, target, title):
    line = f"{FIT} --algorithm auto --budget 2 --report r.html".replace("BUY", target)
    printed = run(line).out
    best, searched = re.search(r"(\w+) is the best of \d+ trials? on (\d+) rows", printed).groups()
    held_out = re.search(rf"Saved m.oml \({best}, .* (\d+) held-out rows", printed)[1]
    assert int(searched) + int(held_out) == 800
    assert re.search(rf"Comparison for {target}.*{title}.*{best}", printed, re.S)
    assert best.startswith(type(oml.load_model("m.oml")).__name__)
    assert "Comparison for" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("function", "target", "settings", "added"),
    [
        ("regression", "AGE", {}, []),
        ("anomaly_detection", None, {}, ["PROBABILITY_OF_0", "PROBABILITY_OF_1"]),
        ("regression", "AGE", {"ODMS_PARTITION_COLUMNS": "MEMBER"}, ["PARTITION_NAME"]),
        (
            *("classification", "BUY", {"ODMS_PARTITION_COLUMNS": "MEMBER"}),
            ["PARTITION_NAME", "PROBABILITY_OF_No", "PROBABILITY_OF_Yes"],
        ),
    ],
    ids=["quantity", "anomalies", "parts of a quantity", "parts of classes"],
)
def test_score_takes_every_kind_of_model(run, function, target, settings, added):
    oml.connect(dsn=":memory:")
    frame = oml.read("c.csv")
    model = oml.svm(function, **settings).fit(frame, target, case_id="ID")
    model.save("m.oml")
    expected = model.predict(frame).pull().PREDICTION
    run("score c.csv --model m.oml --out s.parquet --keep ID")
    scored = pd.read_parquet("s.parquet")
    assert list(scored) == ["ID", "PREDICTION", *added]
    assert list(scored.PREDICTION) == list(expected)


def test_a_model_that_predicts_nothing_is_refused(run):
    oml.connect(dsn=":memory:")
    oml.ai().fit(oml.read("c.csv"), "BUY", case_id="ID").save("m.oml")
    assert "predicts nothing" in run("score c.csv --model m.oml --out s.csv", status=1).err
