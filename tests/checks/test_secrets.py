import base64
import json
import random
from pathlib import Path

import pytest

from extproc.checks.secrets import Secrets, checksums, vendors
from tests.support.detectors import assert_streams_alike, build, drawn, found, values
from tests.support.keys import CUED_KEYS, KEYS, b64, private_key

KNOWN = build(Secrets, generic=False)
ALL = build(Secrets)
GITHUB, AWS = KEYS["GITHUB_TOKEN"], KEYS["AWS_ACCESS_KEY"]
PEM = private_key()
BEGIN, *_, END = PEM.split("\n")


def test_every_format_has_a_sample_and_a_name_fit_for_a_stand_in():
    assert KEYS.keys() == vendors.PREFIXED.keys()
    assert CUED_KEYS.keys() == vendors.CUED.keys()
    assert all(name.isidentifier() and name.isupper() for name in KEYS | CUED_KEYS)


def test_every_format_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/checks.md").read_text(encoding="utf-8")
    assert [name for name in KEYS | CUED_KEYS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("category", KEYS)
def test_a_key_is_found_exactly(category):
    key = KEYS[category]
    for template in (
        "{}",
        "é🙂 use {}.",
        'API_KEY="{}"',
        "密钥{}是",
        "/v1?key={}&page=2",
        "q%3D{}",
        "(`{}`)",
    ):
        assert found(KNOWN, template.format(key)) == [(category, key)]
    assert found(ALL, f"token: {key}") == [(category, key)]
    assert found(KNOWN, f"x{key}") == []
    assert_streams_alike(KNOWN, f"use {key}, then", step=3)


@pytest.mark.parametrize("category", CUED_KEYS)
def test_a_key_is_known_by_its_cue(category):
    cue, key = CUED_KEYS[category]
    assert found(KNOWN, f"{cue}{key}\n") == [(category, key)]
    assert found(KNOWN, key) == []
    assert_streams_alike(KNOWN, f"{cue}{key}\n")


@pytest.mark.parametrize(
    "key",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "a" * 36,
        "sk-" + drawn(48),
        f"github_pat_{drawn(22)}_{drawn(59)}",
        f"GR1348941{drawn(20)}",
        f"pscale_pw_{drawn(20)}.{drawn(22)}",
    ],
)
def test_made_up_keys_in_the_best_known_formats_are_found(key):
    assert values(KNOWN, f"my key is {key}") == [key]


@pytest.mark.parametrize(
    ("kind", "secret"),
    [
        ("workflows", f"T0123ABCD/A0123ABCDEF/{'12' * 9}/{drawn(24)}"),
        ("triggers", f"E0123ABCD/{'1' * 13}/{'af' * 16}"),
    ],
)
def test_slacks_other_webhooks_are_found(kind, secret):
    assert values(KNOWN, f"https://hooks.slack.com/{kind}/{secret}") == [secret]


@pytest.mark.parametrize("category", ["GRAFANA_TOKEN", "AGE_SECRET_KEY"])
def test_a_wrong_checksum_is_no_key(category):
    key = KEYS[category]
    assert found(KNOWN, key[:20] + ("3" if key[20] == "2" else "2") + key[21:]) == []


def test_bech32_agrees_with_its_specification():
    assert checksums.bech32("A12UEL5L")
    assert checksums.bech32("abcdef1qpzry9x8gf2tvdw0s3jn54khce6mua7lmqqqxw")
    assert not checksums.bech32("A1G7SGD8")


@pytest.mark.parametrize(
    "template",
    [
        "_{}_",
        "/home/Kim/Library/Keys/{}/old",
        "X-Amz-Credential={}/20260101/us-east-1/s3",
        "+{}",
        "my+new+key+is+{}",
    ],
)
def test_a_key_beside_a_path_or_markup_is_found(template):
    assert values(KNOWN, template.format(AWS)) == [AWS]


@pytest.mark.parametrize("joiner", ["", "+", "/", "-", "_"])
@pytest.mark.parametrize("key", [AWS, KEYS["GOOGLE_API_KEY"], GITHUB, "sk-" + drawn(48)], ids=lambda key: key[:3])
def test_a_shape_inside_base64_is_untouched(key, joiner):
    for seed in range(30):
        assert found(KNOWN, joiner.join([b64(90, seed), key, b64(70, seed)])) == []
    assert found(KNOWN, joiner.join(["A" * 80, key, "A" * 80])) == []


def test_the_payload_of_a_jwt_begins_no_second_one():
    assert values(KNOWN, f"{KEYS['JWT']}.Then") == [KEYS["JWT"]]


def test_a_large_attachment_is_untouched():
    blob = random.Random(0).randbytes(3_000_000)
    for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes):
        assert found(KNOWN, encode(blob).decode()) == []


@pytest.mark.parametrize(
    "text",
    [
        "pip install scikit-learn task-management-and-scheduling-framework sk-learn-is-a-common-misspelling",
        "hf_hub_download_with_a_rather_long_function_name(npm_config_registry)",
        "SLACK_BOT_TOKEN=xoxb-your-bot-token-here",
        f"{AWS}0",
        f'if line.startswith("{BEGIN}"): return parse(line)',
        f"The file starts with {BEGIN} and ends with {END}.",
        f'HEADER, FOOTER = "{BEGIN}", "{END}"',
        private_key("PUBLIC KEY"),
        private_key("CERTIFICATE"),
    ],
    ids=range(9),
)
def test_look_alikes_are_untouched(text):
    assert found(ALL, text) == []


