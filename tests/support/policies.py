"""Short ways to compile a policy and look at it."""

import hashlib

import pytest

from extproc.policy import PolicyError, policy_from
from extproc.policy.reading import read_document
from extproc.settings import Settings
from extproc.vocabulary import Traffic


def compiled(document, **settings):
    """Compile a mapping, or a file's text or bytes."""
    data = document if isinstance(document, dict) else read_document(document, "policy.yaml")
    return policy_from(data, Settings(**settings), "policy.yaml")


def errors(document, **settings):
    """Return the message for each key path."""
    with pytest.raises(PolicyError) as raised:
        compiled(document, **settings)
    return {problem.path: problem.message for problem in raised.value.errors}


def controls(agent, traffic=Traffic.MODEL):
    return [(control.name, control.stage, control.action) for control in agent.controls[traffic]]


def key_hash(key):
    return f"sha256:{hashlib.sha256(key.encode()).hexdigest()}"
