import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from extproc.checks.pattern import Pattern
from extproc.checks.prefixes import prefixes
from tests.support.detectors import assert_streams_alike, build, compiled, findings, values

ATOMS = st.sampled_from(["a", "b", "é", ".", "[ab]", "[^a]", r"\pL", r"\x61", "[[:alpha:]]", r"\Qa.\E", " "])
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map("|".join).map("({})".format),
        st.builds("(?:{}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{1,3}", "{2,}", "+?"])),
        st.builds(str.format, st.sampled_from([r"\b{}", r"{}\b", "{}$", "^{}", "(?i){}", "(?m:^{})"]), inner),
    ),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({"pattern": r"EMP-\d{4}"}, "é🙂 EMP-1234, EMP-12, EMP-99999", ["EMP-1234", "EMP-9999"]),
        ({"pattern": 300}, "300 Spartans", ["300"]),
        ({"pattern": r"x*"}, "axxb", ["xx"]),
        ({"pattern": r"\d+", "max_length": 4}, "1234567890", ["1234", "5678", "90"]),
        ({"pattern": r"<.*?>", "max_length": 5}, "<too long <ok>", ["<ok>"]),
        ({"pattern": r'"[^"]*"'}, '"a rather long quotation" and ' * 9, ['"a rather long quotation"'] * 9),
        ({"pattern": r"\d{3}"}, "1" * 200, ["111"] * 66),
        ({"pattern": r"\Qa+b"}, "a+b aab", ["a+b"]),
        ({"pattern": r"a{,2}}"}, "a{,2}}", ["a{,2}}"]),
        ({"pattern": "ab" * 900, "max_length": 2000}, "ab" * 901, ["ab" * 900]),
    ],
    ids=range(10),
)
def test_matches(options, text, expected):
    check = build(Pattern, **options)
    assert values(check, text) == expected
    assert_streams_alike(check, text, step=1 + len(text) // 100)


def test_the_replacement_is_plain_text():
    check = build(Pattern, pattern="(a)", replacement=r"<\1>")
    assert [finding.mask for finding in findings(check, "a")] == [r"<\1>"] == list(check.masks)


def test_only_what_could_match_is_held():
    check = build(Pattern, pattern=r"(?i)emp-\d{4}")
    assert [check.hold(tail) for tail in ("ask ", "ask E", "ask Emp-12", "ask Emp-x")] == [0, 1, 6, 0]


@pytest.mark.parametrize("pattern", ["", "(?<=heron)b", "(heron", r"(heron)\1", "heron{2000}"])
def test_a_bad_pattern_is_refused_without_quoting_it(pattern):
    with pytest.raises(ValidationError) as refusal:
        build(Pattern, pattern=pattern)
    assert "heron" not in str(refusal.value)


def test_a_pattern_that_can_mask_nothing_is_refused():
    with pytest.raises(ValueError, match="matches no character"):
        build(Pattern, pattern="^$")


@pytest.mark.parametrize("pattern", ["ab|ba", "a(b|aa)b", "(ab){2}", "a?b{1,2}a", "(a|b{2}){1,2}", "ab{0}a"])
def test_prefixes_are_exact(pattern):
    texts = ["".join(letters) for length in range(5) for letters in itertools.product("ab", repeat=length)]
    matches = [text for text in texts if compiled(pattern).fullmatch(text)]
    assert {text for text in texts if compiled(prefixes(pattern)).fullmatch(text)} == {
        match[:end] for match in matches for end in range(1, len(match) + 1)
    }


@settings(derandomize=True, max_examples=300, deadline=None)
@given(PATTERNS, st.text("abAé. \n", max_size=90), st.sampled_from([1, 3, 256]), st.integers(1, 4))
def test_any_pattern_streams_like_the_whole_text(pattern, text, max_length, step):
    check = build(Pattern, pattern=pattern, max_length=max_length)
    assert_streams_alike(check, text, step)
    if max_length > len(text):
        assert values(check, text) == [match[0] for match in compiled(pattern).finditer(text) if match[0]]
