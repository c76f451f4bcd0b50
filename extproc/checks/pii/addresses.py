"""Email and IP addresses."""

import ipaddress
import re

from extproc.checks.shapes import Shape, Span, before

# Latin, Greek and Cyrillic. In scripts without spaces, nothing would show where an address begins.
_ACCENTED = "À-ÖØ-öø-ɏͰ-ԯḀ-ỿ"
_LETTER = f"A-Za-z{_ACCENTED}"
_LOCAL_PART = rf"(?:\b\w|[{_ACCENTED}])[\w{_ACCENTED}.%+'-]{{0,63}}"
_AT_DOMAIN = rf"@(?:[{_LETTER}0-9][{_LETTER}0-9-]*\.)+(?:xn--[a-z0-9-]*[a-z0-9]|[{_LETTER}]{{2,}})"
_ENDS_IN_LOCAL_PART = re.compile(rf"{_LOCAL_PART}\Z", re.ASCII)
_STRING_PREFIX = re.compile(r"[bfru]{1,2}'|.*\.\.+")
# As in logo@2x.png. None of them is a top-level domain.
_FILE_TYPE = re.compile(r"(?i)\.(?:avif|css|gif|html|ico|jpe?g|js|json|pdf|png|service|svg|txt|webp|ya?ml)\Z")


def _email(match: re.Match[str]) -> Span | None:
    text, at = match.string, match.start()
    local = _ENDS_IN_LOCAL_PART.search(text, max(0, at - 64), at)
    is_call = text.startswith("(", match.end()) and len(match[0].partition(".")[0]) <= 3
    if not local or local[0] == "git" or is_call or _FILE_TYPE.search(match[0]):
        return None
    noise = _STRING_PREFIX.match(local[0])
    start = local.start() + (noise.end() if noise else 0)
    return (start, match.end()) if start < at else None


EMAIL = Shape(
    "EMAIL",
    _AT_DOMAIN,
    _email,
    held=_LOCAL_PART + _AT_DOMAIN,
    trigger=rf"[\w{_ACCENTED}.%+'-]@[{_LETTER}0-9.-]+\.[{_LETTER}]{{2}}",
)

_VERSION = re.compile(r"(?i:\b(?:version|ver|v|release|build|section|firmware)\W{0,4}|[=~<>]=|\d\.)\Z")
_FIFTH_PART = re.compile(r"\.\d")
_QUAD = r"\d{1,3}(?:\.\d{1,3}){3}"


def _ipv4(match: re.Match[str]) -> Span | None:
    if _VERSION.search(before(match, 16)) or _FIFTH_PART.match(match.string, match.end()):
        return None
    return match.span() if all(int(part) <= 255 for part in match[0].split(".")) else None


IPV4 = Shape("IPV4", rf"\b{_QUAD}\b", _ipv4, sequel=r"\.")

_GROUP = "[0-9A-Fa-f]{1,4}"
_MORE_GROUPS_BEFORE = re.compile(rf"(?:\b{_GROUP}|:):\Z", re.ASCII)
_MORE_GROUPS_AFTER = re.compile(r":[0-9A-Fa-f]")


def _ipv6(match: re.Match[str]) -> Span | None:
    text, value = match.string, match[0]
    if _MORE_GROUPS_BEFORE.search(before(match, 6)) or _MORE_GROUPS_AFTER.match(text, match.end()):
        return None
    groups = [group for group in value.split(":") if group]
    # Slices (`a[10::2]`) and scoped names (`Face::add`) are valid addresses too.
    if len(groups) < 2 or not re.search(r"\d", value) or (len(groups) < 8 and len(groups[0]) < 4):
        return None
    try:
        ipaddress.IPv6Address(value)
    except ValueError:
        return None
    return match.span()


IPV6 = Shape(
    "IPV6",
    rf"(?:\b|::){_GROUP}::?(?:{_GROUP}::?){{0,6}}(?:(?:{_QUAD}|{_GROUP})\b|\B)",
    _ipv6,
    sequel=":",
    trigger=rf"[0-9A-Fa-f]{{4}}::|::[0-9A-Fa-f]{{4}}|:{_GROUP}::|(?::{_GROUP}){{6}}",
)
