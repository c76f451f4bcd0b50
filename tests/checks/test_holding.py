"""What the pattern checks promise a stream: the whole text's findings, for little held text."""

import os
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.checks.base import LOOKBEHIND
from extproc.checks.denylist import Denylist
from extproc.checks.pii import Pii
from extproc.checks.secrets import Secrets
from extproc.checks.url import Url
from tests.support.data import rows
from tests.support.detectors import assert_streams_alike, build, drawn
from tests.support.keys import KEYS, b64, private_key

GLUE = [*" .,:-/_+=@()[]\"'\n\\é中aZ01", " ", ", ", "and so the story goes on " * 3]
NUMBERS = [
    "4111 1111 1111 1111",
    "4111111111111111",
    "4111",
    "123-45-6789",
    "123456789",
    "12/29",
    "555",
    "0143",
]
PHONES = [
    "202-555-0143",
    "(202)",
    "+44 20 7946 0958",
    "+1",
    "020 7946 0958",
    "450 0840",
    "x12",
    " ext. ",
    "00",
]
WORDS = ["Phone: ", "call me at ", " office", " is my number", "SSN ", "order ", '"id": ', "version "]
ADDRESSES = [
    "kim",
    "@example",
    ".org",
    "kim@example.org",
    "10.0.0.1",
    "2001:db8",
    "::",
    "GB82 WEST 1234 5698 7654 32",
]
TOKENS = [KEYS[name] for name in ("AWS_ACCESS_KEY", "GITHUB_TOKEN", "JWT", "GOOGLE_API_KEY", "GITLAB_TOKEN")]
NAMES = [
    "password",
    "password=",
    "token: ",
    "hunter22",
    "swordfish",
    "db://app:",
    "&next=",
    "%20",
    b64(30),
    drawn(250),
]
LINKS = [
    "https://",
    "http:",
    "www.",
    "allowed.example",
    "evil.example",
    "](",
    "//",
    "src=",
    "?q=",
    "。",
    "&#46;",
]
TERMS = ["Acme", "Acme Corp", "Corp Ltd", "C++", "机密", "café", "İz"]
CASES = {
    "pii": (
        build(Pii, entities=["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4", "IPV6"]),
        NUMBERS + PHONES + WORDS + ADDRESSES,
    ),
    "cards": (build(Pii, entities=["CREDIT_CARD"]), NUMBERS),
    "ssns": (build(Pii, entities=["US_SSN"]), NUMBERS + WORDS),
    "phones": (build(Pii, entities=["PHONE"]), NUMBERS + PHONES + WORDS),
    "addresses": (build(Pii, entities=["IPV4", "IPV6"]), ADDRESSES),
    "secrets": (build(Secrets), TOKENS + NAMES + private_key().split("\n")),
    "url": (build(Url, allow_hosts=["allowed.example"]), LINKS),
    "denylist": (build(Denylist, terms=TERMS), [*TERMS, "ACME", "Corp", "IZ"]),
    "long denylist": (
        build(Denylist, terms=TERMS + [drawn(12, seed=seed) for seed in range(200)]),
        [*TERMS, "ACME", "Corp", "IZ"],
    ),
}


@pytest.mark.parametrize("case", CASES)
@settings(derandomize=True, max_examples=int(os.environ.get("GUARDRAILS_TEST_EXAMPLES", 80)), deadline=None)
@given(st.data())
def test_any_text_streams_like_the_whole(case, data):
    check, pieces = CASES[case]
    text = "".join(data.draw(st.lists(st.sampled_from(pieces) | st.sampled_from(GLUE), min_size=4, max_size=16)))
    assert_streams_alike(check, text, step=data.draw(st.sampled_from([1, 1, 2, 5])))


def held(checks):
    prose = " ".join(row["text"] for row in rows("benign.jsonl") if row["kind"] == "prompt")[:12_000]
    tails = (prose[max(0, end - 2 * LOOKBEHIND) : end] for end in range(4, len(prose), 4))
    return [max(check.hold(tail) for check in checks) for tail in tails]


def test_prose_is_held_for_less_than_a_word():
    lengths = held([CASES[case][0] for case in ("pii", "secrets", "url", "denylist")])
    assert statistics.median(lengths) <= 4
    assert statistics.quantiles(lengths, n=100)[-1] <= 32


def test_the_built_in_set_mostly_holds_nothing():
    lengths = held([build(Pii, entities=["CREDIT_CARD", "US_SSN", "IBAN"]), build(Secrets, generic=False)])
    assert lengths.count(0) > len(lengths) * 0.7
