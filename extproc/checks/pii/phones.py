"""Phone numbers of any country.

A number with a country code is checked against that country's plan. A national one has no checksum and could
be from anywhere, so it needs either a layout that only phone numbers have, or a word that says what it is.
"""

import re

from extproc.checks.pii.accounts import stands_alone
from extproc.checks.shapes import Shape, Span, before

_GAP = "[ .\xa0\u2010-\u2013-]"
_NEXT_DIGIT = rf"(?:(?:{_GAP}|\){_GAP}?|{_GAP}?\(|/| [/-] )?\d)"
_EXTENSION = r"(?: ?(?i:x|ext\.? ?)\d{1,6})?"
_ENDS_IN_EXTENSION = re.compile(_EXTENSION + r"\Z")
_DIGITS = re.compile(r"\d+")
# A few islands have six digits, which only a word such as "phone" vouches for.
_SHORTEST_DIALLED = 7

_PHONE_WORDS = (
    r"(?:cell|tele|home|work)?phones?|phoned|tel|tlf|ph|mob|mobiles?|cell|cellular|fax|landline|hotline|"
    r"helpline|whatsapp|sms|viber|voicemail|pager|msisdn|t[eé]l[eé][fp]h?on\w*|tél|telefoon\w*|tlfno|"
    r"m[oó]vil|celular|cellulare|telem[oó]vel|portable|handy\w*|mobil(?:nummer)?|rufnummer|puhelin\w*|тел|"
    r"телефон\w*|моб|τηλ\w*|هاتف|جوال|טלפון|फ़?ोन|मोबाइल|điện thoại"
)
_CALLING_WORDS = (
    r"call|calling|called|dial|dialed|dialled|ring|text|texted|texting|messages?|reachable|contact|desk|office|"
    r"answering|(?:reach|reached|answer|answers) (?:me|us|him|her|them|at|on)|"
    r"(?:my|his|her|your|our|their|new|home|work|contact) number|anruf\w*|ruf\w*|erreich\w*|appel\w*|"
    r"joindre|ll[aá]m[ae]\w*|lig(?:ue|ar)|chiam\w*|bel|звони\w*|позвони\w*"
)
_PHONE_WORD = re.compile(
    rf"\b(?:{_PHONE_WORDS})\b|(?:电话|電話|手机|手機|携帯|致电|传真|전화|휴대폰|연락처|โทร)[^\W\d]{{0,4}}|[☎📞📱]"
)
_CALLING_WORD = re.compile(rf"\b(?:{_CALLING_WORDS})\b")
# What may stand between a word and its number. After "phone": the rest of the sentence, or of a label.
_SAME_SENTENCE = re.compile(r"(?:[^\n]*:)?\s{0,4}(?:(?!\w\w[.!?] [^\W\d])[^\n])*")
# After a word such as "call", which has other meanings: a few plain words.
_FEW_WORDS = re.compile(r"(?:[ ,'’-]{1,2}[^\W\d]+){0,5}[ :]{1,3}")
# Before digits with no layout, which could be any count or identifier: only words that lead to a number.
_LEADING_WORDS = (
    "at|on|to|is|was|me|us|him|her|them|my|back|or|and|no|nr|num|numbers?|registered|primary|home|work|"
    "ist|unter|mich|es|al|est|le|au|moi|è|é"
)
_DIRECTLY = re.compile(rf"(?:[\W\d]|\b(?:{_LEADING_WORDS})\b)*")
_ROUND = re.compile(r"[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000")
_OTHER_NUMBER = re.compile(
    r"\b(?:order|invoice|account|acct|card|ticket|case|reference|ref|id|serial|tracking|zip|postcode|isbn|"
    r"licen[cs]e|passport|ssn|imei|pin|code|version|price|total|amount|timestamp|time|date|sku|ip)\b"
    r"(?: (?:number|no|is))*\W{0,4}\Z|[$€£¥#=*^]\Z(?<![a-z]=)"
)
_LABELS = "office|fax|mobile|cell|home|work|phone|tel"
_LABEL_AFTER = rf"(?i:[ -]{{1,3}}\(?(?:{_LABELS})| is my (?:number|{_LABELS}))"
_LABELLED = re.compile(_LABEL_AFTER + r"\b")
_WORD_JOIN = re.compile(r"(?<=[a-z])(?=[A-Z])|_")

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
    | 0[1-9]\d{1,3}[ /]\d{6,8}                   # or one block: 07700 900123
    | 0[1-9]\d?-\d{3}\ \d\d\ \d\d                # 08-123 45 67
    | \(0?[1-9]\d{1,3}\)\ ?\d{3,5}[ -]\d{3,4}    # an area code in brackets: (11) 91234-5678
    | \(0\d{1,4}\)\ ?\d{3,8}(?:[ -]\d{2,4}){0,2}
    | 1[3-9]\d[ -]\d{4}[ -]\d{4}                 # China
    | 8\ ?\(\d{3}\)\ ?\d{3}[ -]\d\d[ -]\d\d      # Russia
    """,
    re.VERBOSE,
)
_JOINED_LEFT = re.compile(rf"(?:\d(?:{_GAP}|[:/)]|\){_GAP}|{_GAP}?\()|[+/\\])\Z")
# Most of the same in a form that RE2 can test, so that a table of numbers is one candidate a row.
_RUN_START = r"(?:^|[^\d .:/+-]|(?:^|\D)[ .:-])"
_JOINED_RIGHT = re.compile(r"[ .:/-]?\d|[%_]|[A-Za-z]")
_SEQUEL = f"(?:[ .:/-]|{_LABEL_AFTER})"


def _is_named(match: re.Match[str]) -> bool:
    """Return whether the words around a number say that it is a phone's."""
    left = _WORD_JOIN.sub(" ", before(match, 56)).lower()
    if _OTHER_NUMBER.search(left[-32:]):
        return False
    if _LABELLED.match(match.string, match.end()):
        return True
    is_plain = match["value"].isdigit() or _ROUND.fullmatch(match["value"])
    cues = [(_PHONE_WORD, _SAME_SENTENCE)]
    if sum(map(str.isdigit, match["value"])) >= _SHORTEST_DIALLED:
        cues.append((_CALLING_WORD, _FEW_WORDS))
    return any(
        between.fullmatch(left, word.end()) and (not is_plain or _DIRECTLY.fullmatch(left, word.end()))
        for words, between in cues
        for word in words.finditer(left)
    )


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
    return possible or (match.span() if _is_named(match) else None)


