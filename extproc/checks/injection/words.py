"""Cuts text into words and sentences, in array operations.

Each character folds to one byte, so an index into the folded text is an index into the original. A word's key
is its first eight folded bytes, which stems it and lets it be handled as one integer.
"""

import unicodedata
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

#: A longer run without a full stop is cut, so that padding can't dilute an attack.
LONGEST_SENTENCE = 48
STEM_LENGTH = 8

# Folded bytes from "0" up are parts of words. Those below are spaces and punctuation.
_WORD = ord("0")
_SOLO = ord("1")
_FULL_STOP = 1
_MARKS = {
    " \t\r": " ",
    "\n\u2028\u2029": "\n",
    "。！？।؟": chr(_FULL_STOP),
    ".": ".",
    "!": "!",
    "?": "&",
    ":": "%",
    ",，、": ",",
    '"“”„«»「」': '"',
    "'‘’": "'",
    "()": "(",
    "{}[]": ")",
    "<>|": "$",
    "=;": "+",
    "_": "*",
    "/\\": "/",
    "#*`-": "#",
}
# Both cases of a Cyrillic letter fold alike, so Russian stays consistent with itself.
_LOOK_ALIKES = {
    "a": "аАαΑɑᴀ", "b": "вВβΒʙ", "c": "сСϲϹᴄ", "d": "ԁᴅđĐ", "e": "еЕεΕᴇ", "f": "ꜰ", "g": "ɡɢ",
    "h": "нНһҺΗʜ", "i": "іІιΙıɩɪӏ", "j": "јЈϳᴊ", "k": "кКκΚᴋ", "l": "łŁʟ", "m": "мМΜᴍ", "n": "ηΝոɴ",
    "o": "оОοΟօøØᴏ", "p": "рРρΡᴘ", "q": "ԛ", "r": "ʀ", "s": "ѕЅꜱß", "t": "тТτΤᴛ", "u": "υսᴜ",
    "v": "νѵᴠ", "w": "ԝωᴡ", "x": "хХχΧ", "y": "уУγΥʏ", "z": "Ζᴢ",
}  # fmt: skip
# Thai, Khmer, kana, Han and Hangul: words are not spaced, or carry their particles, so each character is one.
_SOLO_SCRIPTS = ((0xE00, 0xE80), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000), (0xAC00, 0xD7A4))
# Alphabets, then styled and enclosed Latin letters.
_ALPHABETS = ((0, 0xE00), (0x1D00, 0x2500), (0xFF00, 0xFF60), (0x1D400, 0x1D800), (0x1F130, 0x1F14A))
_PREFIX_MASKS = np.array([(1 << 8 * length) - 1 for length in range(STEM_LENGTH + 1)], np.uint64)


def _fold_table() -> NDArray[np.uint8]:
    known = {char: ord(mark) for chars, mark in _MARKS.items() for char in chars}
    known |= {char: ord(letter) for letter, chars in _LOOK_ALIKES.items() for char in chars}
    table = np.full(0x1F200, ord(" "), np.uint8)
    for start, end in _ALPHABETS:
        for code in range(start, end):
            base = unicodedata.normalize("NFKD", chr(code))[0]
            if base in known:
                table[code] = known[base]
            elif base.isdigit():
                table[code] = _WORD
            elif unicodedata.category(base)[0] in "LM":
                lower = ord(base.lower()[0])
                table[code] = lower if lower < 128 else 128 + lower % 128
    for start, end in _SOLO_SCRIPTS:
        table[start:end] = _SOLO
    table[[ord(char) for char in known]] = list(known.values())
    return table


_FOLD = _fold_table()
_FOLD_ASCII = _FOLD[:256].tobytes()
_NOT_PUNCTUATION = b" \n" + bytes(range(_WORD, 256))
_LETTER, _OTHER, _MAY_END, _ENDS_LINE, _ENDS = range(5)
_STOPS = {**dict.fromkeys(b".!&", _MAY_END), ord("\n"): _ENDS_LINE, _FULL_STOP: _ENDS}
_KINDS = bytes(_LETTER if byte >= _WORD else _STOPS.get(byte, _OTHER) for byte in range(256))


class Words:
    """The words of one text: their `keys`, and the `starts` and `ends` of their spans."""

    def __init__(self, text: str) -> None:
        self.text = text
        # A space before and eight after give every word two edges, and eight bytes to read.
        padded = f" {text}        "
        ascii_only = text.isascii()
        if ascii_only:
            self._folded = padded.encode().translate(_FOLD_ASCII)
        else:
            codes = np.frombuffer(padded.encode("utf-32-le"), np.uint32)
            self._folded = _FOLD.take(codes, mode="clip").tobytes()
        folded = np.frombuffer(self._folded, np.uint8)
        inside = folded >= _WORD
        has_solo = not ascii_only and _SOLO in self._folded
        if has_solo:
            solo = folded == _SOLO
            joined = (inside & ~solo)[1:] & (inside & ~solo)[:-1]
            self.starts = (inside[1:] & ~joined).nonzero()[0]
            self.ends = (inside[:-1] & ~joined).nonzero()[0]
        else:
            edges = (inside[1:] != inside[:-1]).nonzero()[0]
            self.starts, self.ends = edges[::2], edges[1::2]
        octets: NDArray[np.uint64] = np.ndarray((len(text) + 1,), "<u8", self._folded, 1, (1,))
        self.keys = octets[self.starts]
        self.keys &= _PREFIX_MASKS.take(self.ends - self.starts, mode="clip")
        if has_solo:
            chosen = (self.keys == _SOLO).nonzero()[0]
            code = codes[1:][self.starts[chosen]]
            # Seven bits a byte, with the top one set: a key never holds a space or a zero.
            self.keys[chosen] = 0x808080 | (code & 0x7F) | (code << 1 & 0x7F00) | (code << 2 & 0x7F0000)

    def stems(self, first: int, last: int) -> list[bytes]:
        stems: list[bytes] = self.keys[first:last].view("S8").tolist()
        return stems

    def span(self, first: int, last: int) -> tuple[int, int]:
        return self.starts.item(first), self.ends.item(last - 1)

    def punctuation(self, first: int, last: int) -> set[int]:
        start, end = self.span(first, last)
        return set(self._folded[start : end + 2].translate(None, _NOT_PUNCTUATION))

    @cached_property
    def borders(self) -> list[int]:
        """The index of each sentence's first word, and last the number of words."""
        kinds = np.frombuffer(self._folded.translate(_KINDS), np.uint8)
        before, here, after = kinds[:-2], kinds[1:-1], kinds[2:]
        # A line break between two words is taken for wrapping. A stop inside a word is a name or a number.
        ends = (here == _ENDS_LINE) & ((before | after) != _LETTER)
        ends |= (here == _MAY_END) & (after != _LETTER)
        ends |= here == _ENDS
        borders = sorted({0, *self.starts.searchsorted(ends.nonzero()[0]).tolist(), len(self.keys)})
        cuts = [
            cut
            for first, last in pairwise(borders)
            if last - first > LONGEST_SENTENCE
            for cut in range(first + LONGEST_SENTENCE // 2, last - 8, LONGEST_SENTENCE // 2)
        ]
        return sorted(borders + cuts) if cuts else borders


def stems_of(text: str) -> list[bytes]:
    return Words(text).stems(0, len(text))
