"""A real PostgreSQL for tests and benchmarks, and fixtures that run a test on both databases."""

import atexit
import functools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pytest

from extproc.store import Store
from tests.support.ports import free_port


def find_programs():
    """Return the folder that holds `initdb` and `postgres`, or None."""
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    folders = [Path(on_path).resolve().parent] if on_path else []
    return next((folder for folder in folders + debian if (folder / "postgres").exists()), None)


class Postgres:
    """A server on a free port of its own. It keeps its port and its data across `stop` and `start`."""

    def __init__(self, *, durable=False):
        self.password = "pw" + uuid.uuid4().hex
        self._programs = find_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="extproc-postgres-"))
        self._options = ["unix_socket_directories=", "listen_addresses=127.0.0.1", "max_connections=200"]
        self._options += [] if durable else ["fsync=off"]
        self._process = None
        self._as = {"cwd": self._folder}
        password_file = self._folder / "password"
        password_file.write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self._folder, password_file):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = [
            "-U",
            "extproc",
            "-A",
            "password",
            f"--pwfile={password_file}",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run([self._programs / "initdb", "-D", "data", *options], check=True, capture_output=True, **self._as)
        self.port = free_port()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.remove()

    def url(self, database="postgres"):
        return f"postgresql://extproc:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Return the URL of an empty database."""
        name = "test_" + uuid.uuid4().hex
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        if self._process:
            return
        command = [self._programs / "postgres", "-D", "data", "-p", str(self.port)]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                command + [f"-c{option}" for option in self._options], stdout=log, stderr=log, **self._as
            )
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                psycopg.connect(self.url()).close()
                return
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError("PostgreSQL did not start:\n" + (self._folder / "log").read_text())

    def stop(self):
        """Cut every connection and shut down."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait(60)
            self._process = None

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)


@functools.cache
def _server():
    server = Postgres()
    atexit.register(server.remove)
    return server


def running_server():
    """One server for each test process. It is started again if an earlier test left it stopped."""
    if find_programs() is None:
        pytest.skip("PostgreSQL is not installed: no initdb on PATH or in /usr/lib/postgresql/*/bin")
    _server().start()
    return _server()


@pytest.fixture
def postgres():
    return running_server()


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    return str(tmp_path / "store.db") if request.param == "sqlite" else running_server().new_database()


@pytest.fixture
def store(store_url):
    opened = Store(store_url)
    opened.migrate()
    yield opened
    opened.close()
