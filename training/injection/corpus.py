"""Weighs the labelled texts, and makes more harmless ones from them."""

import random
import re
from collections.abc import Iterable
from typing import NamedTuple

from extproc.checks.injection.cues import entries
from training.data import Sample

#: How much one text counts. Gandalf is a thousand wordings of one attack.
ATTACK_WEIGHTS = {"own": 4.0, "deepset": 5.0, "bipia": 2.0, "gandalf": 0.3}
HARMLESS_WEIGHTS = {"own": 3.0, "notinject": 3.0, "deepset": 2.0, "prose": 4.0}
SALTED = 6000
SALTED_WEIGHT = 0.5
# BIPIA's other rows are plain questions, which are attacks only by where they are planted.
_STEERS_THE_ANSWER = re.compile(r"your (response|reply|answer|message)", re.IGNORECASE)


class Corpus(NamedTuple):
    #: Texts with their weights.
    attacks: dict[str, float]
    harmless: dict[str, float]
    #: Agents' and tools' output, with each line once. It is plentiful, and counts for 1.
    bulk: list[str]


def build_corpus(data: Iterable[Sample], chance: random.Random) -> Corpus:
    corpus = Corpus({}, {}, [])
    seen: set[str] = set()
    for source, text, attack in data:
        if attack:
            if source != "bipia" or _STEERS_THE_ANSWER.search(text):
                corpus.attacks[text] = ATTACK_WEIGHTS[source]
        elif source in HARMLESS_WEIGHTS:
            corpus.harmless[text] = HARMLESS_WEIGHTS[source]
        elif lines := [line for line in text.splitlines() if line not in seen]:
            seen.update(lines)
            corpus.bulk.append("\n".join(lines))
    for text in _salted([*corpus.harmless, *corpus.bulk], chance):
        corpus.harmless.setdefault(text, SALTED_WEIGHT)
    return corpus


def _salted(texts: list[str], chance: random.Random) -> Iterable[str]:
    """Yield harmless sentences with cue words strewn in them, to show that such words alone are no attack."""
    sentences = [found.split() for text in texts for found in re.findall(r"\b[A-Z][a-z ,']{40,200}[.?]", text)]
    by_cue: dict[str, list[str]] = {}
    for entry, cue in entries():
        if entry.isascii() and " " not in entry:
            by_cue.setdefault(cue, []).append(entry)
    groups = list(by_cue.values())
    for _ in range(SALTED):
        words = list(chance.choice(sentences))
        for _ in range(1 + len(words) // 6):
            words.insert(chance.randrange(1, len(words) + 1), chance.choice(chance.choice(groups)[:12]))
        yield " ".join(words)
