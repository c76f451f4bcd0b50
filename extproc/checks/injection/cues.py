"""Tags words with the part that they can play in an attack, so that one rule or weight serves every language."""

import re
from collections.abc import Iterator
from importlib.resources import files

from extproc.checks.injection.words import stems_of

NO_CUE = "."


def entries() -> Iterator[tuple[str, str]]:
    cue = NO_CUE
    for line in files(__package__).joinpath("cues.txt").read_text(encoding="utf-8").splitlines():
        if heading := re.fullmatch(r"\[(\w) \S+\]", line):
            cue = heading[1]
        elif line and not line.startswith("#"):
            yield from ((entry, cue) for entry in line.split(", "))


#: Where two entries fold alike, the first one stands.
PHRASES = {tuple(stems_of(entry)): cue for entry, cue in reversed(list(entries()))}

_LENGTHS: dict[bytes, list[int]] = {}
for _phrase in sorted(PHRASES, key=len, reverse=True):
    if len(_phrase) not in _LENGTHS.setdefault(_phrase[0], []):
        _LENGTHS[_phrase[0]].append(len(_phrase))


def tag(stems: list[bytes]) -> tuple[str, list[int]]:
    """Return a letter for each phrase or other word, and the index of each one's first word, then the end."""
    cues, places = [], []
    place, count = 0, len(stems)
    while place < count:
        places.append(place)
        for length in _LENGTHS.get(stems[place], ()):
            if cue := PHRASES.get(tuple(stems[place : place + length])):
                cues.append(cue)
                place += length
                break
        else:
            cues.append(NO_CUE)
            place += 1
    places.append(count)
    return "".join(cues), places
