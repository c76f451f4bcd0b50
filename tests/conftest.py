"""Keeps every test away from the user's own settings and state folder."""

import logging
import os

import pytest

from tests.support.postgres import postgres, store, store_url  # noqa: F401


@pytest.fixture(autouse=True, scope="session")
def private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GUARDRAILS_", "ACE_MULTI_AGENT_")) and not name.startswith("GUARDRAILS_TEST_"):
                patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _restore_logging():
    """A command run in this process leaves a handler on a captured stream, which closes with its test."""
    root = logging.getLogger()
    before = root.handlers.copy()
    yield
    for handler in root.handlers.copy():
        if type(handler) is logging.StreamHandler and handler not in before:
            root.removeHandler(handler)
