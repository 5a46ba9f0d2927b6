import os

import pandas as pd
import pytest

import oml
from tests.samples import run_python

ONE_ROW = "pd.DataFrame({'A': [1]})"
CREDENTIALS = {"user": "scott", "password": "tiger", "host": "db", "port": 1521, "sid": "orcl"}


def test_the_first_call_connects_by_itself():
    run_python(f"assert oml.isconnected(); oml.create({ONE_ROW}, 'T')")
    run_python(f"oml.create({ONE_ROW}, 'U')", env=os.environ | {"OML_DSN": "other.duckdb"})
    assert sorted(os.listdir()) == ["oml.duckdb", "other.duckdb"]
    assert run_python("print(list(oml.sync(table='', regex_match=True)))") == "['T']\n"


def test_importing_loads_no_heavy_library():
    code = "import sys; import oml; print({'numba', 'duckdb', 'matplotlib'} & set(sys.modules))"
    assert run_python(code) == "set()\n"


@pytest.mark.parametrize(
    "arguments",
    [
        CREDENTIALS,
        {"user": "", "password": "", "dsn": "adb_high"},
        {"dsn": "scott/tiger@db/orcl.db"},
    ],
    ids=["credentials", "wallet", "connect string"],
)
def test_oracle_credentials_never_land_on_the_default(arguments):
    with pytest.raises(ValueError, match="postgresql://") as raised:
        oml.connect(**arguments)
    assert "tiger" not in str(raised.value)


def test_oracle_credentials_go_to_the_dsn_of_the_environment(monkeypatch):
    monkeypatch.setenv("OML_DSN", "mine.duckdb")
    oml.connect(**CREDENTIALS, automl=True)
    oml.create(pd.DataFrame({"A": [1]}), "T")
    oml.disconnect()
    assert os.listdir() == ["mine.duckdb"]


def test_a_closed_connection_says_so(engine):
    frame = oml.push([1])
    oml.disconnect()
    assert not oml.isconnected()
    with pytest.raises(oml.DatabaseError, match="closed"):
        frame.pull()
    with pytest.raises(RuntimeError, match="oml.connect"):
        oml.push([1])


def test_a_failed_connect_keeps_the_connection(duckdb_engine, tmp_path, monkeypatch):
    frame = oml.push([1])
    (tmp_path / "junk.duckdb").write_text("not a database" * 1000)
    with pytest.raises(oml.DatabaseError, match="junk.duckdb"):
        oml.connect(dsn="junk.duckdb")
    with pytest.raises(FileNotFoundError, match="folder"):
        oml.connect(dsn="absent/x.duckdb")
    monkeypatch.setenv("OML_MEMORY_LIMIT", "lots")
    with pytest.raises(ValueError, match="OML_MEMORY_LIMIT"):
        oml.connect()
    assert frame.pull() == [1]
