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
_SETTINGS = "listen_addresses = ''\nfsync = off\ntimezone = 'Asia/Tokyo'\n"
# Its input ends with this process, so not even `kill -9` leaves a server behind.
_STOP_AT_END_OF_INPUT = 'read _; "$1" -D "$2/data" -s -w -m immediate stop; rm -rf "$2"'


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
def scratch_server():
    binaries = _binaries()
    folder = Path(tempfile.mkdtemp(prefix="oml-pg-"))
    data, log = folder / "data", folder / "log"
    options = {"cwd": "/", "text": True}
    if os.geteuid() == 0:  # the server refuses to run as root
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def run(program, *arguments):
        command = [binaries / program, "-D", data, *arguments]
        done = subprocess.run(command, capture_output=True, **options)
        if done.returncode:
            logged = log.read_text() if log.exists() else ""
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{logged}")

    keeper = ["sh", "-c", _STOP_AT_END_OF_INPUT, "sh", binaries / "pg_ctl", folder]
    with subprocess.Popen(keeper, stdin=subprocess.PIPE, start_new_session=True, **options):
        run("initdb", "-U", ADMIN, "--no-sync", *_LOCALE)
        (data / "pg_hba.conf").write_text(_ACCESS)
        with (data / "postgresql.conf").open("a") as file:
            file.write(f"{_SETTINGS}unix_socket_directories = '{folder}'\n")
        run("pg_ctl", "-w", "-l", log, "start")
        yield Server(folder)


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
