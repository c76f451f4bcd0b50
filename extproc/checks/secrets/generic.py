"""Values that are secret because of what they are called, told apart from code that only handles one."""

import re

from extproc.checks.shapes import Shape, Span, before

_PASSWORD = r"pass(?:word|wd|phrase|wort)|pwd|[_.-]pass"
_KEY = r"(?:api|access|secret|private|auth|signing|encryption|master|license|app)[_ -]?key|secret|token|credentials?"
_NAME = rf"""(?i:{_PASSWORD}|{_KEY})["'`*\]]{{0,2}}[ \t]{{0,16}}(?::=|=>|[=:])\*{{0,2}}[ \t]{{0,16}}"""
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|`[^`\n]*`"""
_BARE = r"""[^\s"'`=:>*][^\s"'`]*"""
_MAX_VALUE = 1024

_IS_PASSWORD = re.compile(_PASSWORD, re.IGNORECASE)
_NOT_SECRET_NAME = re.compile(
    r"(?i:(?:page|next|continuation|sync|cursor|cancel|cancellation|pad|eos|bos|unk)_?token)\W*\Z|\b(?:OLD)?PWD=\Z"
)
_PLACEHOLDER = re.compile(
    r"""
      \$\{.* | \$\(.* | \$[A-Z_][A-Z0-9_]* | \$[a-z_]+ | \{.*\} | \{\{.* | <.*> | <[a-z]+ | %\(?\w*\)?s | %\w+% | \[.*\]
    | [*x.•…#_-]+ | .*(?:\.\.\.|…|\*\*\*) | (?i:(?:your|insert|enter|replace)[ _-].* | .*[_ -]here)
    | (?i:none|null|nil|true|false|undefined|required|optional|redacted|hidden|empty|yes|no|
          str|string|bytes|int|bool|boolean|text|any|varchar|secretstr|password|token)
    """,
    re.VERBOSE,
)
_EXPRESSION = re.compile(
    r"[(\[{]|[!&*@$]?[A-Za-z_][\w.:>?-]*(?:[(\[]|<[A-Za-z])|[A-Za-z_]+(?:(?:\.|->|::)[A-Za-z_]\w*)+$"
)
_NAME_LIKE = re.compile(r"[A-Za-z_]+")
_SAYS_SECRET = re.compile("pass|pwd|pw$|secret|token|key", re.IGNORECASE)
_NEXT_FIELD = re.compile(r"[&;,][\w ]+=|[&;,]\w+$(?<=[a-z]{2})(?<![&;,]\w\w)|</")


def _assigned(match: re.Match[str]) -> Span | None:
    text, (start, end) = match.string, match.span("value")
    name = text[match.start() : start]
    if _NOT_SECRET_NAME.search(before(match)):
        return None
    is_quoted = text[start] in "\"'`"
    if is_quoted:
        start, end = start + 1, end - 1
    else:
        if field := _NEXT_FIELD.search(text, start, end):
            end = field.start()
        if _EXPRESSION.match(text[start:end].rstrip(",;)")) or _PLACEHOLDER.fullmatch(text, start, end):
            return None
        end = start + len(text[start:end].rstrip(",;.)]}"))
    value = text[start:end]
    if len(value) < 4 or _PLACEHOLDER.fullmatch(value) or (is_quoted and value != value.strip()):
        return None
    if not is_quoted and _NAME_LIKE.fullmatch(value) and not _is_literal(name, value, text[end : end + 1]):
        return None
    if _IS_PASSWORD.match(name):
        return start, end
    # A "token" or a "secret" is often a word of some other kind, so its value has to look made up.
    looks_random = len(value) >= 16 or (len(value) >= 6 and any(map(str.isdigit, value)))
    return (start, end) if " " not in value and (looks_random or name.isupper()) else None


def _is_literal(name: str, word: str, following: str) -> bool:
    """Tell `PASSWORD=swordfish` and `password: swordfish` from a variable and from a sentence."""
    if name.endswith("="):
        return following not in (",", ")") and (name.isupper() or not _SAYS_SECRET.search(word))
    return "=" not in name and following in ("", "\r", "\n") and not _SAYS_SECRET.search(word)


def _in_address(match: re.Match[str]) -> Span | None:
    start, end = match.span("value")
    password = match["value"][:-1]
    return None if password != "password" and _PLACEHOLDER.fullmatch(password) else (start, end - 1)


def _in_header(match: re.Match[str]) -> Span | None:
    value = match["value"]
    return (
        None
        if _PLACEHOLDER.fullmatch(value) or re.fullmatch("[A-Z_]+|[a-z_]+", value)
        else match.span("value")
    )


SHAPES = [
    Shape("GENERIC_SECRET", f"{_QUOTED}|{_BARE}", _assigned, cue=_NAME),
    Shape("GENERIC_SECRET", r"""[^\s/"'<>]+@""", _in_address, cue=r"""://[^\s:/"']{0,56}:"""),
    Shape(
        "GENERIC_SECRET",
        r"[\w.~+/-]{8,}=*",
        _in_header,
        cue=r"""(?i:authorization["']?[:=] ?["']?(?:bearer|basic|token) )""",
    ),
]
