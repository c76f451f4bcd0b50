import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.vocabulary import Caller
from tests.support.policies import compiled, key_hash

AGENTS = {"open": {}, "locked": {"keys": [key_hash("k/1").upper()]}, "second": {"keys": [key_hash("k2")]}}
IDENTITY = {
    "agent": {"header": "X-Agent-Id"},
    "user": {"header": "x-user"},
    "conversation": {"header": "x-chat"},
}


@pytest.fixture(scope="module")
def policy():
    return compiled({"controls": [], "agents": AGENTS, "identity": IDENTITY})


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": "Bearer k/1"},
        {"authorization": "bearer   k/1 "},
        {"x-api-key": "k/1"},
        {"api-key": "k/1"},
        {"x-goog-api-key": "k/1"},
        {":path": "/v1beta/models/m:generateContent?alt=sse&key=k%2F1"},
        {":path": "/x?key=decoy&%6bey=k/1"},
        {"authorization": "Bearer decoy", "x-api-key": "k/1"},
        {"x-agent-id": "locked", "x-api-key": "k/1"},
        {"x-agent-id": "locked", "authorization": "Bearer k2", "x-api-key": "k/1"},
        {"x-agent-id": "made-up", "x-api-key": "k/1"},
        {"x-agent-id": "second", "x-api-key": "k/1"},
    ],
)
def test_a_key_finds_its_agent(policy, headers):
    assert policy.identify(headers, {}) == (Caller("locked", label="locked"), policy.agents["locked"])


def test_a_signed_aws_request_is_known_by_its_access_key_id(policy):
    signed = "AWS4-HMAC-SHA256 Credential=k2/20270104/us-east-1/bedrock/aws4_request, Signature=00"
    assert policy.identify({"authorization": signed}, {})[0].agent == "second"


def test_a_trusted_header_finds_its_agent_before_any_key(policy):
    headers = {"x-agent-id": "open", "x-user": "kim", "x-chat": "c1", "x-api-key": "k2"}
    assert policy.identify(headers, {}) == (Caller("open", "kim", "c1", "open"), policy.agents["open"])


@pytest.mark.parametrize(
    ("headers", "caller"),
    [
        ({}, Caller()),
        ({"authorization": "Bearer ", ":path": "/x?monkey=k2"}, Caller()),
        ({"x-api-key": "unknown"}, Caller(key_hash("unknown"))),
        ({"x-agent-id": "new", "x-api-key": "unknown"}, Caller("new")),
        ({"x-agent-id": "locked", "x-api-key": "wrong"}, Caller(key_hash("wrong"))),
        ({"x-agent-id": "locked", "x-user": "kim"}, Caller(None, "kim")),
        ({"x-user": "kim", "x-api-key": "own"}, Caller(key_hash("own"), "kim", is_person=True)),
        ({"x-user": "kim", "x-agent-id": "new"}, Caller("new", "kim")),
    ],
)
def test_everyone_else_gets_the_top_level(policy, headers, caller):
    assert policy.identify(headers, {}) == (caller, policy.default)


def test_a_header_that_the_policy_does_not_name_has_no_effect():
    policy = compiled({"controls": [], "agents": AGENTS})
    headers = {"x-agent-id": "open", "x-user-id": "kim", "x-guardrails-agent": "open"}
    assert policy.identify(headers, {}) == (Caller(), policy.default)


def test_a_header_cannot_pass_for_a_keys_hash(policy):
    assert policy.identify({"x-agent-id": key_hash("own")}, {})[0].agent != key_hash("own")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(["", "x" * 127, "x" * 5000, "\x00", "\ud83d"]), st.text("ab\n", min_size=1, max_size=3))
def test_client_values_are_short_printable_and_distinct(policy, start, end):
    def user(value):
        return policy.identify({"x-user": value}, {})[0].user

    known_as = user(start + end)
    assert len(known_as) <= 128
    assert known_as.isprintable()
    assert known_as != user(start + end + "a")
    assert known_as == start + end or user(known_as) != known_as


JWT = "envoy.filters.http.jwt_authn"


@pytest.mark.parametrize(
    ("source", "metadata", "user", "namespaces"),
    [
        (f"{JWT}:payload.sub", {JWT: {"payload": {"sub": "kim"}}}, "kim", (JWT,)),
        (f"{JWT}.payload.sub", {JWT: {"payload": {"sub": "kim"}}}, "kim", (JWT,)),
        ("auth.id", {"auth": {"id": 42.0}}, "42", ("auth",)),
        ("com.acme.id", {"com.acme": {"id": "kim"}}, "kim", ("com.acme", "com")),
        ("com.acme.id", {"com": {"acme": {"id": "kim"}}}, "kim", ("com.acme", "com")),
        ("auth:user.id", {"auth": {"user": "kim"}}, None, ("auth",)),
        ("auth:user", {"auth": {"user": {"id": "kim"}}}, None, ("auth",)),
        ("auth:user", {}, None, ("auth",)),
    ],
)
def test_identity_from_metadata(source, metadata, user, namespaces):
    policy = compiled({"controls": [], "identity": {"user": {"metadata": source}}})
    assert policy.identify({source: "forged"}, metadata)[0].user == user
    assert (policy.uses_metadata, policy.metadata_namespaces) == (True, namespaces)
