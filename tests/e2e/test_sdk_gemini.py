"""The real `google-genai` client through Envoy."""

import pytest
from google import genai
from google.genai import errors, types

from tests.support.client import Call
from tests.support.model_apis import GEMINI_ARRAY, as_array, as_sse, gemini_answer, gemini_chunks, gemini_request
from tests.support.model_apis import gemini_text as text_of
from tests.support.play import every
from tests.support.readings import BLOCKING, EMAIL, MASKING
from tests.support.upstream import Gate, stream, whole

SAID, MASKED = f"write to {EMAIL} today", "write to [EMAIL] today"
ASK = {"model": "gemini-pro", "contents": "hello"}


@pytest.fixture
def client(guarded):
    with genai.Client(api_key="unused", http_options=types.HttpOptions(base_url=guarded().url)) as connected:
        yield lambda policy: guarded(policy) and connected


def test_an_answer_is_masked(client, upstream):
    call = {"functionCall": {"name": "send", "args": {"to": EMAIL}}, "thoughtSignature": "c2lnbmVk"}
    upstream.reply(whole(gemini_answer(SAID, call)))
    text, call = client(MASKING).models.generate_content(model="gemini-pro", contents=SAID).parts
    assert (text.text, call.function_call.args, call.thought_signature) == (MASKED, {"to": "[EMAIL]"}, b"signed")
    assert upstream.last.json()["contents"][0]["parts"] == [{"text": MASKED}]


def test_a_chat_streams_masked_text_and_keeps_it_as_its_history(client, upstream):
    upstream.reply(stream(*as_sse(gemini_chunks(*every(5, SAID)))))
    chat = client(MASKING).chats.create(model="gemini-pro")
    assert "".join(chunk.text or "" for chunk in chat.send_message_stream("hello")) == MASKED
    assert "".join(part.text for content in chat.get_history(curated=True)[1:] for part in content.parts) == MASKED


@pytest.mark.parametrize("method", ["generate_content", "count_tokens", "embed_content"])
def test_a_request_is_refused(client, upstream, method):
    with pytest.raises(errors.ClientError) as refusal:
        getattr(client(BLOCKING).models, method)(model="gemini-pro", contents=SAID)
    assert (refusal.value.code, refusal.value.status, refusal.value.message) == (403, "PERMISSION_DENIED", "Not here.")
    assert not upstream.requests


def test_a_cache_is_masked(client, upstream):
    upstream.reply(whole({"name": "cachedContents/1"}))
    config = types.CreateCachedContentConfig(contents=[SAID], system_instruction=SAID)
    assert client(MASKING).caches.create(model="gemini-pro", config=config).name == "cachedContents/1"
    assert upstream.last.body.count(MASKED.encode()) == 2


def test_a_stream_is_retracted(client, upstream):
    upstream.reply(stream(*as_sse(gemini_chunks("All is well. ", *every(5, SAID), "."))[:-1], Gate()))
    seen = []
    with pytest.raises(errors.ClientError) as retraction:
        seen += client(BLOCKING).models.generate_content_stream(**ASK)
    assert retraction.value.message == "Not here."
    assert seen[-1].candidates[0].finish_reason == types.FinishReason.SAFETY
    assert seen[0].text == "All is well. " and "kim" not in "".join(chunk.text or "" for chunk in seen)
    assert upstream.last.wait_cancelled()


def test_a_json_array_flows_and_is_closed_by_its_retraction(guarded, upstream):
    first, *rest = as_array(gemini_chunks("All is well. ", "kim.l", "ee@example.org today", "."))
    upstream.reply(stream(first, gate := Gate(), *rest, headers={"content-type": "application/json"}))
    call = Call(guarded(BLOCKING).url + GEMINI_ARRAY, gemini_request("hello")).read_until(b"All is well.")
    gate.open()
    received = call.finish().json()
    assert (text_of(received), received[-1]["error"]["message"]) == ("All is well. ", "Not here.")


def test_a_delta_that_is_sent_as_two_opens_the_array_once(guarded, upstream):
    first, *rest = as_array(gemini_chunks("write to kim.l", "ee@example.org today"))
    upstream.reply(stream(first, gate := Gate(), *rest, headers={"content-type": "application/json"}))
    call = Call(guarded(MASKING).url + GEMINI_ARRAY, gemini_request("hello")).read_until(b"write to ")
    gate.open()
    assert text_of(call.finish().json()) == MASKED
