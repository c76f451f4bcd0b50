"""boto3, and botocore's parser for Kiro, through Envoy."""

import json
import random

import boto3
import pytest
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import ClientError, EventStreamError

from tests.support.aws import (
    CLAUDE,
    EVENT_STREAM,
    PROFILE,
    b64,
    chunk,
    converse_answer,
    converse_text,
    cut,
    kiro_request,
    kiro_text,
    read_frames,
    turn,
)
from tests.support.client import post
from tests.support.play import SSN, control, policy
from tests.support.upstream import Gate, stream, whole

MASKS = policy(control("pii", ["input", "output"], "redact"))
BLOCKS = policy(control("pii", ["input", "output"], "block"), block_message="Not that.")
PIECES = ("Fine. ", "Write to kim.l", "ee@example.org today")
MASKED = "Fine. Write to [EMAIL] today"
KIRO = {
    "x-amz-target": "AmazonCodeWhispererStreamingService.GenerateAssistantResponse",
    "content-type": "application/x-amz-json-1.0",
}


@pytest.fixture(scope="module")
def session():
    return boto3.Session(aws_access_key_id="test", aws_secret_access_key="test", region_name="us-east-1")


@pytest.fixture
def bedrock(session, guarded):
    def client(rules, signature=UNSIGNED):
        config = Config(signature_version=signature, proxies={}, retries={"mode": "standard"})
        return session.client("bedrock-runtime", endpoint_url=guarded(rules).url, config=config)

    return client


def in_random_chunks(frames, *then):
    body = b"".join(frames)
    return stream(*cut(body, random.Random(3).sample(range(len(body)), 25)), *then, headers=EVENT_STREAM)


def said(text):
    return {"modelId": PROFILE, "messages": [turn("user", text)]}


def texts(response):
    return (event["contentBlockDelta"]["delta"]["text"] for event in response["stream"] if "contentBlockDelta" in event)


def claude_chunks():
    deltas = [{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}} for p in PIECES]
    return map(chunk, [*deltas, {"type": "content_block_stop", "index": 0}, {"type": "message_stop"}])


def invoke_stream(client):
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": [{"role": "user", "content": "hi"}]}
    for event in client.invoke_model_with_response_stream(modelId=CLAUDE, body=json.dumps(body))["body"]:
        yield json.loads(event["chunk"]["bytes"]).get("delta", {}).get("text", "")


def test_converse_is_masked_both_ways(bedrock, upstream):
    upstream.reply(whole(converse_answer({"text": "".join(PIECES)})), in_random_chunks(converse_text(*PIECES)))
    client = bedrock(MASKS)
    assert client.converse(**said(SSN))["output"]["message"]["content"] == [{"text": MASKED}]
    assert upstream.last.json()["messages"] == [turn("user", "[US_SSN]")]
    assert "".join(texts(client.converse_stream(**said("hi")))) == MASKED


def test_invoke_and_count_tokens_are_masked(bedrock, upstream):
    upstream.reply(whole({"generation": "".join(PIECES)}), in_random_chunks(claude_chunks()), whole({"inputTokens": 4}))
    client, prompt = bedrock(MASKS), json.dumps({"prompt": SSN})
    assert json.load(client.invoke_model(modelId=PROFILE, body=prompt)["body"]) == {"generation": MASKED}
    assert upstream.last.json() == {"prompt": "[US_SSN]"}
    assert "".join(invoke_stream(client)) == MASKED
    assert client.count_tokens(modelId=CLAUDE, input={"invokeModel": {"body": prompt}})["inputTokens"] == 4
    assert upstream.last.json()["input"]["invokeModel"]["body"] == b64(b'{"prompt":"[US_SSN]"}')


def test_a_refusal_is_the_sdks_own_exception(bedrock, upstream):
    client = bedrock(BLOCKS)
    with pytest.raises(client.exceptions.AccessDeniedException, match=r"Not that\."):
        client.converse_stream(**said(SSN))
    assert not upstream.requests


def test_a_halt_is_not_retried(bedrock):
    call = turn("assistant", {"toolUse": {"toolUseId": "t", "name": "read", "input": {}}})
    result = turn("user", {"toolResult": {"toolUseId": "t", "content": [{"text": "same"}]}})
    with pytest.raises(ClientError, match="agent loop halted") as raised:
        bedrock({}).converse(modelId=CLAUDE, messages=[turn("user", "go"), *[call, result] * 4])
    assert raised.value.response["ResponseMetadata"]["RetryAttempts"] == 0


@pytest.mark.parametrize("api", ["converse", "invoke"])
def test_a_retraction_raises_and_cancels_the_model(bedrock, upstream, api):
    upstream.reply(in_random_chunks(converse_text(*PIECES) if api == "converse" else claude_chunks(), Gate()))
    client, got = bedrock(BLOCKS), []
    with pytest.raises(EventStreamError, match=r"Not that\."):
        got.extend(texts(client.converse_stream(**said("hi"))) if api == "converse" else invoke_stream(client))
    assert "".join(got) == "Fine. "
    assert upstream.last.wait_cancelled()


def test_a_signed_request_passes_as_it_is_or_is_refused_with_the_reason(bedrock, upstream):
    upstream.reply(whole(converse_answer({"text": SSN})))
    client = bedrock(MASKS, "v4")
    assert client.converse(**said("hi"))["output"]["message"]["content"] == [{"text": "[US_SSN]"}]
    with pytest.raises(ClientError, match="signed with SigV4"):
        client.converse(**said(SSN))
    assert len(upstream.requests) == 1


def test_kiro_is_masked_refused_and_retracted(guarded, upstream):
    frames = kiro_text(*PIECES)
    upstream.reply(*(in_random_chunks(frames) for _ in range(3)))
    assert post(guarded().url, kiro_request("hi"), headers=KIRO).body == b"".join(frames)

    masked = post(guarded(MASKS).url, kiro_request(SSN), headers=KIRO)
    assert "".join(payload["content"] for _, payload in read_frames(masked.body)) == MASKED
    assert upstream.last.json() == kiro_request("[US_SSN]")

    url = guarded(BLOCKS).url
    refused = post(url, kiro_request(SSN), headers=KIRO)
    assert (refused.status, refused.json()["__type"], refused.json()["message"]) == (
        403,
        "AccessDeniedException",
        "Not that.",
    )
    *cleared, (name, error) = read_frames(post(url, kiro_request("hi"), headers=KIRO).body)
    assert cleared == [("assistantResponseEvent", {"content": "Fine. "})]
    assert (name, error["message"], error["retract"]) == ("validationException", "Not that.", True)
