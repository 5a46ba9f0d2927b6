import signal
import sys
from pathlib import Path

import matplotlib
import pytest

import oml

matplotlib.use("Agg")
# A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["tests.engines.postgres", "tests.engines.spark", "tests.engines.selection"]

SHARED = Path(__file__).resolve().parents[1] / "shared"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the settings of the machine, or leaves a file in the project."""
    monkeypatch.chdir(tmp_path)
    for name in ("OML_DSN", "OML_MEMORY_LIMIT", "OML_SCORE_IN", "OML_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_open_figures():
    """A notebook shows whatever figure is open, also one that an earlier test left."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def duckdb_engine():
    """A new connection, for tests of what is particular to DuckDB."""
    oml.connect(dsn=":memory:")
    yield "duckdb"
    oml.disconnect()


@pytest.fixture
def engine(request):
    """A connection, with nothing stored, to each engine in `--engines`. It gives the name."""
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture
def shared():
    """Oracle's sample data and page, which lie beside the project if anywhere."""
    if not SHARED.is_dir():
        pytest.skip("needs the folder ../shared, with Oracle's sample data")
    return SHARED