@pytest.mark.parametrize(
    "key",
    [
        PEM,
        private_key("PRIVATE KEY", 3200),
        private_key("OPENSSH PRIVATE KEY"),
        private_key("PGP PRIVATE KEY BLOCK").replace("\n", "\nComment: made up\n\n", 1),
        PEM.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0011\n\n", 1),
        PEM.replace("\n", "\r\n"),
        PEM.replace("\n", " "),
        PEM.replace("\n", ""),
        PEM.replace("\n", "\n    # "),
        PEM.replace("\n", "\n    12\t"),
        PEM.replace("\n", '\\n" +\n        "'),
        json.dumps(PEM)[1:-1].replace("/", "\\/"),
        f"{BEGIN}\nMIIEow...\n{END}",
        f"{BEGIN}\nabc\ndef\n{END}",
    ],
    ids=range(14),
)
def test_a_private_key_is_one_span(key):
    text = f"Here: {key}\nKeep it safe."
    assert found(KNOWN, text) == [("PRIVATE_KEY", key)]
    assert_streams_alike(KNOWN, text, step=7)


@pytest.mark.parametrize("after", ["", "\n", "\n\nThat is all that I have. " * 30], ids=len)
@pytest.mark.parametrize("length", [5, 64, 70, 140])
def test_a_private_key_without_an_end_line_is_masked_to_the_end_of_its_body(length, after):
    key = PEM[: len(BEGIN) + 1 + length]
    assert values(KNOWN, key + after) == [key]
    assert_streams_alike(KNOWN, key + after, step=5)


def test_a_cut_off_line_of_a_private_key_is_masked_but_a_sentence_is_not():
    key = PEM[: len(BEGIN) + 1 + 64]
    assert values(KNOWN, f"{key}\nq8Zk3... (cut)") == [f"{key}\nq8Zk3"]
    assert values(KNOWN, f"{key}\nThere it ends.") == [key]


def test_a_stream_lets_go_of_a_mere_mention():
    assert KNOWN.hold(BEGIN + " is how such a file begins." * 20) == 0
    assert KNOWN.hold(f"{PEM}\n") == 0


@pytest.mark.parametrize(
    "marked",
    [
        "DB_PASSWORD=«hunter22»",
        "export DB_PASSWORD=«swordfish»\nexport DB_USER=kim",
        '{"password": "«correct horse battery»", "user": "kim"}',
        r'{"password": "«a\"b\\c-9»"}',
        "password: «swordfish»\nuser: kim",
        "the password=«s3cr3t!x», she said",
        "**Password:** «Tr0ub4dor&3»",
        "SECRET_KEY_BASE=«0a1b2c3d4e5f»",
        "api_key: «9f8e7d6c5b4a»",
        "apiKey := `«9f8e7d6c5b4a»`",
        "'client_secret' => '«0a1b2c3d4e5f»',",
        "/login?page_token=abc123def&password=«hunter22»&next=home",
        "Server=db;Pwd=«p4ss/w0rd»;Database=shop",
        'password="«hunter22»',
        "postgres://app:«p@ss:w0rd»@db.internal:5432/shop",
        "redis://:«hunter22»@cache",
        "Authorization: Bearer «0a1b2c3d4e5f.6g7h»",
        f"token={'«' + drawn(900) + '»'} ok",
        f'token="{"«" + drawn(900) + "»"}" ok',
    ],
    ids=range(19),
)
def test_a_named_value_is_found(marked):
    text = marked.replace("«", "").replace("»", "")
    assert found(ALL, text) == [("GENERIC_SECRET", marked.partition("«")[2].partition("»")[0])]
    assert found(KNOWN, text) == []
    assert_streams_alike(ALL, text)


@pytest.mark.parametrize(
    "text",
    [
        'password = os.environ["PW"]',
        "password = get_password()",
        "password = settings.DB_PASSWORD",
        "connect(user=user, password=password)",
        "connect(password=args.password, token=value)",
        "def login(password: str, token: Optional[str] = None):",
        "password: string;",
        "const apiKey = process.env.API_KEY;",
        "DB_PASSWORD=${DB_PASSWORD} API_KEY=$API_KEY SECRET=$(cat file)",
        'password: "{{ vault_password }}"',
        "password=<your password> api_key=YOUR_API_KEY token=******** secret=[REDACTED]",
        'if password == "": print("password: " + hint + "!")',
        'getpass("Password: ")',
        "Password: must be eight characters or more",
        'max_tokens=100000, eos_token="<|endoftext|>", {"token": "hello"}',
        "PWD=/home/kim",
        "postgres://app:${PASSWORD}@db http://localhost:8080/a@b",
        "Authorization: Bearer YOUR_TOKEN",
        "Token::Identifier",
        'api(token=token).create(), {"api-key": self.api_key}, f(may_pass=True):',
        "client_secret: ClientSecret\nPrivateKey = rfc3447.PrivateKey\nSAMPLES_PER_TOKEN = 16000",
        "function({password:e,strength:t}){}",
    ],
)
def test_code_that_handles_a_secret_is_untouched(text):
    assert found(ALL, text) == []
