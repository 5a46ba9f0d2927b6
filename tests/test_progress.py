import os
import time

from oml import progress
from tests.samples import python_process


def test_quick_work_is_silent_and_long_work_is_shown(capsys, monkeypatch):
    with progress.Progress("Quick"):
        pass
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0.05)
    shown = ""
    with progress.Progress("Reading") as bar:
        bar.stage("Growing trees", 4)
        bar.advance()
        for _ in range(600):
            shown += capsys.readouterr().err
            if "Growing trees  25%" in shown:
                break
            time.sleep(0.05)
    assert "Growing trees  25%" in shown


def test_only_a_first_compilation_is_announced(tmp_path):
    code = "oml.evaluate(oml.push([(0, 0.1), (1, 0.9)]), 'COL1', score='COL2')"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (python_process(code, env=environment).communicate()[1] for _ in range(2))
    assert (first.count("Compiling"), second) == (1, "")
