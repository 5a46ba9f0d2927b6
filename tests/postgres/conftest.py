import time

import pytest

import oml


@pytest.fixture
def sql(postgres_server, postgres_role, postgres_engine):
    """Runs a statement as the connected role, on a plain connection."""
    return lambda statement: postgres_server.sql(statement, postgres_role)


@pytest.fixture
def on_both(postgres_server, postgres_role):
    """Calls a function on DuckDB and then on PostgreSQL, and gives the two results."""

    def run(work):
        results = []
        for dsn in (":memory:", postgres_server.dsn(postgres_role)):
            oml.connect(dsn=dsn)
            results.append(work())
        return results

    yield run
    oml.disconnect()


@pytest.fixture
def wait_until(postgres_server):
    """Waits for a query to give true. The server does some things just after they are asked."""

    def wait(query):
        for _ in range(1200):
            if postgres_server.sql(query) == [(True,)]:
                return
            time.sleep(0.05)
        pytest.fail(f"Never came true: {query}")

    return wait
