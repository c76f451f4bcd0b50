"""Every model API's path is guarded, however it is written."""

import json

import pytest

from tests.support.model_apis import content, gemini_request
from tests.support.play import SSN, chat, play, runtime_for, user
from tests.support.readings import MASKING

SAID = f"mine is {SSN}"
GEMINI = gemini_request(SAID)
EMBED = {"content": content("user", SAID)}
VERTEX = "/v1beta1/projects/p/locations/global/publishers"
ROUTES = [
    ("openai_chat", "/v1/chat/completions", chat(SAID)),
    ("openai_responses", "/v1/responses", {"input": SAID}),
    ("openai_responses", "/v1/responses/compact", {"input": [user(SAID)]}),
    ("openai_responses", "/v1/responses/input_tokens", {"input": SAID}),
    ("openai_responses", "/v1/conversations", {"items": [user(SAID)]}),
    ("openai_responses", "/v1/conversations/conv_1", {"metadata": {"note": SAID}}),
    ("openai_responses", "/v1/conversations/conv_1/items", {"items": [user(SAID)]}),
    ("openai_completions", "/v1/completions", {"prompt": ["one", SAID]}),
    ("openai_completions", "/v1/fim/completions", {"prompt": "one", "suffix": SAID}),
    ("openai_completions", "/v1/agents/completions", chat(SAID)),
    ("openai_embeddings", "/v1/embeddings", {"input": [SAID]}),
    ("anthropic", "/v1/messages", chat(SAID)),
    ("anthropic", "/v1/messages/count_tokens", chat(SAID)),
    ("anthropic", "/v1/messages/batches", {"requests": [{"custom_id": "a", "params": chat(SAID)}]}),
    ("anthropic", f"{VERTEX}/anthropic/models/claude:streamRawPredict", chat(SAID)),
    ("gemini", "/v1beta/models/g:generateContent", GEMINI),
    ("gemini", f"{VERTEX}/google/models/g:streamGenerateContent", GEMINI),
    ("gemini", "/v1internal:generateContent", {"model": "g", "request": GEMINI}),
    ("gemini", "/v1/models/g:countTokens", {"generateContentRequest": GEMINI}),
    ("gemini", "/v1/models/g:embedContent", EMBED),
    ("gemini", "/v1/models/g:batchEmbedContents", {"requests": [EMBED]}),
    ("gemini", f"{VERTEX}/google/models/text-embedding-005:predict", {"instances": [{"content": SAID}]}),
    ("gemini", "/v1/models/g:batchGenerateContent", {"batch": {"inputConfig": {"requests": [{"request": GEMINI}]}}}),
    ("gemini", "/v1beta/cachedContents", GEMINI),
]
BUILT_IN = runtime_for()


@pytest.mark.parametrize("form", ["{}", "/gateway{}", "{}?api-version=1", "{}/"])
@pytest.mark.parametrize(("dialect", "path", "body"), ROUTES, ids=[route[1] for route in ROUTES])
def test_the_built_in_set_hides_an_ssn(dialect, path, body, form):
    result = play(BUILT_IN, body, {}, path=form.format(path))
    assert result.report.dialect == dialect
    assert SSN.encode() not in result.upstream.body
    assert b"mine is [US_SSN" in result.upstream.body


@pytest.mark.parametrize(("dialect", "path", "body"), ROUTES, ids=[route[1] for route in ROUTES])
def test_text_in_a_new_field_is_scanned_at_every_depth(dialect, path, body):
    def planted(node):
        if isinstance(node, dict):
            return {key: planted(value) for key, value in node.items()} | {"brand_new": {"name": [SSN]}}
        return [planted(item) for item in node] if isinstance(node, list) else node

    result = play(MASKING, planted(body), {}, path=path)
    assert result.upstream.body.count(b"[US_SSN]") == json.dumps(planted(body)).count(SSN)


@pytest.mark.parametrize("path", ["/v1/embeddings", "/v1/conversations/conv_1/items", "/v1beta/cachedContents"])
def test_where_no_answer_follows_there_is_no_stand_in(path):
    body = next(body for _, known, body in ROUTES if known == path)
    assert b"mine is [US_SSN]" in play(BUILT_IN, body, {}, path=path).upstream.body


@pytest.mark.parametrize(
    "path",
    [
        "/v1/responses",
        "/v1/realtime?model=m",
        "/v1/live/sessions/s/attach",
        "//ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent?key=k",
        "/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent",
        "/v1beta/interactions/live",
    ],
)
def test_a_model_websocket_is_refused(path):
    assert play(BUILT_IN, None, path=path, headers={":method": "GET", "upgrade": "websocket"}).refusal.status == 426


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/completions", {"prompt": [1, 2]}),
        ("/v1/completions", {"prompt": ["one", [1, 2]]}),
        ("/v1/completions", {"prompt_embeds": "AAAA"}),
        ("/v1/embeddings", {"input": [[1, 2]]}),
    ],
)
def test_token_ids_are_never_called_clean(path, body):
    result = play(BUILT_IN, body, {}, path=path)
    assert (result.report.outcome.value, json.loads(result.upstream.body)) == ("not_evaluated", body)
    assert play({"fail_open": False}, body, {}, path=path).refusal.status == 403


@pytest.mark.parametrize("path", ["/messages", "/messages/?beta=true", "/claude/messages/count_tokens"])
def test_anthropic_is_known_by_its_header_where_the_path_has_no_version(path):
    versioned = {"anthropic-version": "2023-06-01"}
    assert play(BUILT_IN, chat(SAID), {}, path=path, headers=versioned).report.dialect == "anthropic"
    assert play(BUILT_IN, chat(SAID), {}, path=path).report.dialect == "generic"
    assert play(BUILT_IN, chat(SAID), {}, path="/files?to=/messages", headers=versioned).report.dialect == "generic"
