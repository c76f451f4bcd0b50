"""Keep citations pointing at the same words when the text before them is masked."""

from collections.abc import Callable, Iterable
from functools import cache

from extproc.dialects.reading import Offset
from extproc.dialects.segments import Channel, Segment
from extproc.engine.rewrite import Rewrite


def move_offsets(offsets: Iterable[Offset], rewrite_of: Callable[[Segment | Channel], Rewrite | None]) -> bool:
    """Move the offsets into texts that have changed, and say whether any field is different now."""

    @cache
    def map_for(target: Segment | Channel, in_bytes: bool) -> Rewrite | None:
        rewrite = rewrite_of(target)
        return rewrite.in_bytes() if rewrite and in_bytes else rewrite

    changed = False
    for holder, key, target, is_end, in_bytes, quote in offsets:
        if (rewrite := map_for(target, in_bytes)) is None:
            continue
        old, holder[key] = holder[key], rewrite.forward(holder[key], is_end)
        changed |= holder[key] != old
        if quote is not None:
            # Cut from the masked text, since a match that the quote's border cuts would not be found in it.
            start = holder.get(quote[0])
            words = rewrite.text[start if type(start) is int else 0 : holder[key]]
            words = words.encode("latin-1").decode("utf-8", "ignore") if in_bytes else words
            changed |= holder[quote[1]] != words
            holder[quote[1]] = words
    return changed
