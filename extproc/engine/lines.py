"""A value of several lines, such as a private key, hides its own layout behind its stand-in.

The model would drop a reader's line numbers, undo a tool's escapes and mark each line of a patch. It can't
do that to lines that it never sees, so it is done for it, by what stands before the stand-in on its line.
"""

import re

_BREAK = re.compile(r"\n|\\n")
# As `grep -n`, `cat -n` and the coding agents' file readers write them. An indent after one is the file's.
_NUMBERED = re.compile(r"(?:(?P<file>\S{1,200}?)[:-]|L)?? *\d+(?P<sign>[\t→-]| ?\| ?|:(?: (?=(?:  )*(?! )))?)")
# A diff's, and not a list's bullet.
_MARKER = re.compile(r"\+|-(?! \S)")
_LAST_QUOTE = re.compile(r"""(\\*+)["'][^"']*+\Z""")


class Lines(str):
    __slots__ = ("quoting", "takes_marker", "unquoted")

    #: How deep in quoted strings it was found.
    quoting: int
    #: The value with one level of escapes undone.
    unquoted: str
    takes_marker: bool

    def placed(self, line: str) -> str:
        """Return the value as it must be written after `line`."""
        value = self.unquoted if _quoting(line) < self.quoting else str(self)
        return value.replace("\n", "\n" + line[0]) if self.takes_marker and _MARKER.match(line) else value


def has_lines(value: str) -> bool:
    return len(_BREAK.findall(value)) > 1


def lifted(found: tuple[str, str], unescaped: tuple[str, str]) -> Lines:
    """Take the value out of its place. Each pair is the line up to the value, and the value."""
    value, takes_marker = _without_margin(*found)
    lines = Lines(value)
    lines.takes_marker = takes_marker
    lines.quoting = 0 if "\n" in value else _quoting(found[0])
    lines.unquoted = _without_margin(*unescaped)[0] if lines.quoting else value
    return lines


def _quoting(line: str) -> int:
    quote = _LAST_QUOTE.search(line)
    return 0 if quote is None else 1 + len(quote[1]).bit_length()


def _without_margin(line: str, value: str) -> tuple[str, bool]:
    """Return the value less its line numbers and a diff's markers, and whether a marker is foreign to it."""
    breaks = value.count("\n")
    if numbered := _NUMBERED.match(line):
        file = f"{re.escape(numbered['file'])}[:-]" if numbered["file"] else "L?"
        sign = "[:-]" if numbered["sign"] in ":-" else re.escape(numbered["sign"])
        bare, count = re.subn(rf"\n{file} *\d+{sign}", "\n", value)
        if count == breaks:
            line, value = line[numbered.end() :], bare
    if not _MARKER.match(line):
        return value, True
    if value.count("\n" + line[0]) == breaks:
        return value.replace("\n" + line[0], "\n"), True
    return value, False
