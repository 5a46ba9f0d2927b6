from dataclasses import dataclass

import duckdb
import pytest

from oml.engines.files import ReadOptions, load_file

TABLE = '"memory"."main"."loaded"'


@dataclass
class Loaded:
    names: list[str]
    types: list[str]
    rows: list[tuple]


@pytest.fixture(scope="session")
def database():
    with duckdb.connect() as connection:
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
        yield connection


@pytest.fixture
def load(database, tmp_path, monkeypatch):
    """Read a path, and check that nothing but the new table remains, also after an error."""
    scratch = tmp_path / ".scratch"
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))

    def load(path, **options):
        with database.cursor() as cursor:
            try:
                names = load_file(cursor, str(path), TABLE, ReadOptions(**options))
                described = cursor.execute(f"DESCRIBE {TABLE}").fetchall()
                assert [row[0] for row in described] == [f"c{i}" for i in range(len(names))]
                # Fetching a value with a zone would need pytz.
                values = (f"{c}::VARCHAR" if "ZONE" in t else c for c, t, *_ in described)
                rows = cursor.execute(f"SELECT {', '.join(values)} FROM {TABLE}").fetchall()
                cursor.execute(f"DROP TABLE {TABLE}")
                return Loaded(names, [row[1] for row in described], rows)
            except ValueError as error:
                if "\n" in str(error):
                    pytest.fail(f"The message has several lines: {error}")
                raise
            finally:
                assert cursor.execute("SHOW ALL TABLES").fetchall() == []
                assert list(scratch.iterdir()) == []

    return load


@pytest.fixture
def read(load, tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, name="data.csv", **options):
        content = content.encode() if isinstance(content, str) else content
        is_gzip = content.startswith(b"\x1f\x8b") and not name.endswith(".gz")
        path = tmp_path / (name + ".gz" * is_gzip)
        path.write_bytes(content)
        return load(path, **options)

    return read


@pytest.fixture
def column(read):
    """Read cells as the column `x` of a tab-separated file, and give its type and values."""

    def column(cells, **options):
        lines = [f"r{i}\t{cell}\n" for i, cell in enumerate(cells)]
        loaded = read("id\tx\n" + "".join(lines), **options)
        return loaded.types[1], [row[1] for row in loaded.rows]

    return column
