import pytest

import oml


@pytest.fixture(params=["session", "connect"])
def spark_either_way(request, spark_engine, spark_session, spark_url):
    """A connection through a session of this process, and one through Spark Connect."""
    oml.connect(
        **{"session": {"spark": spark_session}, "connect": {"dsn": spark_url}}[request.param]
    )


@pytest.fixture
def spark_and_duckdb(spark_engine, spark_session):
    """Runs a program on each, and gives the two results."""

    def run(program):
        oml.connect(dsn=":memory:")
        expected = program()
        oml.connect(spark=spark_session)
        return program(), expected

    return run


@pytest.fixture
def spark_set(spark_session):
    """Changes a setting of the session until the test ends."""
    found = {}

    def change(key, value):
        found.setdefault(key, spark_session.conf.get(key, None))
        spark_session.conf.set(key, value)

    yield change
    for key, value in found.items():
        spark_session.conf.unset(key) if value is None else spark_session.conf.set(key, value)
