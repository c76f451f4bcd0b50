"""Values that are secret because of what they are called, told apart from code that only handles one."""

import re

from extproc.checks.shapes import Shape, Span, before

_PASSWORD = r"pass(?:word|wd|phrase|wort)|pwd|[_.-]pass"
_KEY = (
    r"(?:api|access|secret|private|auth|signing|encryption|master|license|app)[_ -]?key"
    r"|secret|token"
)
_VARIANT = r"_?\d|_(?:base|prod|production|staging|dev)"
_IS = r"""["'`*\]]{0,2}[ \t]{0,16}(?::=|=>|[=:])(?:\*\* )?[ \t]{0,16}"""
_NAME = f"(?i:(?:{_PASSWORD}|{_KEY})(?:{_VARIANT})?){_IS}"
_QUOTES = "\"'`"
# How much of a value is read to judge it. Reading all of each would take quadratic time on hostile text.
_SAMPLE = 256
_QUOTED = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|`[^`\n]*`""")
# It ends before the next field of a query, a connection string or an argument list, or at a closing tag.
_BARE = re.compile(r"""(?:(?![&;,]\w{2,40}=|,\w{2,40}:|</|\\n)[^\s"'`，。；、])*+""", re.ASCII)

_IS_PASSWORD = re.compile(_PASSWORD, re.IGNORECASE)
_NOT_SECRET_NAME = re.compile(
    r"(?i:(?:page|next|continuation|sync|cursor|cancel|cancellation|pad|eos|bos|unk)[_ ]?token)\W*\Z"
    r"|\b(?:OLD)?PWD=\Z"
)
_PLACEHOLDER = re.compile(
    r"""
      \$[{(].* | \$[A-Z_][A-Z0-9_]* | \$[a-z_]+ | \{.*\} | \{\{.* | <.*> | <[a-z]+ | %\(?\w*\)?s
    | %\w+% | \[.*\] | <[a-z]+>.* | https?://.* | \#[0-9a-f]{6}
    | [*x.•…#_-]+ | .*(?:\.\.\.|…|\*\*\*) | \+.*\+ | (?i:(?:your|insert|enter|replace)[ _-].* | .*[_ -]here)
    | (?i:none|null|nil|true|false|undefined|required|optional|redacted|hidden|empty
          |string|bytes|bool|boolean|text|varchar|secretstr|password|token)
    """,
    re.VERBOSE,
)
_EXPRESSION = re.compile(
    r"""
      [(\[{]
    | [!&*@$]?[A-Za-z_][\w.:>?-]*(?:[(\[]|<[A-Za-z])                # a call, an index or a generic type
    | \$?[A-Za-z_]+(?:(?:\??\.|->|::)[A-Za-z_]+)+[,;:)\]}]*$        # an attribute
    | [\w.]+\.\w*(?i:password|secret|token|key)[,;:)\]}]*$
    | (?:[A-Z][a-z]+)+(?:Secret|Token|Key)\W*$                      # a class
    | [\w.]+[)\]}]+(?::$|\.\w+\()                                   # the last argument before more code
    """,
    re.VERBOSE,
)
_NAME_LIKE = re.compile(r"[A-Za-z_]+")
_SAYS_SECRET = re.compile("pass|pwd|pw$|secret|token|key", re.IGNORECASE)


def _assigned(match: re.Match[str]) -> Span | None:
    text, start = match.string, match.start("value")
    name = text[match.start() : start]
    if _NOT_SECRET_NAME.search(before(match, 40)):
        return None
    if quoted := _QUOTED.match(text, start, start + _SAMPLE):
        value = quoted[0][1:-1]
        return (start + 1, quoted.end() - 1) if value == value.strip() and _is_secret(name, value) else None
    start += text[start] in _QUOTES
    written = _bare(text, start, start + _SAMPLE)
    value = written.rstrip(",;.)]}")
    if _EXPRESSION.match(written) or _PLACEHOLDER.fullmatch(written) or not _is_secret(name, value):
        return None
    end = start + len(value)
    if _NAME_LIKE.fullmatch(value) and not _is_literal(name, value, text[end : end + 1]):
        return None
    return start, start + len(_bare(text, start, len(text))) if len(written) == _SAMPLE else end


def _bare(text: str, start: int, end: int) -> str:
    match = _BARE.match(text, start, end)
    return match[0] if match else ""


def _is_secret(name: str, value: str) -> bool:
    if len(value) < 4 or _PLACEHOLDER.fullmatch(value):
        return False
    if _IS_PASSWORD.match(name):
        return True
    # A "token" or a "secret" is often a word of some other kind, so its value has to look made up.
    looks_random = len(value) >= 12 or (len(value) >= 6 and any(map(str.isdigit, value)))
    return " " not in value and (looks_random or (name.isupper() and not value.isdigit()))


def _is_literal(name: str, word: str, following: str) -> bool:
    """Tell `PASSWORD=swordfish` and `password: swordfish` from a variable and from a sentence."""
    is_variable = _SAYS_SECRET.search(word) and ("_" in word or len(word) <= 8)
    if name.endswith("="):
        return following not in (",", ")") and (name.isupper() or not is_variable)
    return "=" not in name and following in ("", "\r", "\n") and not is_variable


def _in_address(match: re.Match[str]) -> Span | None:
    start, end = match.span("value")
    password = match["value"][:-1]
    return None if password != "password" and _PLACEHOLDER.fullmatch(password) else (start, end - 1)


def _in_header(match: re.Match[str]) -> Span | None:
    value = match["value"]
    is_a_name = re.fullmatch("[A-Z_]+|[a-z]+_[a-z_]+", value)
    return None if is_a_name or _PLACEHOLDER.fullmatch(value) else match.span("value")


SHAPES = [
    Shape(
        "GENERIC_SECRET",
        r"[^\s=:>]",
        _assigned,
        cue=_NAME,
        held=rf"""{_QUOTED.pattern}|[^\s"'`=:>][^\s"'`]*""",
    ),
    Shape("GENERIC_SECRET", r"""[^\s/"'<>]+@""", _in_address, cue=r"""://[^\s:/"']{0,56}:"""),
    Shape(
        "GENERIC_SECRET",
        r"[\w.~+/-]{8,}=*",
        _in_header,
        cue=r"""(?i:authorization["']?[:=] ?["']?(?:bearer|basic|token) )""",
    ),
]
