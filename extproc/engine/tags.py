"""Find the documents that a prompt holds between retrieval tags."""

import re
from collections import defaultdict
from collections.abc import Iterator

_IN_A_SENTENCE = re.compile(r"""(?:[^\W\d],? [`"']?|`)\Z""")
_GOES_ON = re.compile(r"""[`"']?(?: \w|[.,:;)](?:\s|\Z))""")
_NAME = re.compile(r"[^\s</>]+")


def documents(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Yield each stretch of text inside the tags.

    A document can't get out by holding tags of its own: one that is never closed runs to the end, and one that
    was never opened reaches back to the tag before it.
    """
    depth = start = 0
    for tag in _markup(text, pattern):
        if (depth or (tag[1] and start)) and text[start : tag.start()].strip():
            yield start, tag.start()
        if not tag[0].endswith("/>"):
            depth = max(depth - 1, 0) if tag[1] else depth + 1
        start = tag.end()
    if depth and text[start:].strip():
        yield start, len(text)


def _markup(text: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """Return the tags, less those that a sentence only speaks of: "use the text in <context> tags"."""
    tags = list(pattern.finditer(text))
    opened = defaultdict[str, list[int]](list)
    paired = set()
    for tag in tags:
        waiting = opened[_NAME.findall(tag[0])[0].lower()]
        if not tag[1] and not tag[0].endswith("/>"):
            waiting.append(tag.start())
        elif tag[1] and waiting:
            paired |= {waiting.pop(), tag.start()}
    return [tag for tag in tags if tag.start() in paired or not _is_mentioned(text, *tag.span())]


def _is_mentioned(text: str, start: int, end: int) -> bool:
    return bool(_IN_A_SENTENCE.search(text, max(start - 4, 0), start) and _GOES_ON.match(text, end))
