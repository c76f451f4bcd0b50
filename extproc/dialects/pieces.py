"""A text that is stored as the pieces in which it was streamed, so that a match may lie across several."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from extproc.dialects.document import dumps
from extproc.dialects.reading import Reading
from extproc.dialects.segments import Segment


class _Piece:
    """Stands for a piece's text in the document. It is cut when that is encoded, once the borders have moved."""

    def __init__(self, whole: str, span: dict[str, int], own: str | None) -> None:
        self._whole = whole
        self._span = span
        self._own = own

    def __bytes__(self) -> bytes:
        span = self._span
        straddled = span["start"] != span["after_start"] or span["before_end"] != span["end"]
        if self._own is not None and not straddled:
            return dumps(self._own)
        # A mask that lies across a border goes in the piece where it begins.
        return dumps(self._whole[span["after_start"] : span["end"]])


class _Whole(Segment):
    pieces: Sequence[tuple[Segment, dict[str, Any]]] = ()

    def write(self, text: str) -> None:
        for piece, span in self.pieces:
            now = piece.holder[piece.key]
            piece.holder[piece.key] = _Piece(text, span, None if now == piece.text else now)


def read_together(found: Reading, pieces: Sequence[Segment]) -> None:
    """Read segments as one text too. Each is still read alone, since they may never have been one."""
    if len(pieces) < 2:
        return
    whole = _Whole({}, "", "".join(piece.text for piece in pieces), pieces[0].kind)
    ends = list(accumulate(len(piece.text) for piece in pieces))
    spans = [
        {"start": start, "after_start": start, "before_end": end, "end": end}
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    whole.pieces = list(zip(pieces, spans, strict=True))
    found.segments.append(whole)
    for span in spans:
        # Inside a mask, a start moves to its beginning and an end to its end; elsewhere they stay together.
        found.points(span, "start", "after_start", whole)
        found.points(span, "before_end", "end", whole)
