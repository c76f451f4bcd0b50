"""One provider and one `extproc proxy` for all the tests that need nothing special of their own."""

import pytest

from tests.support.stack import Stack
from tests.support.upstream import Upstream


@pytest.fixture(scope="session")
def shared_upstream():
    with Upstream() as upstream:
        yield upstream


@pytest.fixture(scope="session")
def shared_stack(shared_upstream):
    with Stack(shared_upstream, env={"GUARDRAILS_LOG_LEVEL": "debug"}) as stack:
        yield stack


@pytest.fixture
def upstream(shared_upstream):
    """The scripted provider, with no replies queued and no requests recorded."""
    shared_upstream.reset()
    return shared_upstream


@pytest.fixture
def guarded(shared_stack, upstream):
    """`guarded(policy)` is the shared proxy before `upstream`, with that policy. Counters carry over."""
    start = len(shared_stack.logs)

    def with_policy(policy=None):
        shared_stack.set_policy({} if policy is None else policy)
        return shared_stack

    yield with_policy
    print(shared_stack.logs[start:])
