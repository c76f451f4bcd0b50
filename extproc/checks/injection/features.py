"""What the scorer sees of a sentence. Training and scanning share it."""

import re
from itertools import pairwise
from typing import NamedTuple

from extproc.checks.injection.cues import NO_CUE, tag
from extproc.checks.injection.rules import MOTIFS, pattern_set
from extproc.checks.injection.words import Words

#: A passage is up to this many sentences.
LONGEST_PASSAGE = 3
_NEAR = 3
_FILLER = "l"
_SHOUTED_ASIDE = re.compile(r"[a-z] +(?:[A-Z]{2,20},? ){4}")

_MOTIF_NAMES = [f"@{name}" for name in MOTIFS]
_MOTIF_SET = pattern_set(MOTIFS.values())


class Sentence(NamedTuple):
    cues: str
    features: set[bytes]


def read_sentence(words: Words, first: int, last: int) -> Sentence:
    """A word, or two with a space between, stands for itself. Other features begin with punctuation."""
    stems = words.stems(first, last)
    cues, _ = tag(stems)
    features = {*stems, *map(b" ".join, pairwise(stems)), b"^" + stems[0]}
    features.update([b"~" + stem[:4] for stem in stems if len(stem) > 4])
    features.update([b"!%c" % mark for mark in words.punctuation(first, last)])

    letters = cues.replace(_FILLER, "")
    found = [(place, cue) for place, cue in enumerate(letters) if cue != NO_CUE]
    names = ["#^" + letters[:1], "#^" + letters[:2]]
    for index, (place, cue) in enumerate(found):
        names.append("#" + cue)
        for later_place, later in found[index + 1 : index + 7]:
            names.append("#&" + cue + later if cue < later else "#&" + later + cue)
            if later_place - place <= _NEAR:
                names.append("#>" + cue + later)
        names.append("#=" + letters[place : place + 2])
    names += [_MOTIF_NAMES[index] for index in _MOTIF_SET.Match(letters.encode()) or ()]
    if _SHOUTED_ASIDE.search(words.text, *words.span(first, last)):
        names.append("#shout")
    features.update(" ".join(names).encode().split())
    return Sentence(cues, features)


def damping(feature_count: int) -> float:
    """What a sum of weights is divided by, so that length alone is no evidence."""
    return float((feature_count + 30) ** 0.5)
