import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.metrics import accuracy_score, confusion_matrix

from oml.notebook import z

EXAMPLE = Path(__file__).parents[1] / "examples" / "home_theater.py"


def test_the_example(engine, capsys):
    names = runpy.run_path(str(EXAMPLE))
    scored = names["scored"].pull()
    actual, predicted = scored.HOME_THEATER_PACKAGE, scored.PREDICTION
    accuracy = accuracy_score(actual, predicted)
    assert accuracy > 1 - actual.mean() + 0.05
    assert capsys.readouterr().out.endswith(f"Accuracy: {accuracy:.2f}\n")
    assert (names["confusion"].pull().iloc[:, 1:] == confusion_matrix(actual, predicted)).all(None)
    assert len(names["likely"]) == predicted.sum()


@pytest.mark.pandas2
@pytest.mark.filterwarnings("ignore:Calling (int|float) on a single element Series")
def test_oracles_page_runs_as_typed(engine, shared, capsys):
    names = {"z": z, "SH_DATA": shared / "data" / "sh"}
    for script in ("build.py", "evaluate.py"):
        exec((shared / "page" / script).read_text(), names)
    printed = capsys.readouterr().out
    accuracy = float(re.search(r"RF accuracy score = (\S+)", printed)[1])
    assert 0.66 <= accuracy <= 0.72
    in_table = float(re.search(r"%table CONFUSION MATRIX.*Accuracy: (\S+)%", printed, re.S)[1])
    assert round(in_table / 100, 2) == accuracy
    figure = plt.gcf()
    figure.canvas.draw()
    assert [axes.get_title() for axes in figure.axes] == [
        *("", "Lift Chart", "Distributions of Predictions", "ROC Curve")
    ]
    plt.close(figure)
