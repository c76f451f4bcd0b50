import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.dialects.document import TooLarge, Unreadable
from extproc.dialects.json_array import JsonArray

TEXT = st.text('"\\{}[],é🙂 a')
ELEMENTS = st.lists(st.dictionaries(TEXT, st.recursive(TEXT, lambda inner: st.lists(inner, max_size=2)), max_size=2))


def frames(*chunks, limit=1 << 20):
    framer = JsonArray(limit)
    return [frame for chunk in chunks for frame in framer.feed(chunk)] + framer.finish()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ELEMENTS, st.sampled_from([None, 1]), st.integers(1, 60))
def test_any_cut_gives_each_element_once_and_every_byte(elements, indent, size):
    data = json.dumps(elements, indent=indent, ensure_ascii=False).encode() + b"\n"
    found = frames(*(data[start : start + size] for start in range(0, len(data), size)))
    assert [frame.value[0] for frame in found] == [*elements, "[DONE]"]
    assert b"".join(frame.raw for frame in found) == data


def test_an_element_leaves_without_waiting_for_the_next():
    framer = JsonArray(100)
    assert [frame.raw for frame in framer.feed(b'[{"a": 1}\n')] == [b'[{"a": 1}\n']
    assert [frame.value for frame in framer.feed(b',\r\n{"b": 2},{"c": 3}')] == [[{"b": 2}], [{"c": 3}]]


def test_one_object_is_one_frame():
    assert [frame.value for frame in frames(b'{"error"', b": {}}")] == [[{"error": {}}]]


def test_an_element_that_breaks_off_is_dropped():
    assert [frame.value for frame in frames(b'[{"a": 1},{"text": "kim.l')] == [[{"a": 1}]]


@pytest.mark.parametrize("data", [b'["text"]', b"[{}]{}", b"[{} {}]", b"[{a}]", b"data: {}\n\n", b"{}{}"])
def test_anything_else_is_unreadable(data):
    with pytest.raises(Unreadable):
        frames(data)


def test_an_element_has_a_limit():
    with pytest.raises(TooLarge):
        frames(b'[{"a": "', b"x" * 200, limit=100)
