"""Phone numbers of any country.

A number with a country code is checked against that country's plan. A national one has no checksum and could
be from anywhere, so it needs either a layout that only phone numbers have, or a word that says what it is.
"""

import re

from extproc.checks.pii.accounts import stands_alone
from extproc.checks.pii.phone_words import LABEL_AFTER, is_identifier, is_named
from extproc.checks.shapes import Shape, Span, before

_GAP = "[ .\xa0\u2010-\u2013-]"
_NEXT_DIGIT = rf"(?:(?:{_GAP}|\){_GAP}?|{_GAP}?\(|/| [/-] )?\d)"
_EXTENSION = r"(?: ?(?i:x|ext\.? ?)\d{1,6})?"
_ENDS_IN_EXTENSION = re.compile(_EXTENSION + r"\Z")
_DIGITS = re.compile(r"\d+")

_NOT_A_PHONE = re.compile(
    r"(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d(?: .*)?|"
    r"[0-3]?\d([./-])[0-3]?\d\2(?:(?:19|20)\d\d|\d\d(?= |$))(?: .*)?|"
    r"(?:19|20)\d\d ?[/–-] ?(?:19|20)\d\d|\d+\.\d+|\d{3}-\d\d-\d{4}|(?:\d ){3}.*|"
    r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.|$)){4}"
)
# Layouts that need no word beside them.
_NATIONAL_LAYOUT = re.compile(
    r"""
      0[1-9]\d{0,3}[ /-]\d{3,4}([ -])\d{3,4}     # a trunk prefix, then groups: 020 7946 0958, 03-1234-5678
    | 0[1-9]\d{0,2}([ .-])\d{2,3}(?:\2\d\d){2,3} # or pairs: 06 12 34 56 78, 044 668 18 00
    | 0[1-9]\d{0,3}[ /-]\d{6,8}                  # or one block: 07700 900123
    | 0[1-9]\d?-\d{3}\ \d\d\ \d\d                # 08-123 45 67
    | \(0?[1-9]\d{1,3}\)\ ?\d{3,5}[ -]\d{3,4}    # an area code in brackets: (11) 91234-5678
    | \(0\d{1,4}\)\ ?\d{3,8}(?:[ -]\d{2,4}){0,2}
    | 1[3-9]\d[ -]\d{4}[ -]\d{4}                 # China
    | 8\ ?\(\d{3}\)\ ?\d{3}[ -]\d\d[ -]\d\d      # Russia
    """,
    re.VERBOSE,
)
_NORTH_AMERICAN_AND_MORE = re.compile(r"\(?\d{3}\W{1,2}\d{3}[.-]\d{4} ")
_JOINED_LEFT = re.compile(rf"(?:\d(?:{_GAP}|[:/)]|\){_GAP}|{_GAP}?\()|[+/\\])\Z")
# Most of the same in a form that RE2 can test, so that a table of numbers is one candidate a row.
_RUN_START = r"(?:^|[^\d .:/+-]|(?:^|\D)[ .:-])"
_JOINED_RIGHT = re.compile(r"[ .:/-]?\d|[%_]|[A-Za-z]")
_SEQUEL = f"(?:[ .:/-]|{LABEL_AFTER})"


def _without_extension(written: str) -> str:
    return _ENDS_IN_EXTENSION.sub("", written)


def _international(match: re.Match[str]) -> Span | None:
    import phonenumbers

    text, number = match.string, _without_extension(match[0])
    if before(match, 1).isalnum() and before(match, 1).isascii():
        return None
    groups = list(_DIGITS.finditer(number))
    possible = None
    # What follows a number after a space may be a date or a count, so shorter readings are tried too.
    for last in reversed(groups):
        written = number[: last.end()]
        digits = "".join(_DIGITS.findall(written.replace("(0)", ""))).removeprefix("00")
        if len(digits) < 8:
            break
        is_whole = last is groups[-1]
        if (not is_whole and number[last.end()] not in " /") or re.fullmatch(r"\+\d+\.\d{1,8}", written):
            continue
        end = match.end() if is_whole else match.start() + last.end()
        try:
            parsed = phonenumbers.parse(f"+{digits}")
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_possible_number_with_reason(parsed) != phonenumbers.ValidationResult.IS_POSSIBLE:
            continue
        if _NOT_A_PHONE.fullmatch(written[1:]) and written.count("-") == 2:
            continue
        if phonenumbers.is_valid_number(parsed):
            return _balanced(text, match.start(), end)
        if number[0] != "0" and len(digits) >= 10 and "." not in written:
            possible = possible or _balanced(text, match.start(), end)
    return possible or (match.span() if is_named(match) else None)


def _balanced(text: str, start: int, end: int) -> Span:
    """Leave out an opening bracket that belongs to the sentence."""
    return start + (text[start] == "(" and ")" not in text[start:end]), end


def _north_american(match: re.Match[str]) -> Span | None:
    if is_identifier(match) or not stands_alone(match.string, *match.span()):
        return None
    # Three numbers with spaces between them may be a row of a table.
    if re.fullmatch(r"[\d ]+", match[0]) and (
        _JOINED_LEFT.search(before(match, 3)) or _JOINED_RIGHT.match(match.string, match.end())
    ):
        return None
    return match.span()


def _national(match: re.Match[str]) -> Span | None:
    text = match.string
    start, end = _balanced(text, *match.span("value"))
    number = _without_extension(text[start:end]).replace("\xa0", " ")
    if _JOINED_LEFT.search(before(match, 3)) or _NOT_A_PHONE.fullmatch(number):
        return None
    digits = sum(map(str.isdigit, number))
    has_layout = 9 <= digits <= 12 and _NATIONAL_LAYOUT.fullmatch(number)
    if _JOINED_RIGHT.match(text, end):
        return (start, end) if has_layout and text[end] == " " and is_named(match) else None
    if digits > 13 or number.count("(") != number.count(")") or _NORTH_AMERICAN_AND_MORE.match(number):
        return None
    if has_layout and not is_identifier(match):
        return start, end
    return (start, end) if is_named(match) else None


PHONES = [
    Shape(
        "PHONE",
        rf"(?:\(?\+\(?[1-9]|\b00[1-9]\d{{0,2}}[ -]\d){_NEXT_DIGIT}{{6,16}}{_EXTENSION}\b",
        _international,
        sequel=_SEQUEL,
    ),
    Shape(
        "PHONE",
        rf"(?:\b(?:00)?1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|\b[1-9]\d\d{_GAP})\d{{3}}{_GAP}\d{{4}}{_EXTENSION}\b",
        _north_american,
        sequel=_SEQUEL,
    ),
    Shape("PHONE", rf"(?:\(|\b)\d{_NEXT_DIGIT}{{5,13}}{_EXTENSION}\b", _national, _RUN_START, _SEQUEL),
]
