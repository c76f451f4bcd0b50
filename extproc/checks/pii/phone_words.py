"""The words around a number that say whether it is a phone's."""

import re

from extproc.checks.shapes import before

# A few islands have six digits, for which "call" is not enough unless they come in pairs.
_SIX_DIGITS = re.compile(r"(?!\d\d \d\d \d\d)(?:\D*\d){6}")

_PHONE_WORDS = (
    r"(?:cell|tele|home|work)?phones?|phoned|tel|tlf|ph|mob|mobiles?|cell|cellular|fax|landline|hotline|"
    r"helpline|whatsapp|sms|viber|voicemail|pager|msisdn|t[eé]l[eé][fp]h?on\w*|tél|telefoon\w*|tlfno|"
    r"m[oó]vil|celular|cellulare|telem[oó]vel|portable|handy\w*|mobil(?:nummer)?|rufnummer|puhelin\w*|тел|"
    r"телефон\w*|моб|τηλ\w*|هاتف|جوال|טלפון|फ़?ोन|मोबाइल|điện thoại"
)
_CALLING_WORDS = (
    r"call|calling|called|dial|dialed|dialled|ring|text|texted|texting|messages?|reachable|contact|"
    r"(?:desk|office)(?=:)|answering|(?:reach|reached|answer|answers) (?:me|us|him|her|them|at|on)|"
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
_FEW_WORDS = re.compile(r"(?:[ ,'’-]{1,2}[^\W\d]+){0,5}[ :*\"'“]{1,5}")
# Before digits with no layout, which could be any count or identifier: only words that lead to a number.
_LEADING_WORDS = (
    "at|on|to|is|was|me|us|him|her|them|my|back|or|and|no|nr|num|numbers?|registered|primary|home|work|"
    "ist|unter|mich|es|al|est|le|au|moi|è|é"
)
_DIRECTLY = re.compile(rf"(?:[\W\d]|\b(?:{_LEADING_WORDS})\b)*")
_ROUND = re.compile(r"[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000")
# Names of other numbers. The first set outweighs a layout; the second only a word such as "call".
_IDENTIFIER = (
    r"\b(?:invoice|serial|tracking|isbn|sku|imei|(?:order|account|ticket|part|case)(?= ?(?:#|number|no|id)))"
    r"(?: (?:number|no|id|is))*\W{0,4}\Z|[$€£¥]\Z"
)
_IS_IDENTIFIER = re.compile(_IDENTIFIER)
_OTHER_NUMBER = re.compile(
    _IDENTIFIER + r"|\b(?:order|account|acct|card|ticket|reference|ref|id|zip|postcode|licen[cs]e|passport|ssn|"
    r"pin|code|version|price|total|amount|timestamp|date|ip)(?: (?:number|no|is))*\W{0,4}\Z"
)
_LABELS = "office|fax|mobile|cell|home|work|phone|tel"
LABEL_AFTER = rf"(?i:[ -]{{1,3}}\(?(?:{_LABELS})| is my (?:number|{_LABELS}))"
_LABELLED = re.compile(LABEL_AFTER + r"\b")
_WORD_JOIN = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


def is_named(match: re.Match[str]) -> bool:
    """Return whether the words around a number say that it is a phone's."""
    left = _WORD_JOIN.sub(" ", before(match, 56)).lower()
    if _OTHER_NUMBER.search(left[-32:]):
        return False
    is_plain = match["value"].isdigit() or _ROUND.fullmatch(match["value"])
    label = _LABELLED.match(match.string, match.end())
    # Not as in "1200000 mobile users".
    if label and not (is_plain and match.string.startswith(" ", label.end()) and " is " not in label[0]):
        return True
    cues = [(_PHONE_WORD, _SAME_SENTENCE)]
    if not _SIX_DIGITS.fullmatch(match["value"]):
        cues.append((_CALLING_WORD, _FEW_WORDS))
    return any(
        between.fullmatch(left, word.end()) and (not is_plain or _DIRECTLY.fullmatch(left, word.end()))
        for words, between in cues
        for word in words.finditer(left)
    )


def is_identifier(match: re.Match[str]) -> bool:
    return bool(_IS_IDENTIFIER.search(before(match, 32).lower()))