def _balanced(text: str, start: int, end: int) -> Span:
    """Leave out an opening bracket that belongs to the sentence."""
    return start + (text[start] == "(" and ")" not in text[start:end]), end


def _north_american(match: re.Match[str]) -> Span | None:
    left = before(match, 32).lower()
    if _OTHER_NUMBER.search(left) or not stands_alone(match.string, *match.span()):
        return None
    # Three numbers with spaces between them may be a row of a table.
    if re.fullmatch(r"[\d ]+", match[0]) and (
        _JOINED_LEFT.search(left) or _JOINED_RIGHT.match(match.string, match.end())
    ):
        return None
    return match.span()


def _national(match: re.Match[str]) -> Span | None:
    text = match.string
    start, end = _balanced(text, *match.span("value"))
    if _JOINED_LEFT.search(before(match, 3)) or _JOINED_RIGHT.match(text, end):
        return None
    number = _without_extension(text[start:end]).replace("\xa0", " ")
    digits = sum(map(str.isdigit, number))
    if digits > 13 or number.count("(") != number.count(")") or _NOT_A_PHONE.fullmatch(number):
        return None
    has_layout = 9 <= digits <= 12 and _NATIONAL_LAYOUT.fullmatch(number)
    if has_layout and not _OTHER_NUMBER.search(before(match, 32).lower()):
        return start, end
    return (start, end) if _is_named(match) else None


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
