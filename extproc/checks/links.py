"""Where the links in a text are, and which hosts they lead to."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

import ada_url

from extproc.checks.base import compile_pattern
from extproc.checks.cursor import Cursor
from extproc.checks.prefixes import prefixes

_SCHEME = r"(?i:https?|ftp|wss?):[/\\]"
_WITHOUT_SLASHES = r"\b(?i:https?):"
_WWW = r"\b(?i:www)\."
_ATTRIBUTE = r"(?i:href|src|action|poster) ?= ?"
# Where a link is expected, a browser needs no scheme.
_TARGET = rf"""(?:\]\( ?<?|\]: ?<?|{_ATTRIBUTE}["']?|url\(["']?)"""
_WITHOUT_SCHEME = r"[/\\]{2}"
_IN_PROSE = '[^\\s<>"`\xa0\u2000-\u200a\u2018-\u201f\u2028\u2029\u3000\u3001\u3008-\u3011]'
# Markup lets a link hold characters that would end it in prose, and they can hide the real host.
_IN_MARKUP = {r"\]\(<": r"[^<>\n]", r"\]\(": r"\S", f'{_ATTRIBUTE}"': '[^"]', f"{_ATTRIBUTE}'": "[^']"}

TRIGGER = f"{_SCHEME}|{_WITHOUT_SLASHES}|{_WWW}|{_TARGET}{_WITHOUT_SCHEME}"
_START = f"(?:{_SCHEME}|{_WITHOUT_SLASHES}|{_WWW})"
UNFINISHED = "|".join(
    [
        prefixes(f"{_START}{_IN_PROSE}*"),
        _TARGET + prefixes(f"{_WITHOUT_SCHEME}{_IN_PROSE}*"),
        *(f"{cue}(?:{_START}|{_WITHOUT_SCHEME}){inside}*" for cue, inside in _IN_MARKUP.items()),
    ]
)

_TRIGGER = compile_pattern(TRIGGER)
_OPENING = re.compile(
    rf"{_SCHEME}[/\\]*|{_WITHOUT_SLASHES}(?=(?:(?![/\\.]){_IN_PROSE}){{1,256}}\.)"
    rf"|(?<![@./-])(?P<www>{_WWW})(?=(?u:\w))"
    rf"|{_TARGET}(?P<relative>{_WITHOUT_SCHEME}[/\\]*)",
    re.ASCII,
)
# By what stands before the link. The last fits any.
_AUTHORITIES = {
    re.compile(rf"{cue}\Z"): re.compile(rf"(?:&#|(?![/\\?#]){inside})*+", re.ASCII)
    for cue, inside in (_IN_MARKUP | {"": _IN_PROSE}).items()
}
_HOST_AND_PORT = re.compile(
    r"(?:\[[\w:.-]*\]?|(?:&#?\w+;|[。｡](?=[A-Za-z0-9])|[^,;!'()\[\]*|:。｡，；！？（）：…—])*+)(?::\w+)?"
)
_MORE_LABELS = re.compile(r"[^\[\]:]*[.。｡]\w[\w.-]*(?::\d+)?")
_PATH_BREAK = re.compile(rf"[()\[\]，；！？（）]|。(?![A-Za-z0-9])|(?!{_IN_PROSE})(?s:.)", re.ASCII)
_OPENER_OF = {")": "(", "]": "["}
_TRAILING = ".,;:!?'*_~|… "


class Link(NamedTuple):
    start: int
    end: int
    #: One for each plausible reading. None where a browser would refuse it.
    hosts: list[str | None]


def find_links(text: str) -> Iterator[Link]:
    position = 0
    # Where the last authority ended and its host began. Several links can begin in one, and it is read once.
    known: dict[re.Pattern[str], tuple[int, int]] = {}
    cursor = Cursor(text)
    while hit := cursor.search(_TRIGGER, position):
        opening = _OPENING.match(text, hit[0])
        if opening is None:
            position = hit[1]
            continue
        start = opening.start("relative") if opening["relative"] else opening.start()
        begin = start if opening["www"] else opening.end()
        authority = next(regex for cue, regex in _AUTHORITIES.items() if cue.search(text, max(0, start - 12), start))
        limit, host_start = known.get(authority, (0, 0))
        if limit <= begin:
            limit = _end_of(authority, text, begin, len(text))
            host_start = text.rfind("@", begin, limit) + 1
            known[authority] = limit, host_start
        end = _end_of(_HOST_AND_PORT, text, max(begin, host_start), limit)
        readings = [host] if (host := text[begin:end].rstrip(_TRAILING)) else []
        # Punctuation ends a link in prose, but a browser that is handed the whole of it reads on.
        if more := _MORE_LABELS.match(text, end, limit):
            end = more.end()
            readings.append(text[begin:end].rstrip(_TRAILING))
        position = opening.end()
        if readings:
            path_end = _path_end(text, end) if end == limit else end
            position = path_end if path_end > end else begin + len(readings[-1])
            yield Link(start, position, [hostname(html.unescape(reading)) for reading in readings])


def hostname(authority: str) -> str | None:
    """Return the host as browsers spell it: lower case, punycode, and IP addresses in their usual form."""
    try:
        return ada_url.URL(f"http://{authority}/").hostname.rstrip(".")
    except ValueError:
        return None


def _path_end(text: str, start: int) -> int:
    """A path stops at a bracket that it did not open, and leaves the sentence its punctuation."""
    opened = {"(": 0, "[": 0}
    end = len(text)
    for mark in _PATH_BREAK.finditer(text, start):
        if mark[0] in opened:
            opened[mark[0]] += 1
        elif opened.get(opener := _OPENER_OF.get(mark[0], "")) and not text.startswith("](", mark.start()):
            opened[opener] -= 1
        else:
            end = mark.start()
            break
    return start + len(text[start:end].rstrip(_TRAILING))


def _end_of(regex: re.Pattern[str], text: str, start: int, limit: int) -> int:
    match = regex.match(text, start, limit)
    return match.end() if match else start
