"""Real traffic through real Envoy: untouched by the built-in policy, and still the SDKs' own once it is masked."""

from random import Random

import anthropic
import openai
import pytest
from google import genai

from tests.support.client import post
from tests.support.data import rows
from tests.support.recordings import cut, denying, opaque_fields, survivors
from tests.support.upstream import stream


def reply_of(row, random):
    chunks = cut(row["response"].encode(), random)
    # A pause keeps some of the cuts from being joined again on the way.
    steps = [step for chunk in chunks for step in ([chunk, 0.001] if random.random() < 0.25 else [chunk])]
    return stream(*steps, status=row["status"], headers={"content-type": row["content_type"]})


def exchange(url, row, random):
    chunks = iter(cut(row["request"].encode(), random, 4))
    return post(url + row["path"], body=chunks, headers={"content-type": "application/json"})


@pytest.mark.parametrize("seed", [1, 2])
def test_the_built_in_policy_passes_every_recording_byte_for_byte(guarded, upstream, seed):
    url, random = guarded().url, Random(seed)
    for row in rows("recorded.jsonl"):
        upstream.reply(reply_of(row, random))
        call = exchange(url, row, random)
        assert upstream.last.body == row["request"].encode(), row["id"]
        assert (call.status, call.complete, call.body) == (row["status"], True, row["response"].encode()), row["id"]


class Clients:
    """Each method returns what a program would get from its SDK: the final object, through the stream helper."""

    def __init__(self, url):
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)
        self.messages = anthropic.Anthropic(base_url=url, api_key="unused", max_retries=0).beta.messages
        self.google = genai.Client(api_key="unused", http_options={"base_url": url})

    def openai_chat(self, streams):
        if not streams:
            return [self.openai.chat.completions.create(model="m", messages=[])]
        with self.openai.chat.completions.stream(model="m", messages=[]) as events:
            return [events.get_final_completion()]

    def openai_responses(self, streams):
        if not streams:
            return [self.openai.responses.create(model="m", input="hello")]
        with self.openai.responses.stream(model="m", input="hello") as events:
            return [events.get_final_response()]

    def anthropic(self, streams):
        if not streams:
            return [self.messages.create(model="m", max_tokens=1, messages=[])]
        with self.messages.stream(model="m", max_tokens=1, messages=[]) as events:
            return [events.get_final_message()]

    def gemini(self, streams):
        if not streams:
            return [self.google.models.generate_content(model="m", contents="hello")]
        return list(self.google.models.generate_content_stream(model="m", contents="hello"))

    def outcome(self, row):
        """The types that were parsed, or the error. Some providers' own streams trip a helper."""
        try:
            return [type(parsed) for parsed in getattr(self, row["dialect"])(row["stream"])]
        except Exception as error:
            return type(error)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(("seed", "words"), [(1, ["the"]), (2, ["is", "a", "of", "Paris", "search", "text"])])
def test_a_denied_word_goes_and_the_sdks_still_parse_each_answer(guarded, upstream, seed, words):
    url, random = guarded(denying(words, "output")).url, Random(seed)
    through, direct = Clients(url), Clients(upstream.url)
    masked = parsed = 0
    for row in rows("recorded.jsonl"):
        upstream.reply(reply_of(row, random))
        body = exchange(url, row, random).body
        assert not survivors(words, body), row["id"]
        assert opaque_fields(body) == opaque_fields(row["response"]), row["id"]
        if body != row["response"].encode():
            upstream.reply(reply_of(row, random), reply_of(row, random))
            outcome = through.outcome(row)
            assert outcome == direct.outcome(row), row["id"]
            masked, parsed = masked + 1, parsed + isinstance(outcome, list)
    assert masked > 50 and parsed > 0.9 * masked
