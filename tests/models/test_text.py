import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression

import oml
from oml.fitted.words import words_of

WORDS = [f"w{i}" for i in range(12)] + ["größe", "refund", "superb"]
MARKS = {"NOTE": "TEXT(POLICY_NAME:P)(TOKEN_TYPE:STEM)"}


def reviews(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    notes = [", the ".join(rng.choice(WORDS, rng.integers(0, 7))).title() for _ in range(n_rows)]
    table = pd.DataFrame({"ID": range(n_rows), "AGE": rng.normal(size=n_rows), "NOTE": notes})
    table["LEFT"] = table["NOTE"].str.contains("Refund").astype(int)
    table.loc[table["NOTE"] == "", "NOTE"] = None
    return table


@pytest.mark.in_subset
def test_a_regression_on_text_is_scikit_learns_on_its_tf_idf(engine):
    train, test = reviews(), reviews(50, seed=1)
    test.loc[0, "NOTE"] = "words that training never saw"
    model = oml.glm("regression", GLMS_RIDGE_REGRESSION="GLMS_RIDGE_REG_DISABLE")
    model.fit(oml.push(train), "LEFT", case_id="ID", ctx_settings=MARKS)
    words = TfidfVectorizer(vocabulary=WORDS).fit(train["NOTE"].fillna(""))

    def matrix(table):
        return np.column_stack([table["AGE"], words.transform(table["NOTE"].fillna("")).toarray()])

    expected = LinearRegression().fit(matrix(train), train["LEFT"]).predict(matrix(test))
    scored = model.predict(oml.push(test))
    np.testing.assert_allclose(scored["PREDICTION"].pull(), expected, atol=1e-9)
    assert len(scored[scored["PREDICTION"] > 0.5]) == (expected > 0.5).sum()


@pytest.mark.parametrize("algorithm", ["rf", "dt", "nb", "svm", "nn", "xgb"])
def test_every_class_finds_the_telling_word(duckdb_engine, algorithm, tmp_path):
    with pytest.warns(UserWarning, match="REFUND' gives the target away"):
        model = getattr(oml, algorithm)().fit(
            oml.push(reviews()), "LEFT", case_id="ID", ctx_settings=MARKS
        )
    model.save(tmp_path / "model.oml")
    model, test = oml.load_model(tmp_path / "model.oml"), oml.push(reviews(seed=1))
    assert model.score(test, "LEFT") > 0.95
    leavers = test[test["LEFT"] == 1]
    assert model.predict(leavers, topN_attrs=1)["NAME_1"].describe()["top"] == '"NOTE".REFUND'
    parts = model.contributions(test, 1).pull()
    assert list(parts) == ["CONTRIBUTION_OF_AGE", "CONTRIBUTION_OF_NOTE"]
    probabilities = model.predict_proba(test)["PROBABILITY_OF_1"].pull()
    np.testing.assert_allclose(parts.sum(axis=1) + model.base_rates[1], probabilities, atol=1e-4)
    with pytest.raises(NotImplementedError, match="free text"):
        model.to_sql("REVIEWS")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_commonest_words_are_kept_in_any_script(duckdb_engine):
    table = pd.DataFrame({"NOTE": ["Ｒed red 返金", "red, and 返品", "blue!", "the", None] * 2})
    frame = oml.push(table.assign(Y=[0, 1] * 5))

    def words(mark, **settings):
        model = oml.ai(**settings).fit(frame, "Y", ctx_settings={"NOTE": mark})
        return {name.removeprefix('"NOTE".') for name in model.importance["variable"].pull()}

    assert words("text") == {"RED", "BLUE", "返", "金", "品"}
    assert (
        words("TEXT(MAX_FEATURES:2)") == words("TEXT", ODMS_TEXT_MIN_DOCUMENTS=3) == {"RED", "返"}
    )
    assert words("TEXT", ODMS_TEXT_MIN_DOCUMENTS=99) == {"NOTE"}


@pytest.mark.parametrize(
    "texts", [["a_b\tc9,,D", "", None, "\x00x-y"], ["né—à «vu»", "€1"], [None], []]
)
def test_words_are_the_runs_of_letters_and_digits(texts):
    found, rows = words_of(pa.array(["not in the slice", *texts], pa.string())[1:])
    pairs = [pair for pair in zip(rows.tolist(), found.to_pylist(), strict=True) if pair[1]]
    runs = [re.findall(r"[^\W_]+", (text or "").upper()) for text in texts]
    assert pairs == [(row, word) for row, words in enumerate(runs) for word in words]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"NOTES": "TEXT"}, "'NOTE'"),
        ({"AGE": "TEXT"}, "not text"),
        ({"NOTE": "WORDS"}, "Mark 'NOTE' as"),
        ({"NOTE": "TEXT(TOKEN_TYPE:THEME)"}, "NORMAL or STEM"),
        ("NOTE", "must be a dict"),
    ],
    ids=str,
)
def test_a_bad_mark_is_refused(duckdb_engine, marks, message):
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        oml.nb().fit(oml.push(reviews()), "LEFT", ctx_settings=marks)
