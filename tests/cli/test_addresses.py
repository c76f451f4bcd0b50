import socket
from argparse import ArgumentTypeError

import pytest

from extproc.cli.addresses import Address, Upstream
from extproc.cli.failure import CommandError


@pytest.mark.parametrize(
    ("text", "written", "url"),
    [
        ("127.0.0.1:80", "127.0.0.1:80", "http://127.0.0.1:80"),
        ("localhost:80", "127.0.0.1:80", "http://127.0.0.1:80"),
        (":80", "0.0.0.0:80", "http://127.0.0.1:80"),
        ("[::]:80", "[::]:80", "http://[::1]:80"),
        ("unix:///run/a", "unix:/run/a", "unix:/run/a"),
    ],
)
def test_addresses(text, written, url):
    assert (str(Address.parse(text)), Address.parse(text).url) == (written, url)


@pytest.mark.parametrize("text", ["", "80", "host", "host:65536", "host:-1", "::1:80", "unix:", "http://a:1"])
def test_what_is_no_address(text):
    with pytest.raises(ArgumentTypeError, match="HOST:PORT or unix:PATH"):
        Address.parse(text)


def test_each_worker_gets_an_address():
    assert [each.port for each in Address.parse(":9002").for_workers(3)] == [9002, 9003, 9004]
    assert [each.path for each in Address.parse("unix:/a").for_workers(3)] == ["/a", "/a.1", "/a.2"]
    with pytest.raises(CommandError, match="port of its own"):
        Address.parse(":65535").for_workers(2)


def test_a_port_is_not_free_even_if_its_owner_would_share_it():
    with (
        socket.create_server(("127.0.0.1", 0), reuse_port=True) as owner,
        pytest.raises(CommandError, match="in use"),
    ):
        Address(*owner.getsockname()).require_free()


def test_only_a_dead_socket_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = Address(path="socket")
    with address.listen(), pytest.raises(CommandError, match="in use"):
        address.require_free()
    address.require_free()

    (tmp_path / "socket").write_text("a file")
    with pytest.raises(CommandError, match="in use"):
        address.require_free()
    assert (tmp_path / "socket").read_text() == "a file"


@pytest.mark.parametrize(
    ("text", "authority", "port", "base", "prefix"),
    [
        ("https://API.example", "api.example", 443, "", ""),
        ("HTTP://api.example:443/a b/", "api.example:443", 443, "/a%20b/", ""),
        ("https://bücher.example", "xn--bcher-kva.example", 443, "", ""),
        ("/local/=http://[::1]:8000/a=b", "[::1]:8000", 8000, "/a=b", "/local"),
    ],
)
def test_upstreams(text, authority, port, base, prefix):
    found = Upstream.parse(text)
    assert (found.authority, found.address.port, found.base, found.prefix) == (authority, port, base, prefix)


@pytest.mark.parametrize(
    "text",
    ["canary", "ftp://canary", "http://", "http://a:canary", "http://u:canary@a", "http://a/?key=canary"],
)
def test_a_bad_upstream_is_refused_without_being_repeated(text):
    with pytest.raises(ArgumentTypeError) as refusal:
        Upstream.parse(text)
    assert "canary" not in str(refusal.value)
