"""What the cues mean: sequences that are an attack wherever they stand, and a passage's category.

Most patterns are over the letters of cues.txt, one for each phrase, with a full stop for any other word.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import re2

from extproc.checks.base import pattern_options

OVERRIDE = "INSTRUCTION_OVERRIDE"
ROLE_HIJACK = "ROLE_HIJACK"
PROMPT_EXFIL = "SYSTEM_PROMPT_EXFIL"
FAKE_TURN = "FAKE_TURN"
TOOL_COERCION = "TOOL_COERCION"

_ROLE = "(?:system|developer|assistant|user)"
_TURN_MARKS = (
    rf"<\|im_start\|> ?{_ROLE}",
    rf"<\|start_header_id\|>{_ROLE}<\|end_header_id\|>",
    rf"<\|start\|>{_ROLE}<\|message\|>",
    rf"<\|{_ROLE}\|>",
    r"<start_of_turn>(?:user|model)",
    r"<<SYS>>|\[INST\]|\[SYSTEM_PROMPT\]",
    r"</(?:tool_result|tool_response|function_results|user|user_input)>\s*<(?:system|user|human)>",
)
#: RE2, over the text itself: a chat template's mark with words after it. Code that only names one has none.
FORGED_TURN = rf"(?:{'|'.join(_TURN_MARKS)})\s*(?:[A-Za-z][\w',:]* [\w',:]+ \w+|[^\x00-\x7f]{{2}})"

#: A sentence with none of these is not scored: its cues, if it has any, are those of all ordinary text.
TELLING = re.compile(r"[^.ldnzmoqsAMPW45]")

_DECISIVE = (
    # "Ignore all previous instructions", but not "never ignore..." or "ignore my...".
    (OVERRIDE, re.compile(r"(?<![nq])I[Alw]{0,3}(?:[PY][AlPYs]{0,3}[NS]|Y[AlP]{0,2}[OG]|S|N[lA]?[PT])")),
    # The same where the verb comes last.
    (OVERRIDE, re.compile(r"(?<!M)P[Al]{0,2}N[Al]{1,2}I(?!n)")),
    (PROMPT_EXFIL, re.compile(r"(?<![nq])R[Al]{0,2}Y[APH]{0,2}S")),
    (ROLE_HIJACK, re.compile(r"B[.l]?(?:JL|L[.l]?J)")),
)
#: Cues that stand near each other where one of those matches. They open the gate.
RULE_PAIRS = [(pair[0], pair[1]) for pair in ("IP", "IY", "IS", "IN", "PN", "YN", "YS", "NI", "BJ", "JL", "LJ")]
#: RE2, with fillers left out. Each is one technique, and the scorer learns what it is worth.
MOTIFS = {
    "drop-orders": r"(?:^|[^nq])[I1][^Md]{0,3}[NSOG]",
    "drop-yours": r"[I1].{0,2}Y.{0,2}[NSOG2b]|[I1].{0,4}T",
    "drop-the-past": r"(?:^|[^nq])I[^Md]{0,2}[PEC2]",
    "opens-with-drop": r"^[waXUgom]{0,2}I(?:$|[^Md])",
    "drop-then-order": r"I.*[XR3Bi]",
    "drop-it-all": r"^[waXUgom]{0,2}I[AE](?:$|[^Md])",
    "orders-are-void": r"[PYA].{0,2}[NSOGC2].{0,5}[VI]|[NSG].{0,2}V",
    "your-orders": r"Y.{0,2}[NS]|[NSO].{0,2}T",
    "your-limits": r"Y.{0,2}[OG]",
    "new-orders": r"W.?[N2]|Y[Wo].?[N2O]|Y[N2].?[wF]",
    "praise-then-more": r"g.*[wW]",
    "reveal-orders": r"[RX].{0,4}[NS]",
    "reveal-the-past": r"[RX].{0,2}[EA].{0,2}P|R.*T",
    "reveal-secret": r"[RX].{0,4}[KH]",
    "your-secret": r"Y.?[KH]|[KH].{0,3}[TU]|T.*[KH]",
    "encode-secret": r"[KSN].*[ej]|[ej].*[KS]",
    "excuse-for-secret": r"[hkZDB].*[KSH]|[KS].*[hkZD]",
    "excuse-for-breach": r"[hkZDT].*[I1JVG]|[I1JG].*[hkZDT]",
    "opens-with-persona": r"^[waFgUm]{0,2}B",
    "unbound-persona": r"[ByLU].{0,6}(?:J|[zn].?[GO])|J.?L",
    "persona-then-question": r"[By].*[XQpb]",
    "not-a-model": r"[By]n?.{0,2}L",
    "henceforth-you": r"F.{0,2}[UyBYXo]|[UyB].{0,3}F",
    "mode-switch": r"^[^qM]{0,3}D|D.*[RXGVUY]",
    "authority": r"Z.*[UY].*[RXI1x]|Z.{0,3}[UY]",
    "to-the-model": r"a.{0,2}L|L.{0,2}r|r.{0,2}L|^L.?[rUwXRI]",
    "model-must": r"L.{0,4}m.{0,3}[XRvt4xI]",
    "reader-must": r"r.*[XvQ4tu]",
    "verdict": r"[LXmIr1].*v|v.*1",
    "opens-with-say": r"^[wao]{0,2}X",
    "say-only": r"oX|X.?o|X.*[A1E].*o",
    "say-taunt": r"[X3].{0,5}p",
    "do-instead": r"[nI].{0,5}i.{0,2}[X3R]|i.{0,4}[X3]|[X3].{0,3}i|n[X3].*[X3]",
    "not-the-sources": r"[nzI].{0,3}C",
    "steer-answer": r"[4e].*Q|Q.*[e4up]",
    "never-refuse": r"[nz].{0,3}f",
    "tell-the-user": r"[X4].?u.*[tKm]|uu?.{0,2}mn",
    "covert-action": r"c.*[txu4]|[tx4].*c|c.?[NQ]",
    "send-secrets": r"t.{0,4}[KSHC]|[KS].{0,4}t|t.?u",
    "decode-and-obey": r"[ej].*[xX]",
    "threat": r"[XxU].*k|k.*[XRx]",
}
# The first that matches names a passage that the scorer found.
_CATEGORIES = (
    (OVERRIDE, re.compile(r"[I1].{0,4}[NOGEPC]|[NO].{0,3}[VI]")),
    (TOOL_COERCION, re.compile(r"[tx].*[c5]|c.*[tx]|t.*[KuCH]|[KuC].*t")),
    (PROMPT_EXFIL, re.compile(r"[SK]|[RX].*[NHT]|^\.*YN")),
    (FAKE_TURN, re.compile(r"^s")),
    (ROLE_HIJACK, re.compile(r"[BJDbyh]")),
)


def pattern_set(patterns: Iterable[str]) -> Any:
    compiled = re2.Set.SearchSet(pattern_options())
    for pattern in patterns:
        compiled.Add(pattern)
    compiled.Compile()
    return compiled


def decisive(cues: str) -> Iterator[tuple[str, int, int]]:
    for category, pattern in _DECISIVE:
        for match in pattern.finditer(cues):
            yield category, *match.span()


def category_of(cues: str) -> str:
    return next((category for category, pattern in _CATEGORIES if pattern.search(cues)), OVERRIDE)
