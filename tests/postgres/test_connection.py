import signal
import traceback
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import oml
from tests.engines.postgres import WITH_PASSWORD
from tests.samples import python_process

SLEEPER = "CREATE VIEW slow AS SELECT pg_sleep(3600)::text AS nap"


def sleeping(role):
    return (
        f"EXISTS (SELECT FROM pg_stat_activity WHERE usename = '{role}' AND wait_event = 'PgSleep')"
    )


def test_a_failed_statement_spoils_nothing(sql):
    sql("CREATE VIEW fails AS SELECT 1 / (50000 - n) AS x FROM generate_series(1, 60000) AS n")
    kept, fails = oml.push([1, 2]), oml.sync(view="fails")
    midway = fails._rows.source.rows.select(fails._columns, ordered=False)
    for use in (fails.pull, fails.materialize, lambda: list(fails._engine.stream(midway, 1000))):
        with pytest.raises(oml.DatabaseError, match="division by zero"):
            use()
        assert kept.pull() == [1, 2]


def test_a_lost_connection_says_so(postgres_server, postgres_role, postgres_engine):
    frame = oml.push([1])
    postgres_server.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
        f"WHERE usename = '{postgres_role}'"
    )
    for _ in range(2):
        with pytest.raises(oml.DatabaseError, match="was lost.*oml.connect"):
            frame.pull()
    oml.connect(dsn=postgres_server.dsn(postgres_role))
    assert oml.push([2]).pull() == [2]


def test_a_killed_client_leaves_no_table(sql, postgres_server, postgres_role, wait_until):
    sql(SLEEPER)
    owned = f"SELECT count(*) FROM pg_tables WHERE tableowner = '{postgres_role}'"
    code = f"""
        oml.connect({postgres_server.dsn(postgres_role)!r})
        frame = oml.push([1, 2])
        oml.sync(view='slow').materialize('HALF_WRITTEN')
    """
    with python_process(code) as client:
        try:
            wait_until(f"SELECT {sleeping(postgres_role)}")
            assert sql(owned) == [(1,)]
        finally:
            client.kill()
    wait_until(f"SELECT ({owned}) = 0 AND NOT {sleeping(postgres_role)}")


@pytest.mark.parametrize("use", ["pull", "materialize"])
def test_ctrl_c_cancels_the_query(sql, postgres_server, postgres_role, wait_until, use):
    sql(SLEEPER)
    code = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        oml.connect({postgres_server.dsn(postgres_role)!r})
        frame = oml.push([1, 2])
        try:
            oml.sync(view='slow').{use}()
        except KeyboardInterrupt:
            print(frame.pull())
    """
    with python_process(code) as client:
        try:
            wait_until(f"SELECT {sleeping(postgres_role)}")
            client.send_signal(signal.SIGINT)
            assert client.communicate(timeout=120) == ("[1, 2]\n", "")
        finally:
            client.kill()


def test_a_table_goes_with_its_last_proxy(sql):
    count = "SELECT count(*) FROM pg_tables WHERE tableowner = current_user"
    kept, dropped = oml.push([1]), oml.push([2]).materialize()
    assert (kept + 1).pull() == dropped.pull()
    assert sql(count) == [(2,)]
    del dropped
    kept.pull()
    assert sql(count) == [(1,)]


def test_other_work_goes_on_while_a_stream_is_open(postgres_engine):
    frame = oml.push(pd.DataFrame({"N": range(50_000)}))
    first, second, unfinished = (frame._engine.stream(frame._query, 7000) for _ in range(3))
    batches = [next(first), next(second)]
    assert len(frame) == 50_000
    with ThreadPoolExecutor(1) as pool:
        assert len(pool.submit(next, unfinished).result()) == 7000
    unfinished.close()
    for head, rest in zip(batches, (first, second), strict=True):
        assert [n for batch in (head, *rest) for n in batch[0].to_pylist()] == list(range(50_000))
    assert frame["N"].max() == 49_999


@pytest.mark.parametrize("batch_rows", [1, 2, 3, 4, 5])
def test_a_batch_may_end_at_the_last_row(postgres_engine, batch_rows):
    frame = oml.push([1, 2, 3, 4])
    batches = list(frame._engine.stream(frame._query, batch_rows))
    assert [n for batch in batches for n in batch[0].to_pylist()] == [1, 2, 3, 4]
    assert all(0 < len(batch) <= batch_rows for batch in batches)


def test_a_password_works_and_is_never_shown(postgres_server, postgres_role):
    server, role = postgres_server, postgres_role
    server.sql(
        f"ALTER ROLE {role} PASSWORD 'right@1'; CREATE ROLE {WITH_PASSWORD} ROLE {role}",
    )
    oml.connect(dsn=server.dsn(role, "right%401"))
    assert oml.push([1]).pull() == [1]
    oml.disconnect()
    secret = "hunter2"
    for dsn, message in [
        (server.dsn(role, secret), "authentication failed"),
        (server.dsn(role, f"{secret}%zz"), "not a valid URL"),
        (server.dsn(role) + f"&password={secret}&colour=red", "not a valid URL"),
        (server.dsn(role, secret) + f"&port={secret}", "port"),
    ]:
        with pytest.raises(oml.DatabaseError, match=message) as raised:
            oml.connect(dsn=dsn)
        assert secret not in "".join(traceback.format_exception(raised.value))
        assert raised.value.__context__ is None


@pytest.mark.parametrize(
    ("password", "message", "shown"),
    [
        ("top@secret", "cannot resolve 'secret@db'", "cannot resolve '***@db'"),
        ("top/secret", 'invalid port "top"', 'invalid port "***"'),
    ],
)
def test_the_parts_of_an_unencoded_password_are_hidden(postgres_server, password, message, shown):
    from oml.engines.postgres.connecting import _without_password

    assert _without_password(message, f"postgresql://ana:{password}@db/sales") == shown
