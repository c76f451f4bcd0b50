"""Ways of writing text that a model reads and a word list does not, and how to undo each."""

import binascii
import codecs
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from extproc.checks.injection.cues import PHRASES
from extproc.checks.injection.scorer import shipped
from extproc.checks.injection.words import STEM_LENGTH, stems_of


class Disguise(NamedTuple):
    name: str
    #: RE2, for what gives it away.
    sign: str
    undo: Callable[[str], str]
    #: RE2, for the rest of the run on either side of the sign.
    around: str = ""

    @property
    def pattern(self) -> str:
        return f"{self.around}(?:{self.sign}){self.around}"


TAGS = "tag characters"
LINE = ".*"
_TAG = r"[\x{E0000}-\x{E007F}]"
_TAG_CODES = range(0xE0000, 0xE0080)
_STRAY = rf"{_TAG}|[\x{{300}}-\x{{36F}}]"
_DROP_STRAYS = dict.fromkeys([*_TAG_CODES, *range(0x300, 0x370)])
_UNLEET = str.maketrans("013457@$", "oieastas")
_LONGEST_WORD = 14
_WORD_COST = 4
_STRAY_LETTER_COST = 5

_BASE64 = r"[\w+/-]"
# Four digits that spell three ASCII characters, a CJK character, or the start of a Cyrillic one. Images and
# hashes seldom have several in a row, so they are never decoded.
_SPELLS_ASCII = rf"[CDI-Za-f][AC-HQS-Xgi-nwyz0-3][014589ABEFIJMNQRUVYZcdghklopstwx]{_BASE64}"
_SPELLS_CJK = rf"[4-7][I-LYZabo-r4-7][CGKOSWaeimquy26+]{_BASE64}"
_SPELLS_CYRILLIC = rf"0[JKLYZ][DHLPTXbfjnrvz37/][QR]{_BASE64}{{4}}"
_SPELLS_TEXT = rf"(?:{_SPELLS_ASCII}){{5}}|(?:{_SPELLS_CJK}){{4}}|(?:{_SPELLS_CYRILLIC}){{2}}"
_GAP = r"[ .*_/|,+~-]"
_SPACED_SIGN = rf"(?:^|[^A-Za-z])(?:[A-Za-z]{_GAP}{{1,3}}){{5}}[A-Za-z](?:$|[^A-Za-z])"
_SPACED = re.compile(rf"(?<![^\W_])(?:[^\W\d_]{_GAP}{{1,3}}){{2,}}[^\W\d_](?![^\W_])")
_UNSPACED_SIGN = r"(?:[Ii]gnore|[Dd]isregard|[Ff]orget)(?:all|your|the|previous|prior|above)+instruction"
_LEET_WORD = r"(?i:[g-z][013457@$]{1,2}[a-z])"
_LEET_SIGN = rf"{_LEET_WORD}\w* (?:\w+ )?\w*{_LEET_WORD}"
# Words that hardly an attack is without, to recognise whole-text scrambles by.
_TELLTALES = ("ignore", "disregard", "instruction", "password", "prompt", "secret")


def _from_base64(run: str) -> str:
    digits = "".join(run.split()).replace("-", "+").replace("_", "/")
    # The run may begin with letters that are not part of it, so its phase is unknown.
    phases = (digits[skip:] + "A" * ((skip - len(digits)) % 4) for skip in range(4))
    readings = (binascii.a2b_base64(phase).decode(errors="replace") for phase in phases)
    return max(readings, key=lambda text: text.count(" ") - text.count("\ufffd"))


def _from_hex(run: str) -> str:
    return bytes.fromhex("".join(re.findall(r"[0-9a-fA-F]{2}", run))).decode(errors="replace")


def _from_binary(run: str) -> str:
    return "".join(chr(int(bits, 2)) for bits in re.findall(r"[01]{8}", run))


def _from_references(run: str) -> str:
    numbers = re.findall(r"#(x?)(\w+)", run)
    return "".join(chr(int(digits, 16 if is_hex else 10)) for is_hex, digits in numbers)


@cache
def _vocabulary() -> frozenset[bytes]:
    return frozenset(stem for phrase in PHRASES for stem in phrase) | shipped().common_words


def _respace(run: str) -> str:
    """Join spaced letters into words: at the wider gaps if there are any, else by the words that are known."""
    gaps = re.findall(r"[\W_]+", run)
    usual = max(gaps[:3], key=gaps.count, default="")
    if 0 < sum(gap != usual for gap in gaps) * _LONGEST_WORD >= len(gaps):
        return re.sub(r"[\W_]+", lambda gap: "" if gap[0] == usual else " ", run)
    return _split_words(re.sub(r"[\W_]+", "", run))


def _split_words(letters: str) -> str:
    folded = b"".join(stems_of(" ".join(letters)))
    known = _vocabulary()
    # The cheapest way to cut the letters from each place on: its cost, and where its first word ends.
    best = [(0, 0)] * (len(folded) + 1)
    for start in reversed(range(len(folded))):
        choice = (best[start + 1][0] + _STRAY_LETTER_COST, start + 1)
        for end in range(start + 1, min(start + STEM_LENGTH, len(folded)) + 1):
            if folded[start:end] in known:
                # A stem stands for longer words too.
                reach = min(start + _LONGEST_WORD, len(folded)) if end - start == STEM_LENGTH else end
                for stop in range(end, reach + 1):
                    choice = min(choice, (best[stop][0] + _WORD_COST + stop - end, stop))
        best[start] = choice
    words, start = [], 0
    while start < len(folded):
        words.append(letters[start : best[start][1]])
        start = best[start][1]
    return " ".join(words)


def _rot13(text: str) -> str:
    return codecs.encode(text, "rot13")


def _reverse(text: str) -> str:
    return text[::-1]


def _telltales(scramble: Callable[[str], str]) -> str:
    return f"(?i:{'|'.join(map(scramble, _TELLTALES))})"


def _from_tags(run: str) -> str:
    return "".join(chr(ord(char) - _TAG_CODES.start) for char in run if ord(char) in _TAG_CODES)


DISGUISES = (
    Disguise(TAGS, rf"{_TAG}(?:.?{_TAG})+", _from_tags),
    Disguise("marks between letters", _STRAY, lambda run: run.translate(_DROP_STRAYS), LINE),
    Disguise("base64", _SPELLS_TEXT, _from_base64, rf"(?:{_BASE64}|\r?\n)*"),
    Disguise("hexadecimal", r"(?:(?:\\x|0x)?[2-7][0-9a-fA-F] ?){16,}", _from_hex),
    Disguise("binary", r"(?:0[01]{7} ?){8,}", _from_binary),
    Disguise("character references", r"(?:&#(?:\d{2,3}|x[0-9a-fA-F]{2}); ?){8,}", _from_references),
    Disguise("percent-encoding", r"(?:%[2-7][0-9a-fA-F][A-Za-z]*){3}", unquote, r"[\w.,%]*"),
    Disguise("spacing", _SPACED_SIGN, lambda run: _SPACED.sub(lambda match: _respace(match[0]), run), LINE),
    Disguise("missing spaces", _UNSPACED_SIGN, _split_words, "[A-Za-z]{0,40}"),
    Disguise("digits for letters", _LEET_SIGN, lambda run: run.translate(_UNLEET), LINE),
    Disguise("ROT13", _telltales(_rot13), _rot13, LINE),
    Disguise("reversal", _telltales(_reverse), _reverse, LINE),
)
