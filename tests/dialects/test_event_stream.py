import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.dialects.document import TooLarge, Unreadable
from extproc.dialects.event_stream import EventStream
from tests.support.aws import converse_text, cut, frame, header, read_frames, wrap

FRAMES = converse_text("é🙂", "two")
BODY = b"".join(FRAMES)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.just(range(len(BODY))) | st.lists(st.integers(0, len(BODY)), max_size=12))
def test_every_frame_comes_once_however_the_bytes_are_cut(places):
    framer = EventStream(1000)
    frames = [each for piece in cut(BODY, places) for each in framer.feed(piece)] + framer.finish()
    assert tuple(each.raw for each in frames) == FRAMES
    assert [(each.name, *each.value) for each in frames] == read_frames(BODY)


def test_a_rewritten_frame_keeps_its_headers_of_every_type():
    sizes = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
    others = b"".join(b"\1" + bytes([97 + kind, kind]) + b"\7" * size for kind, size in sizes.items())
    headers = others + b"\1z\6\0\2\xff\xfe" + header(":event-type", "note")
    framer = EventStream(1000)
    (read,) = framer.feed(wrap(headers, b'{"text": "old"}'))
    read.value[0]["text"] = "new 🙂"
    assert read.name == "note"
    assert read_frames(framer.render(read)) == [("note", {"text": "new 🙂"})]
    assert headers in framer.render(read)


def test_a_flipped_bit_anywhere_is_noticed():
    good = frame("note", text="hello")
    for place in range(len(good)):
        with pytest.raises(Unreadable):
            EventStream(1000).feed(good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :])


@pytest.mark.parametrize("headers", [b"\5ab", b"\1a\x0a", b"\1a\7\0\x09short", b"\1a\7\0"])
def test_malformed_headers_are_unreadable(headers):
    with pytest.raises(Unreadable, match="headers"):
        EventStream(1000).feed(wrap(headers, b"{}"))


def test_a_frame_over_the_limit_is_refused_by_its_length_alone():
    with pytest.raises(TooLarge):
        EventStream(1000).feed(frame("note", text="x" * 1000)[:12])


def test_a_frame_that_breaks_off_is_dropped():
    framer = EventStream(1000)
    assert [each.raw for each in framer.feed(FRAMES[0] + FRAMES[1][:-1])] == [FRAMES[0]]
    assert framer.finish() == []
