import random
import re
import subprocess
import sys
import uuid

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat, PhoneNumberType
from pydantic import ValidationError
from stdnum import luhn

from extproc.checks.pii import Pii
from tests.support.detectors import assert_streams_alike, build, drawn, found, values

ENTITIES = ["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4", "IPV6"]
ALL = build(Pii, entities=ENTITIES)
MARKED = {
    "EMAIL": [
        "write to «kim.lee@example.org» today",
        "It is «kim@example.org».",
        "<«kim+tag@mail.example.co.uk»>, '«o'neil@example.ie»'",
        "«josé.muñoz@correo.example» and «élan@bücher.example» and «иван@пример.рф»",
        "请发到«kim@example.org»谢谢",
        "mailto:«kim@example.org»?subject=hi, email=«KIM@EXAMPLE.ORG»&x=1",
        "send(b'«kim@example.org»') or...«lee@example.org»",
        "«kim@example.org»,«lee@example.org»;«a@example.xn--p1ai»",
    ],
    "CREDIT_CARD": [
        "«2223000012345671» and «4000001234567890124».",
        "«4111 1111 1111 1111» 12/29 123",
        "«4111 1111 1111 1111» 123",
        "«4111-1111-1111-1111»-12/29",
        "12/2029 «4111 1111 1111 1111» 1229",
        "«4111111111111111» 1229",
        "7,«5555555555554444»,12/29",
        "«4111 1111 1111 1111» «5555 5555 5555 4444»",
        "«3782 822463 10005», «3056-930902-5904», «4222222222222»",
        "«4000 0012 3456 7890 124»",
        '{"card_id": "«4111111111111111»"} 卡号«6200000000000005»。',
    ],
    "US_SSN": [
        "«123-45-6789», «078-05-1120».",
        "SSN: «123456789»",
        '"user_ssn": "«123 45 6789»"',
        "SSN «987-65-4321»",
    ],
    "IBAN": [
        "Pay «GB82 WEST 1234 5698 7654 32» EUR 5",
        "«DE89370400440532013000», «de89 3704 0044 0532 0130 00».",
        "«DE 89 3704 0044 0532 0130 00» «GB82-WEST-1234-5698-7654-32»",
        "«FR14 2004 1010 0505 0001 3M02 606» «NO9386011117947» «BE68 5390 0754 7034» then",
    ],
    "IPV4": ["from «203.0.113.7».", "«10.0.0.1»:8080, «192.168.1.0»/24, «10.0.0.1»-«10.0.0.9»"],
    "IPV6": [
        "«2001:db8::1», [«fe80::1ff:fe23:4567:890a»]:443.",
        "ip:«2001:0db8:85a3:0000:0000:8a2e:0370:7334»: up",
        "«::ffff:203.0.113.7» and «2001:db8::»/32",
    ],
    "PHONE": [
        "«202-555-0143». «(202) 555-0143», «202.555.0143 ext. 12» or «1-800-555-0199»",
        "«202-555-0143» «202-555-0144»",
        "«+44 20 7946 0958» 2026 («+1 202 555 0143») «+41 (0)44 668 18 00» «(+49) 30 901820»",
        "«+12025550143», «0044 20 7946 0958», «001-202-555-0143x12»",
        "«020 7946 0958», «06 12 34 56 78», «(11) 91234-5678», «138 0013 8000»",
        '{"phoneNumber": "«2025550143»"}',
        "Call me on «450 0840» or text «2025550143».",
        "**«202-555-0143»** at any time: «202-555-0144». To order: «800-555-0199»",
        "call «202-555-0143» 5 times, or phone «020 7946 0958» 2026 times. Phone #«2025550143»",
        "Phone:\n«32 11 22»\n",
        "«9469 9966» (mobile), and «2025550143» is my number",
        "Mi teléfono es «612 34 56 78». 电话是«13800138000»。",
    ],
}


@pytest.mark.parametrize(("entity", "marked"), [(e, text) for e, texts in MARKED.items() for text in texts])
def test_a_value_is_found_exactly(entity, marked):
    text = re.sub("[«»]", "", marked)
    expected = [(entity, value) for value in re.findall("«(.*?)»", marked)]
    assert found(ALL, text) == expected
    assert found(build(Pii, entities=[entity]), text) == expected
    assert_streams_alike(ALL, text)


