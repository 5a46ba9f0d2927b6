"""A scratch PostgreSQL server, and a connection to it as an ordinary role."""

import os
import pwd
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

import oml

KNOWN_GAPS = {}

ADMIN = "admin"
# Members of this role must give a password; all others are trusted.
WITH_PASSWORD = "with_password"
_ACCESS = f"local all +{WITH_PASSWORD} scram-sha-256\nlocal all all trust\n"
# Not the order of the bytes, so that a sort which relies on the database's own is caught.
_LOCALE = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]


class Server:
    """It listens only on a socket in `folder`."""

    def __init__(self, folder):
        self.folder = folder

    def dsn(self, role, password=None, database="postgres"):
        login = quote(role, safe="") + (f":{password}" if password else "")
        return f"postgresql://{login}@/{database}?host={quote(str(self.folder), safe='')}"

    def sql(self, statement, role=ADMIN):
        """Run it on a plain connection of its own, and give any rows."""
        import psycopg

        with psycopg.connect(self.dsn(role), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_role(self, own_schema=True):
        role = f"user_{uuid.uuid4().hex[:8]}"
        self.sql(f"CREATE ROLE {role} LOGIN" + f"; CREATE SCHEMA AUTHORIZATION {role}" * own_schema)
        return role


def _binaries():
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parents[1].name), default=None)
    found = newest or shutil.which("initdb")
    if found is None:
        raise RuntimeError("There is no initdb. Install PostgreSQL: apt-get install postgresql")
    return Path(found).parent


@contextmanager
def scratch_server(*settings):
    """`settings` are as `name=value`."""
    binaries = _binaries()
    with tempfile.TemporaryDirectory(prefix="oml-pg-") as name:
        folder, identity = Path(name), {}
        data, log = folder / "data", folder / "log"
        if os.geteuid() == 0:  # the server refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

        def run(program, *arguments):
            command = [binaries / program, "-D", data, *arguments]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **identity)
            if done.returncode:
                logged = log.read_text() if log.exists() else ""
                raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{logged}")

        run("initdb", "-U", ADMIN, "--no-sync", *_LOCALE)
        (data / "pg_hba.conf").write_text(_ACCESS)
        private = ["listen_addresses=''", f"unix_socket_directories='{folder}'", "fsync=off"]
        with (data / "postgresql.conf").open("a") as file:
            file.write("\n".join([*private, "timezone='Asia/Tokyo'", *settings, ""]))
        try:
            run("pg_ctl", "-w", "-l", log, "start")
            yield Server(folder)
        finally:
            if (data / "postmaster.pid").exists():
                run("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def postgres_server():
    with scratch_server() as server:
        yield server


@pytest.fixture
def postgres_role(postgres_server):
    """A new role whose only right, beyond those of all roles, is a schema of its own."""
    return postgres_server.new_role()


@pytest.fixture
def postgres_engine(postgres_server, postgres_role):
    oml.connect(dsn=postgres_server.dsn(postgres_role))
    yield "postgres"
    oml.disconnect()
