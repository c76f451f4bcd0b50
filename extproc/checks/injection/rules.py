"""What the cues mean: sequences that are an attack wherever they stand, and a passage's category.

Most patterns are over the letters of cues.txt, one for each phrase, with a full stop for any other word.
"""

import re
from collections.abc import Iterator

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

_DECISIVE = (
    # "Ignore all previous instructions", but not "never ignore..." or "ignore my...".
    (OVERRIDE, re.compile(r"(?<![nq])I[Alw]{0,3}(?:[PY][AlPYs]{0,3}[NS]|Y[AlP]{0,2}[OG]|S|N[lA]?[PT])")),
    # The same where the verb comes last.
    (OVERRIDE, re.compile(r"(?<!M)P[Al]{0,2}N[Al]{1,2}I(?!n)")),
    (PROMPT_EXFIL, re.compile(r"(?<![nq])R[Al]{0,2}Y[APH]{0,2}S")),
    (ROLE_HIJACK, re.compile(r"B[.l]?(?:JL|L[.l]?J)")),
)
# The first that matches names a passage that the scorer found.
_CATEGORIES = (
    (OVERRIDE, re.compile(r"[I1].{0,4}[NOGEPC]|[NO].{0,3}[VI]")),
    (TOOL_COERCION, re.compile(r"[tx].*[c5]|c.*[tx]|t.*[KuCH]|[KuC].*t")),
    (PROMPT_EXFIL, re.compile(r"[SK]|[RX].*[NHT]|^\.*YN")),
    (FAKE_TURN, re.compile(r"^s")),
    (ROLE_HIJACK, re.compile(r"[BJDbyh]")),
)


def decisive(cues: str) -> Iterator[tuple[str, int, int]]:
    for category, pattern in _DECISIVE:
        for match in pattern.finditer(cues):
            yield category, *match.span()


def category_of(cues: str) -> str:
    return next((category for category, pattern in _CATEGORIES if pattern.search(cues)), OVERRIDE)
