"""Payment cards, bank accounts and US social security numbers."""

import re
from collections import defaultdict
from itertools import product
from string import ascii_uppercase

from extproc.checks.shapes import Shape, Span, before

# The leading digits that each network issues, and the lengths that go with them.
_ISSUERS = {
    "Visa": ("4", (13, 16, 19)),
    "Mastercard": ("5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720", (16,)),
    "American Express": ("3[47]", (15,)),
    "Diners Club": ("30[0-59]|3[689]", (14, 16, 19)),
    "Discover": ("6011|64[4-9]|65", (16, 19)),
    "JCB": ("35", (16, 19)),
    "JCB, old ranges": ("1800|2131", (15,)),
    "UnionPay": ("62|81", (16, 17, 18, 19)),
    "Maestro": ("5018|5020|5038|5893|6304|6759|676[1-3]|0604", range(13, 20)),
    "Maestro, Elo, RuPay, Verve": ("5[06-8]|6[0137]|82", (16, 19)),
    "Mir": ("220[0-4]", (16, 19)),
    "Troy, UzCard, Humo": ("9792|8600|9860", (16,)),
}
_ISSUED = {
    length: "|".join(leading for leading, lengths in _ISSUERS.values() if length in lengths) for length in range(13, 20)
}
_GAP = "[ \xa0\u202f\u2010-\u2013-]"
_UNBROKEN = r"(?:[2-689]\d{3}|1800|0604)\d{9,15}"
_IN_FOURS = rf"\d{{4}}(?:{_GAP}\d{{4}}){{2}}{_GAP}\d{{1,4}}(?:{_GAP}\d{{3}})?"
_IN_THREE_PARTS = rf"\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}"
_DOTTED = r"\d{4}(?:\.\d{4}){3}"
_MORE_FOURS = re.compile(r"(?:[ -]\d{4}\b){2,4}", re.ASCII)
_NOT_A_CARD_FIELD = re.compile(
    r"""(?:(?:\b|_)(?:id|ts|ns|us|seed|hash|nonce|inode|timestamp)|[a-z]Id)(?:["']: ?|=| = )["']?\Z"""
    r"|(?i:rng|seed|random|randomstate)\(\Z"
)
_CARD_WORD = re.compile(r"card|\bcc|\bpan", re.IGNORECASE)
_CONTINUES_LEFT = re.compile(r"\d[.-]\Z")
_CONTINUES_RIGHT = re.compile(r"[.-]\d")
_EXPIRY = re.compile(r"-\d\d[/-]\d\d")
_NOT_DIGIT = re.compile(r"\D")
_DOUBLED = str.maketrans("0123456789", "0246813579")


def _is_card(written: str) -> bool:
    digits = _NOT_DIGIT.sub("", written)
    if len(digits) not in _ISSUED or not re.match(_ISSUED[len(digits)], digits):
        return False
    return sum(map(int, digits[-1::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def stands_alone(text: str, start: int, end: int) -> bool:
    """Return False for a part of a longer number: a fraction, a version or a serial."""
    return not _CONTINUES_LEFT.search(text, max(0, start - 2), start) and not _CONTINUES_RIGHT.match(text, end)


def _card(match: re.Match[str]) -> Span | None:
    text, (start, end) = match.string, match.span("value")
    written = match["value"]
    if not _is_card(written):
        # A fifth group of three may be the security code.
        if end - start != 23 or not _is_card(written[:19]):
            return None
        end -= 4
    left = before(match)
    if not stands_alone(text, start, end) and (_CONTINUES_LEFT.search(left) or not _EXPIRY.match(text, end)):
        return None
    if written.isdigit():
        return None if _NOT_A_CARD_FIELD.search(left) and not _CARD_WORD.search(left) else (start, end)
    # In a row of four-digit numbers, one window in ten has a right checksum. A row of cards is let through.
    earlier, later = _MORE_FOURS.match(left[::-1]), _MORE_FOURS.match(text, end)
    if (earlier and not _is_card(earlier[0][::-1])) or (later and not _is_card(later[0])):
        return None
    return start, end


CARD = Shape(
    "CREDIT_CARD",
    rf"(?:{_UNBROKEN}|{_IN_FOURS}|{_IN_THREE_PARTS}|{_DOTTED})\b",
    _card,
    # Fractions are common and long enough, so RE2 passes over them itself.
    cue=r"(?:^|[^\w.]|(?:^|\D)\.)",
    sequel=r"(?:\.|-\d\d[/-]\d|(?:[ -]\d{4}){1,4})",
)


def _ssn(match: re.Match[str]) -> Span | None:
    digits = _NOT_DIGIT.sub("", match["value"])
    area, group, serial = digits[:3], digits[3:5], digits[5:]
    never_issued = area in ("000", "666") or group == "00" or serial == "0000"
    # Numbers from 900 up are not issued either, but one that is called an SSN is meant as one.
    if never_issued or (area >= "900" and match.start() == match.start("value")):
        return None
    return match.span("value") if stands_alone(match.string, *match.span("value")) else None


_DASH = "[\u2010-\u2013-]"
SSNS = [
    Shape("US_SSN", rf"\b\d{{3}}{_DASH}\d\d{_DASH}\d{{4}}\b", _ssn, sequel="[.-]"),
    Shape(
        "US_SSN",
        r"\b\d{3}[ .-]?\d\d[ .-]?\d{4}\b",
        _ssn,
        cue=r"(?i:(?:\b|_)ssn|social[ _-]?security)[^\d]{1,24}",
        sequel="[.-]",
    ),
]


def iban_shape() -> Shape:
    from stdnum import iban, numdb

    def judge(match: re.Match[str]) -> Span | None:
        in_a_uuid = "-" in match[0] and "-" in before(match, 1) + match.string[match.end() : match.end() + 1]
        return match.span() if not in_a_uuid and iban.is_valid(match[0], check_country=False) else None

    registry = numdb.get("iban")
    countries = defaultdict(list)
    for country in map("".join, product(ascii_uppercase, repeat=2)):
        if layout := registry.info(country)[0][1].get("bban"):
            countries[sum(map(int, re.findall(r"\d+", layout)))].append(country)
    # Only capitals may have a space after them, or a stream would hold "is " and "to ".
    layouts = [
        rf"(?:(?i:{'|'.join(codes)})|(?:{'|'.join(codes)}) )\d\d(?:[ \xa0-]?[A-Za-z0-9]){{{length}}}"
        for length, codes in countries.items()
    ]
    return Shape("IBAN", rf"\b(?:{'|'.join(layouts)})\b", judge)
