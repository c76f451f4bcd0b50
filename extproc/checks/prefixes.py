"""From an RE2 pattern, the pattern of its unfinished matches: what a stream has to hold."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<flags>\(\?(?P<on>[imsU]*)(?:-(?P<off>[imsU]+))?(?P<scope>[:)]))
    | (?P<open>\((?:\?P?<\w+>)?)
    | (?P<close>\))
    | (?P<bar>\|)
    | (?P<repeat>(?:[*+?]|\{(?P<least>\d+)(?P<comma>,(?P<most>\d*))?\})\??)
    | (?P<assertion>[$^]|\\[bBAz])
    | (?P<atom>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]
        | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\. | .)
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)


class _Piece(NamedTuple):
    whole: str
    #: Matches each non-empty start of a match. None if the piece never consumes a character.
    begun: str | None


def prefixes(pattern: str) -> str:
    """Return a pattern for every non-empty start of a match of the valid RE2 `pattern`, whole matches too.

    Raises ValueError if the pattern matches no character.
    """
    unquoted = _QUOTED.sub(lambda found: found[0] if found[1] is None else re.escape(found[1]), pattern)
    begun = _group(list(_TOKEN.finditer(unquoted))[::-1], frozenset()).begun
    if begun is None:
        raise ValueError("the pattern matches no character")
    return begun


def _group(tokens: list[re.Match[str]], flags: frozenset[str]) -> _Piece:
    """Consume tokens up to the group's end. Flags move onto each atom, so that pieces can be rearranged."""
    branches: list[list[_Piece]] = [[]]
    while tokens and (token := tokens.pop()).lastgroup != "close":
        pieces = branches[-1]
        match token.lastgroup:
            case "flags":
                changed = flags.union(token["on"]).difference(token["off"] or "", "U")
                if token["scope"] == ":":
                    pieces.append(_group(tokens, changed))
                else:
                    flags = changed
            case "open":
                pieces.append(_group(tokens, flags))
            case "bar":
                branches.append([])
            case "repeat":
                pieces[-1] = _repeat(pieces[-1], token)
            case kind:
                text = re.escape(token[0]) if token[0] in "{}" else token[0]
                text = f"(?{''.join(sorted(flags))}:{text})" if flags else text
                pieces.append(_Piece(text, text if kind == "atom" else None))
    sequences = [_sequence(pieces) for pieces in branches]
    begun = "|".join(piece.begun for piece in sequences if piece.begun)
    return _Piece(f"(?:{'|'.join(piece.whole for piece in sequences)})", f"(?:{begun})" if begun else None)


def _repeat(piece: _Piece, token: re.Match[str]) -> _Piece:
    whole = f"(?:{piece.whole}{token[0]})"
    most = "1" if token[0][0] == "?" else (token["most"] if token["comma"] else token["least"])
    if piece.begun is None or most == "0":
        return _Piece(whole, None)
    earlier = f"{piece.whole}{{0,{int(most) - 1}}}" if most else f"{piece.whole}*"
    return _Piece(whole, piece.begun if most == "1" else f"(?:{earlier}{piece.begun})")


def _sequence(pieces: list[_Piece]) -> _Piece:
    rest: str | None = None
    for whole, begun in reversed(pieces):
        if rest is None:
            rest = begun
        elif begun is None:
            rest = whole + rest
        elif begun == whole:
            rest = f"{whole}(?:{rest})?"
        else:
            rest = f"(?:{begun}|{whole}{rest})"
    return _Piece("".join(piece.whole for piece in pieces), rest)
