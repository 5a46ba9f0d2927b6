from pathlib import Path

import matplotlib
import pytest

import oml

matplotlib.use("Agg")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the settings of the machine, or leaves a file in the project."""
    monkeypatch.chdir(tmp_path)
    for name in ("OML_DSN", "OML_MEMORY_LIMIT", "OML_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def duckdb_engine():
    """A new connection, for tests of what is particular to DuckDB."""
    oml.connect(dsn=":memory:")
    yield "duckdb"
    oml.disconnect()


@pytest.fixture(params=["duckdb"])
def engine(request):
    """A new connection, with nothing stored, to each engine in turn."""
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture
def shared():
    """Oracle's sample data and page, which lie beside the project if anywhere."""
    if not SHARED.is_dir():
        pytest.skip("needs the folder ../shared, with Oracle's sample data")
    return SHARED
