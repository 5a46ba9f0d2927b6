import numpy as np
import pandas as pd
import pytest

import oml
from oml.evaluation.labels import positive_class


@pytest.mark.parametrize(
    ("classes", "options", "expected"),
    [
        ([0, 1], {}, 1),
        ([-1, 1], {}, 1),
        ([1.0, 0.0], {}, 1.0),
        ([False, True], {}, True),
        (["0", "1"], {}, "1"),
        (["No", " YES "], {}, " YES "),
        (["いいえ", "はい"], {}, "はい"),
        (["No"], {}, "Yes"),
        ([0, 1], {"score": "PROBABILITY_OF_0"}, 0),
        ([False, True], {"score": "PROBABILITY_OF_False"}, False),
        ([1.0, 2.0], {"score": "PROBABILITY_OF_2"}, 2.0),
        (["a", "A"], {"score": "PROBABILITY_OF_A"}, "A"),
        (["no", "yes"], {"positive": np.True_}, "yes"),
        ([0, 1], {"positive": "0"}, 0),
        (["stay"], {"positive": "churn"}, "churn"),
        ([0, 1], {"counts": [1, 9]}, 1),
    ],
    ids=str,
)
def test_the_positive_class(classes, options, expected):
    label, note = positive_class(classes, **options)
    assert (label, type(label), note) == (expected, type(expected), None)


def test_the_rarer_class_is_a_guess_that_is_told():
    label, note = positive_class(["churn", "stay"], counts=[1, 9])
    assert label == "churn"
    assert "rarer class, 'churn'" in note


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        (["churn", "stay"], {}, "Pass it as positive="),
        (["C", "T"], {}, "Pass it as positive="),
        ([0, 1, 2], {}, "Pass it as positive="),
        (["churn", "stay"], {"positive": "left"}, "'left', which is not among 'churn', 'stay'"),
        (["a", "b"], {"score": "PROBABILITY_OF_c"}, "names the class 'c'"),
        ([0, 1], {"score": "PROBABILITY_OF_0", "positive": 1}, "is for the class 0"),
        (["a ", "A"], {"positive": "a"}, "could mean any of"),
    ],
    ids=str,
)
def test_an_unclear_positive_class_is_refused(classes, options, message):
    with pytest.raises(ValueError, match=message):
        positive_class(classes, **options)


SPELLINGS = [(0, 1), ("0", "1"), (False, True), (0.0, 1.0), ("no ", "YES"), ("N", "Y")]


@pytest.mark.parametrize("actual", SPELLINGS, ids=str)
@pytest.mark.parametrize("predicted", SPELLINGS, ids=str)
def test_predictions_may_spell_the_classes_otherwise(engine, actual, predicted):
    data = {"Y": [actual[at] for at in (1, 1, 1, 0)], "P": [predicted[at] for at in (1, 0, 0, 0)]}
    report = oml.evaluate(oml.push(pd.DataFrame(data)), "Y", prediction="P")
    assert report.confusion.to_numpy().tolist() == [[1, 0], [2, 1]]
    assert report.positive == actual[1]


def test_spellings_of_yes_in_one_column_are_one_class(engine):
    data = pd.DataFrame({"Y": ["Yes", "yes ", "YES", "no", " No"], "S": [0.9, 0.8, 0.1, 0.2, 0.7]})
    report = oml.evaluate(oml.push(data), "Y", "S")
    assert report.confusion.to_numpy().tolist() == [[1, 1], [1, 2]]


@pytest.mark.parametrize(
    "labels", [["gold", "Gold", "tin"], ["Y", "yes", "no"], ["01", "1", "2"], ["N", "T", "X"]]
)
def test_other_labels_stay_apart(engine, labels):
    report = oml.evaluate(oml.push(pd.DataFrame({"Y": labels})), "Y", prediction="Y")
    assert report.confusion.to_numpy().tolist() == np.eye(3).tolist()
    assert ("look alike" in report.warnings[0]) == (labels[0] in ("gold", "Y"))


def test_classes_with_nothing_in_common_are_refused(engine):
    frame = oml.push(pd.DataFrame({"Y": ["churn", "stay"], "P": [1, 0]}))
    with pytest.raises(ValueError, match="no label in common"):
        oml.evaluate(frame, "Y", prediction="P", positive="churn")