def test_spans_count_characters():
    text = "é🙂 a@example.org, 202-555-0143."
    assert [(f.start, f.end, f.mask) for f in build(Pii).scan(text, "input", None)] == [
        (3, 16, "[EMAIL]"),
        (18, 30, "[PHONE]"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        '{"created_ms":1767225600009}',
        '{"id": 4111111111111111, "seed": 5555555555554444}',
        "0.4111111111111111 4111111111111111.5 x4111111111111111 4111111111111112",
        "4095 4096 4111 1111 1111 1111 4100 4101",
        "pkg@1.2.3 @scope/pkg@latest logo@2x.png git@github.com:org/repo.git a@b.dot(c) +@pytest.mark.slow",
        "000-12-3456 666-12-3456 900-12-3456 123-00-4567 123-45-0000 1-123-45-6789 123-45-6789-0 123456789",
        "GB82 WEST 1234 5698 7654 33 be685390-0754-7034-8abc-0123456789ab",
        "version 1.2.3.4, v10.0.0.1, lib==1.0.3.4, 1.3.6.1.4.1, 300.1.1.1, 10.0.19041.1",
        "a[10::2] a[::1] std::vector Face::add 12:30:45 00:1a:2b:3c:4d:5e",
        "Call me on 2026-01-15 10:30, or by phone on 15.01.2026. The office ran 2019-2024.",
        "The answer is 1234567. The call returned 20481024. We reached 1 234 567 users.",
        "The office is at 1234 5678 Main St. It serves 1200001 mobile users.",
        "Mobile revenue was 12345678, and calls cost 1 000 000.",
        "Phone order number 12345678, invoice 202-555-0143, ISBN 0-306-40615-2",
        "+3.14159265 x+12025550143 +2026-01-15 @@ -1234,567 +1234,890 @@ 128 256 1024 2048",
    ],
)
def test_other_numbers_and_names_are_untouched(text):
    assert found(ALL, text) == []


def test_hashes_and_identifiers_are_untouched():
    draw = random.Random(0)
    lines = (
        f"{draw.randbytes(20).hex()} {uuid.UUID(int=draw.getrandbits(128))} {draw.random()} "
        f"t={draw.randrange(1_600_000_000_000, 1_900_000_000_000)}"
        for _ in range(3000)
    )
    assert found(ALL, "\n".join(lines)) == []


@pytest.mark.parametrize(
    ("leading", "length"),
    [
        ("4", 13),
        ("51", 16),
        ("2720", 16),
        ("34", 15),
        ("300", 14),
        ("38", 14),
        ("65", 16),
        ("35", 16),
        ("1800", 15),
        ("2131", 15),
        ("62", 19),
        ("6759", 18),
        ("2200", 16),
    ],
)
def test_each_issuer_is_known(leading, length):
    number = leading + drawn(length - len(leading) - 1, "0123456789")
    number += luhn.calc_check_digit(number)
    assert found(ALL, f"pay with {number}.") == [("CREDIT_CARD", number)]


@pytest.mark.parametrize(
    ("template", "layout", "share"),
    [
        ("Try {} today.", PhoneNumberFormat.INTERNATIONAL, 0.98),
        ("Try {} today.", PhoneNumberFormat.E164, 0.98),
        ("Phone: {}\n", PhoneNumberFormat.NATIONAL, 0.97),
    ],
)
def test_phones_of_every_country(template, layout, share):
    numbers = [
        phonenumbers.format_number(example, layout)
        for region in sorted(phonenumbers.SUPPORTED_REGIONS)
        for kind in (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE)
        if (example := phonenumbers.example_number_for_type(region, kind)) and example.national_number >= 100_000
    ]
    missed = [number for number in numbers if values(ALL, template.format(number)) != [number]]
    assert len(missed) <= len(numbers) * (1 - share), missed


def test_entities_are_read_in_any_case():
    assert build(Pii, entities=["email", " Us_Ssn"]).settings.entities == ["EMAIL", "US_SSN"]


@pytest.mark.parametrize("entities", [[], ["PASSPORT"], "EMAIL", [1]])
def test_bad_entities_are_refused(entities):
    with pytest.raises(ValidationError, match="entities"):
        build(Pii, entities=entities)


def test_patterns_alone_load_no_model_and_no_phone_plans():
    script = (
        "import sys; from extproc.checks.pii import Pii; check = Pii(Pii.Settings());"
        "assert check.passes() == [check];"
        "print({'phonenumbers', 'onnxruntime', 'stdnum'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
