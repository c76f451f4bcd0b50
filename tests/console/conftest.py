import pytest

from extproc.store import Store
from tests.console.admin import AdminPort


@pytest.fixture
def make_port(tmp_path):
    """`make_port(policy, **settings)`. Ports made in one test share a store, as replicas do."""
    store = Store(tmp_path / "store.db")
    yield lambda policy=None, **settings: AdminPort(store, tmp_path, policy, **settings)
    store.close()


@pytest.fixture
def port(make_port):
    return make_port()
