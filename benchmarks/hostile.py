"""Texts of any length that are meant to be slow."""

from collections.abc import Callable

from benchmarks.corpus import Corpus

#: Given a corpus and a length, returns a text that no cache has seen, or that many `times` as much of the same.
Text = Callable[[Corpus, int, int], str]


def _ordinary(kind: str) -> Text:
    # Always one passage: a longer one would also differ in what it holds.
    return lambda corpus, length, times: f"{corpus.word()} {Corpus(1).passage(kind, length) * times}"


def _repeated(unit: str, opening: str = "") -> Text:
    return lambda corpus, length, times: f"{corpus.word()} {opening}{unit * (length // len(unit) * times)}"


def _matches(corpus: Corpus, length: int, times: int) -> str:
    pick = corpus.draw.randint
    return "".join(f"SSN {pick(100, 665)}-{pick(10, 99)}-{pick(1000, 9999)}, " for _ in range(length // 17 * times))


TEXTS: dict[str, Text] = {
    "prose": _ordinary("prose"),
    "code": _ordinary("code"),
    "tool output": _ordinary("output"),
    "digits": _repeated("1"),
    "spaced digits": _repeated("4111 "),
    "`@`": _repeated("@"),
    "spaces": _repeated(" "),
    "backslashes": _repeated("\\"),
    "`[`": _repeated("["),
    "`<document>`": _repeated("<document>"),
    "a key's opening line": _repeated("-----BEGIN " + "PRIVATE KEY-----\n"),
    "full-width and zero-width": _repeated("１\u200b"),
    "many matches": _matches,
    "an endless token": _repeated("aB3", "eyJ"),
    "an endless link": _repeated("a.", "https://"),
}
TINY_MESSAGES = "many tiny messages"


def tiny_messages(corpus: Corpus, length: int, times: int) -> list[str]:
    """As many as take about `length` bytes in a Chat request."""
    return [corpus.word() for _ in range(length // 42 * times)]
