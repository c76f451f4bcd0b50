import logging
import os
import stat
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from extproc.store import Store, StoreError, StoreUnavailable, engines, migrations, tables
from extproc.store.claims import claim


def python(code, *args):
    return subprocess.Popen([sys.executable, "-c", code, *args], stdout=subprocess.PIPE, text=True)


def test_the_tables_are_what_the_migrations_make(store):
    with store.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        for table in tables.metadata.tables.values():
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_replicas_that_start_together_agree_on_the_key_and_later_ones_need_no_alembic(store_url):
    code = "import sys; from extproc.store import Store\n"
    code += "print(Store(sys.argv[1]).secret('key'), 'alembic' in sys.modules)"
    outputs = [process.communicate()[0].split() for process in [python(code, store_url) for _ in range(3)]]
    (key,) = {output[0] for output in outputs}
    assert python(code, store_url).communicate()[0].split() == [key, "False"]


def test_threads_that_start_together_migrate_once(store_url):
    def start(_):
        with closing(Store(store_url)) as store:
            return store.secret("key"), store.secret("other")

    with ThreadPoolExecutor(8) as pool:
        ((key, other),) = set(pool.map(start, range(8)))
    assert key != other and len(key) >= 43


def test_a_store_from_a_newer_release_is_refused(store, store_url):
    with store.write() as connection:
        connection.execute(text(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'"))
    with closing(Store(store_url)) as older, pytest.raises(StoreError, match=r"newer release.*9999"):
        older.secret("key")


def test_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(KeyError), store.write() as connection:
        assert claim(connection, "job", 0, 10)
        raise KeyError
    with store.write() as connection:
        assert [claim(connection, "job", now, 10) for now in (0, 9.9, 10, 11)] == [True, False, True, False]


def test_a_held_lock_times_out(store, store_url, monkeypatch):
    monkeypatch.setattr(engines, "WAIT_S", 0.2)
    with (
        closing(Store(store_url)) as other,
        store.write("a"),
        pytest.raises(StoreUnavailable),
        other.write("a"),
    ):
        pass


def test_a_slow_statement_times_out(postgres, monkeypatch):
    url = postgres.new_database()
    with closing(Store(url)) as store:
        store.migrate()
        store.close()
        monkeypatch.setattr(engines, "STATEMENT_TIMEOUT_S", 0.2)
        with pytest.raises(StoreUnavailable, match="timeout"), store.read() as connection:
            connection.execute(text("SELECT pg_sleep(30)"))


def test_the_default_store_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with closing(Store()) as store:
        store.secret("key")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"extproc": 0o700, "store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


def test_a_user_without_a_home_gets_a_private_temporary_store(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(Store()) as store:
        store.secret("key")
    folder = tmp_path / f"extproc-state-{os.getuid()}"
    assert (folder / "store.db").exists() and str(folder) in caplog.text
    folder.chmod(0o755)
    with pytest.raises(StoreError, match="is not private"):
        Store()


@pytest.mark.parametrize(("form", "name"), [("{}", "a b?%é#.db"), ("sqlite:///{}", "a.db"), (" {}\n", "a.db")])
def test_a_path_and_a_sqlite_url_name_the_same_file(tmp_path, form, name):
    with closing(Store(form.format(tmp_path / name))) as one, closing(Store(tmp_path / name)) as other:
        assert one.secret("key") == other.secret("key")


def test_each_spelling_of_a_postgres_url_works(postgres):
    rest = postgres.new_database().removeprefix("postgresql")
    keys = set()
    for scheme in ("postgres", "postgresql", "postgresql+psycopg2", "PostgreSQL"):
        with closing(Store(scheme + rest)) as store:
            keys.add(store.secret("key"))
    assert len(keys) == 1


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("postgres://extproc:{secret}@127.0.0.1:{port}/postgres", "authentication failed"),
        ("postgres://extproc@127.0.0.1:{port}/postgres?password={secret}", "authentication failed"),
        ("postgres://extproc:a@{secret}@127.0.0.1:{port}/postgres", "%40"),
        ("postgres://extproc:{secret}/postgres", "can't be read"),
        ("postgres:/extproc:{secret}@127.0.0.1:{port}/postgres", "neither a path nor a URL"),
        ("host=127.0.0.1 port={port} password={secret}", "neither a path nor a URL"),
        ("mysql://extproc:{secret}@127.0.0.1:{port}/db", "SQLite or PostgreSQL"),
        ("sqlite://", "in memory"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(postgres, caplog, form, cause):
    caplog.set_level(logging.DEBUG)
    secret = "canary" + "Word7"
    with pytest.raises(StoreError, match=cause) as raised:
        Store(form.format(secret=secret, port=postgres.port)).migrate()
    assert secret not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_a_folder_or_another_kind_of_file_is_refused_and_left_alone(tmp_path):
    with pytest.raises(StoreError, match="is a folder"):
        Store(tmp_path)
    policy = tmp_path / "policy.yaml"
    policy.write_text("mode: monitor_only\n" * 20)
    with pytest.raises(StoreError, match=r"policy\.yaml.*not a database"):
        Store(policy).migrate()
    assert policy.read_text() == "mode: monitor_only\n" * 20
