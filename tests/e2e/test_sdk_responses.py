"""The real `openai` client on Responses, Completions and Embeddings, through Envoy."""

import openai
import pydantic
import pytest

from tests.support.model_apis import (
    call_events,
    completion,
    completion_stream,
    message_events,
    message_item,
    response,
    response_stream,
)
from tests.support.play import every
from tests.support.readings import BLOCKING, EMAIL, MASKING
from tests.support.upstream import Gate, stream, whole

SAID, MASKED = f"write to {EMAIL} today", "write to [EMAIL] today"
ASK = {"model": "m", "input": "hello"}


class Contact(pydantic.BaseModel):
    email: str


@pytest.fixture
def client(guarded):
    return lambda policy: openai.OpenAI(base_url=f"{guarded(policy).url}/v1", api_key="unused")


def test_an_answer_is_masked_and_so_is_the_stored_one(client, upstream):
    upstream.default = whole(response(message_item(SAID)))
    responses = client(MASKING).responses
    assert responses.create(model="m", input=SAID).output_text == MASKED
    assert upstream.last.json()["input"] == MASKED
    assert responses.retrieve("resp_1").output_text == MASKED
    upstream.reply(whole({"object": "list", "data": [message_item(SAID)], "has_more": False}))
    assert responses.input_items.list("resp_1").data[0].content[0].text == MASKED


def test_the_stream_helper_gets_masked_text_and_arguments(client, upstream):
    call = call_events("send", *every(4, f'{{"email": "{EMAIL}"}}'))
    upstream.reply(stream(*response_stream(message_events(*every(4, SAID)), call)))
    with client(MASKING).responses.stream(**ASK, tools=[openai.pydantic_function_tool(Contact, name="send")]) as events:
        snapshots = [event.snapshot for event in events if event.type == "response.output_text.delta"]
        final = events.get_final_response()
    assert snapshots[-1] == final.output_text == MASKED
    assert final.output[1].parsed_arguments == Contact(email="[EMAIL]")


def test_structured_output_still_parses(client, upstream):
    upstream.reply(stream(*response_stream(message_events(*every(4, r'{"email": "kim\u0040example.org"}')))))
    with client(MASKING).responses.stream(**ASK, text_format=Contact) as events:
        assert events.get_final_response().output_parsed == Contact(email="[EMAIL]")


@pytest.mark.parametrize(
    "ask",
    [
        lambda client: client.responses.create(model="m", input=SAID),
        lambda client: client.responses.input_tokens.count(model="m", input=SAID),
        lambda client: client.completions.create(model="m", prompt=SAID),
        lambda client: client.embeddings.create(model="m", input=[SAID]),
    ],
    ids=["responses", "input_tokens", "completions", "embeddings"],
)
def test_a_request_is_refused(client, upstream, ask):
    with pytest.raises(openai.PermissionDeniedError, match="Not here") as refusal:
        ask(client(BLOCKING))
    assert (refusal.value.code, upstream.requests) == ("request_blocked", [])


def test_a_whole_answer_is_refused(client, upstream):
    upstream.reply(whole(response(message_item(SAID))))
    with pytest.raises(openai.PermissionDeniedError, match="Not here"):
        client(BLOCKING).responses.create(**ASK)


@pytest.mark.parametrize("helper", [False, True])
def test_a_stream_is_retracted(client, upstream, helper):
    upstream.reply(stream(*response_stream(message_events("All is well. ", *every(4, SAID)))[:-4], Gate()))
    responses, seen = client(BLOCKING).responses, []
    with (
        pytest.raises(openai.APIError, match="Not here") as retraction,
        responses.stream(**ASK) if helper else responses.create(**ASK, stream=True) as events,
    ):
        seen += (event.delta for event in events if event.type == "response.output_text.delta")
    assert "".join(seen).startswith("All is well. ") and "kim" not in "".join(seen)
    assert retraction.value.body["guardrail"] == {"stage": "output", "categories": ["EMAIL"], "checks": ["pii"]}
    assert upstream.last.wait_cancelled()


def test_completions_are_masked_and_retracted(client, upstream):
    chunks = completion_stream(*every(4, SAID))
    upstream.reply(whole(completion(SAID)), stream(*chunks), stream(*chunks))
    create = client(MASKING).completions.create
    assert create(model="m", prompt="p").choices[0].text == MASKED
    assert "".join(chunk.choices[0].text for chunk in create(model="m", prompt="p", stream=True)) == MASKED
    with pytest.raises(openai.APIError, match="Not here"):
        list(client(BLOCKING).completions.create(model="m", prompt="p", stream=True))


def test_embeddings_get_masked_input_and_their_vectors_pass(client, upstream):
    upstream.reply(whole({"object": "list", "data": [{"object": "embedding", "index": 0, "embedding": [0.25, -1.0]}]}))
    assert client(MASKING).embeddings.create(model="m", input=[SAID]).data[0].embedding == [0.25, -1.0]
    assert upstream.last.json()["input"] == [MASKED]
