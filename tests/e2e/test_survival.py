"""The sidecar fails in the middle of a stream, and the official SDKs get an error and nothing unscanned."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anthropic
import openai
import pytest

from extproc.cli.addresses import Address
from extproc.cli.children import Children
from extproc.store import Store, events
from tests.support.play import SSN, anthropic_text, chat_stream, user
from tests.support.ports import free_port
from tests.support.stack import Stack, environment, envoy_alone, eventually
from tests.support.upstream import Gate, stream

CARD = "4539 1488 0343 6467"
OPENING = f"Card {CARD} is on file, and so is "
#: The fault strikes while the first half of the number is held.
PIECES = (OPENING, SSN[:6], f"{SSN[6:]}, says the FAULT report.")
CLEARED = OPENING.replace(CARD, "[CREDIT_CARD]")

FAULTY_WORKER = """
import sys
from extproc.cli.worker import main
from extproc.engine.channel import Channel

def feed(self, text, final=False, feed=Channel.feed):
    if "FAULT" in text:
        raise RuntimeError(text)
    feed(self, text, final)

Channel.feed = feed
sys.exit(main())
"""


def openai_texts(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0, timeout=20)
    for chunk in client.chat.completions.create(model="m", messages=[user("hi")], stream=True):
        yield chunk.choices[0].delta.content or ""


def anthropic_texts(url):
    client = anthropic.Anthropic(base_url=url, api_key="k", max_retries=0, timeout=20)
    with client.messages.stream(model="m", max_tokens=9, messages=[user("hi")]) as answer:
        yield from answer.text_stream


SDKS = {openai_texts: chat_stream, anthropic_texts: anthropic_text}


class Reader:
    """An SDK's stream, read as far as the text that the sidecar holds back."""

    def __init__(self, url, upstream, sdk):
        chunks, self.gate = SDKS[sdk](*PIECES), Gate()
        last = next(place for place, chunk in enumerate(chunks) if b"FAULT" in chunk)
        upstream.reply(stream(*chunks[:last], self.gate, *chunks[last:]))
        self._texts, self.text = sdk(url), ""
        while self.text != CLEARED:
            self.text += next(self._texts)
        self.request = upstream.last

    def finish(self):
        self.gate.open()
        for text in self._texts:
            self.text += text
        return self.text

    def assert_broken_off(self):
        with pytest.raises(Exception, match=r"Connection error|peer closed|reset by peer"):
            self.finish()
        assert self.text == CLEARED


@contextmanager
def lone_worker(folder, upstream, *program, grace=1):
    """A worker with no supervisor, so that a signal reaches it while Envoy runs on."""
    address = f"127.0.0.1:{free_port()}"
    options = ["--listen", address, "--store", folder / "store.db", "--grace", str(grace)]
    with Children() as children, open(folder / "log", "wb") as log:
        command = [sys.executable, *(program or ("-m", "extproc.cli.worker")), *options]
        worker = children.start(command, env=environment(), stderr=log)
        eventually(Address.parse(address).answers, 60)
        with envoy_alone(upstream, address) as envoy:
            yield worker, envoy.url


def journalled(folder):
    store = Store(str(folder / "store.db"))
    rows = [(event.check, event.outcome) for event in events.page(store, events.Filter())]
    store.close()
    return sorted(rows)


def test_an_exception_breaks_off_its_own_stream_and_no_other(tmp_path, upstream):
    with lone_worker(tmp_path, upstream, "-c", FAULTY_WORKER) as (worker, url):
        for reader in [Reader(url, upstream, sdk) for sdk in SDKS]:
            reader.assert_broken_off()
        upstream.reply(stream(*chat_stream("It is ", SSN)))
        assert "".join(openai_texts(url)) == "It is [US_SSN]"
        worker.terminate()
        assert worker.wait(20) == 0

    assert journalled(tmp_path) == [("body", "not_evaluated")] * 2 + [("pii", "redacted")] * 3
    log = (tmp_path / "log").read_text()
    assert "RuntimeError" in log
    assert SSN[6:] + ", says" not in log


def test_sigterm_lets_streams_finish_and_breaks_off_those_that_outlast_the_grace(tmp_path, upstream):
    with lone_worker(tmp_path, upstream, grace=2) as (worker, url):
        quick, slow = ([Reader(url, upstream, sdk) for sdk in SDKS] for _ in range(2))
        worker.terminate()
        for reader in quick:
            assert reader.finish() == CLEARED + "[US_SSN], says the FAULT report."
        assert worker.wait(20) == 0
        for reader in slow:
            assert reader.request.wait_cancelled()
            reader.assert_broken_off()

        sent = len(upstream.requests)
        with pytest.raises(openai.InternalServerError):
            next(openai_texts(url))
        assert len(upstream.requests) == sent

    assert journalled(tmp_path) == [("pii", "redacted")] * 4


def test_a_worker_is_killed_under_load(upstream):
    upstream.default = stream(*(step for chunk in chat_stream(*f"It is {SSN}.") for step in (chunk, 0.002)))
    whole = "It is [US_SSN]."

    def call(url):
        text = ""
        try:
            for piece in openai_texts(url):
                text += piece
        except Exception:
            assert whole.startswith(text)
            return "failed"
        return text

    def keep_calling(url, results):
        while results[-8:] != [whole] * 8 or "failed" not in results:
            results.append(call(url))
            assert set(results) <= {whole, "failed"}

    with Stack(upstream) as stack, ThreadPoolExecutor(4) as pool:
        readers, results = [Reader(stack.url, upstream, sdk) for sdk in SDKS], []
        callers = [pool.submit(keep_calling, stack.url, results) for _ in range(4)]
        eventually(lambda: len(results) > 8)
        os.kill(stack.worker_pids[0], signal.SIGKILL)
        for reader in readers:
            assert reader.request.wait_cancelled()
            reader.assert_broken_off()
        for caller in callers:
            caller.result()
        assert stack.metric("guardrails_worker_restarts_total") == 1
