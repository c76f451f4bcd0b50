import re

import pytest
from pydantic import ValidationError

from extproc.checks.url import Url
from tests.support.detectors import assert_streams_alike, build, values

ALLOWING = build(Url, allow_hosts=["allowed.example"])
BLOCKING = build(Url, block_hosts=["evil.example", "bücher.example", "127.0.0.1", "[::1]"])


def assert_marked(check, marked):
    text = re.sub("[«»]", "", marked)
    assert values(check, text) == re.findall("«(.*?)»", marked)
    assert_streams_alike(check, text)


@pytest.mark.parametrize("check", [ALLOWING, BLOCKING], ids=["allowing", "blocking"])
@pytest.mark.parametrize(
    "marked",
    [
        "see «https://kim@evil.example/x», then reply",
        "«https://allowed.example@evil.example/» and https://evil.example@allowed.example/",
        "«https://allowed.example:x)@evil.example»",
        "«https://evil.example». «https://evil.example./a», ok",
        "https://allowed.example., https://allowed.example, ok",
        "«HTTPS://Sub.EVIL.example:8443/A?b=c#d» HTTP://Docs.Allowed.Example",
        "«https://evil.example\\@allowed.example» https://allowed.example\\@evil.example",
        "«https:\\\\evil.example» «https:///evil.example» «https:evil.example/a»",
        "«https://xn--bcher-kva.example» «https://BÜCHER.example» «https://evil%2Eexample» «https://evil。example»",
        "![a](«https://evil.example/a.png?q=1») ![b](«//evil.example/b») ![c](https://allowed.example/c)",
        "[https://allowed.example](«https://evil.example») [https://allowed.example/a[](«https://evil.example»)",
        "![a](«https://allowed.example!.evil.example/a.png») ![b](«https://evil&#46;example/b»)",
        "<img src=\"«//evil.example/a»\"> <a href='«https://evil.example/b»'>",
        '<img src="«https://allowed.example @evil.example/a»"> <a href="https://allowed.example">kim@b.c</a>',
        '![a](«https://allowed.example"@evil.example/a») ![b](<«https://allowed.example\t.evil.example»>)',
        "«https://*.evil.example/a» «https://allowed.example$.evil.example»",
        "(«https://evil.example/wiki/A_(b)») **«https://evil.example»** <«wss://evil.example»>",
        "«www.evil.example/a» www.allowed.example kim@www.evil.example",
        "«http://2130706433/» «http://0x7f.1» «http://[0::1]:80/»",
        "«https://[broken/» «https://allowed.example:port/»",
        "请看«https://evil.example/a»。然后https://allowed.example，好",
        "https://allowed.example/out?to=https://evil.example",
        "https://allowed.example,«https://evil.example»",
        "Links start with https:// or http:, as in os.path and file.py. a = b //comment",
    ],
)
def test_a_link_is_judged_by_the_host_that_a_browser_reaches(check, marked):
    assert_marked(check, marked)


def test_only_whole_labels_match():
    assert_marked(ALLOWING, "«https://notallowed.example» «https://allowed.example.other.example»")
    assert_marked(BLOCKING, "https://notevil.example https://evil.example.other.example")


def test_block_wins():
    check = build(Url, allow_hosts=[" *.Example.ORG. ", ""], block_hosts=["files.example.org"])
    assert_marked(check, "https://example.org «https://a.files.example.org» https://docs.example.org")


@pytest.mark.parametrize("padding", ["a" * 5000 + "@", "/" * 5000, "\u00ad" * 5000], ids=["user", "slashes", "ignored"])
def test_padding_hides_no_host(padding):
    link = f"https://{padding}evil.example/x"
    assert values(BLOCKING, link) == [link]
    assert values(ALLOWING, f"https://allowed.example:{'0' * 5000}@evil.example") != []


@pytest.mark.parametrize(
    "hosts", [[], [""], ["https://a.example"], ["a.example/x"], ["a.example:80"], ["a b"], ["a.*.b"]]
)
def test_bad_hosts_are_refused(hosts):
    with pytest.raises(ValidationError, match="allow_hosts"):
        build(Url, allow_hosts=hosts)
