import string

import pytest
from pydantic import ValidationError

from extproc.checks.denylist import Denylist
from tests.support.detectors import assert_streams_alike, build, drawn, found, values

FILLER = [drawn(9, string.ascii_lowercase, seed) for seed in range(9_990)]


@pytest.mark.parametrize("filler", [[], FILLER[:300]], ids=["short list", "long list"])
@pytest.mark.parametrize(
    ("terms", "settings", "text", "expected"),
    [
        (["Acme", "Acme Corp"], {}, "ACME corp, Acme Corporation, Acmes", ["ACME corp", "Acme"]),
        (["Acme Corp"], {}, "Acme\r\n  Corp and Acme\xa0Corp", ["Acme\r\n  Corp", "Acme\xa0Corp"]),
        (["机密", "Acme"], {}, "这是机密文件，来自Acme公司", ["机密", "Acme"]),
        (["비밀"], {}, "비밀을 지켜", ["비밀"]),
        (["C++", ".NET"], {}, "C++, C++17, ObjC++ and ASP.NET .NETx", ["C++", "C++", ".NET"]),
        (["caf", "café", "über"], {}, "cafés CAFÉ cafe\u0301 darüber Über", ["CAFÉ", "cafe\u0301", "Über"]),
        (["Acme", "Acme Caf"], {}, "Acme Café", ["Acme"]),
        (["кот", "οδός", "İzmir"], {}, "котёл КОТ ΟΔΌΣ izmir İZMİR", ["КОТ", "ΟΔΌΣ", "izmir", "İZMİR"]),
        (["red fox", "fox den"], {}, "red fox den", ["red fox", "fox den"]),
        (["cat"], {"match": "substring"}, "conCATenate", ["CAT"]),
        (["Acme"], {"case_sensitive": True}, "acme Acme", ["Acme"]),
        (["a.c", "(x|y)", "\\d"], {}, "abc x 1 a.c (x|y) \\d", ["a.c", "(x|y)", "\\d"]),
        (["\ufeffAcme\r", "", "  ", 1984], {}, "Acme in 1984", ["Acme", "1984"]),
    ],
)
def test_terms_are_found(terms, settings, text, expected, filler):
    check = build(Denylist, terms=terms + filler, **settings)
    assert values(check, text) == expected
    assert_streams_alike(check, text)


def test_ten_thousand_terms():
    check = build(Denylist, terms=[*FILLER, "Project Heron"])
    assert found(check, f"{FILLER[-1]} is project heron") == [
        ("BANNED_TERM", FILLER[-1]),
        ("BANNED_TERM", "project heron"),
    ]
    assert check.hold("it is Project He") == len("Project He")
    assert check.hold("it is Project, ") == 0


@pytest.mark.parametrize("alphabet", ["abcdefgh  ", "абвгдежз", [chr(0x4E00 + n) for n in range(3000)]], ids=len)
def test_ten_thousand_long_terms_in_any_script(alphabet):
    terms = [f"x{drawn(40, alphabet, seed)}x" for seed in range(10_000)]
    assert values(build(Denylist, terms=terms), f"  é  {terms[77].upper()}.") == [terms[77].upper()]


@pytest.mark.parametrize("terms", [[], [" "], ["a"] * 10_001, ["a" * 201]], ids=range(4))
def test_bad_terms_are_refused(terms):
    with pytest.raises(ValidationError, match="terms"):
        build(Denylist, terms=terms)
