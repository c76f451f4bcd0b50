import argparse
import socket
import subprocess
import sys
from importlib import metadata

import pytest

from extproc.cli.failure import CommandError
from extproc.cli.main import COMMANDS, main, parse
from tests.support.ports import free_port
from tests.support.stack import extproc


@pytest.fixture
def parser():
    parser = argparse.ArgumentParser()
    parser.add_argument("--url", action="append", required=True)
    parser.add_argument("--max-rows", type=int, default=1, help="default %(default)s")
    parser.add_argument("--format", choices=["csv"])
    parser.add_argument("--stay", action="store_true")
    return parser


def test_options_come_from_the_environment(parser, monkeypatch):
    for name, value in {"URL": "a b", "MAX_ROWS": " 5\r\n", "STAY": "True", "FORMAT": ""}.items():
        monkeypatch.setenv(f"GUARDRAILS_{name}", value)
    assert vars(parse(parser, [])) == {"url": ["a", "b"], "max_rows": 5, "stay": True, "format": None}


def test_the_command_line_replaces_the_environment(parser, monkeypatch):
    monkeypatch.setenv("GUARDRAILS_URL", "a")
    monkeypatch.setenv("GUARDRAILS_MAX_ROWS", "unused")
    args = parse(parser, ["--url", "b", "--max-rows", "2"])
    assert (args.url, args.max_rows) == (["b"], 2)


@pytest.mark.parametrize("name", ["GUARDRAILS_MAX_ROWS", "GUARDRAILS_FORMAT", "GUARDRAILS_STAY"])
def test_a_bad_variable_is_named(parser, monkeypatch, name):
    monkeypatch.setenv(name, "perhaps")
    with pytest.raises(CommandError, match=name):
        parse(parser, ["--url", "a"])


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: extproc {command}" in capsys.readouterr().out


def test_version():
    assert extproc("--version").stdout == f"extproc {metadata.version('extproc-guardrails')}\n"


def test_no_metric_is_made_before_the_supervisor_has_named_its_folder():
    program = "import sys, extproc.cli.main, extproc.cli.serve, extproc.cli.proxy, extproc.cli.demo; "
    subprocess.run([sys.executable, "-c", program + "sys.exit('prometheus_client' in sys.modules)"], check=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GUARDRAILS_MAX_BODY_BYTES", "canary"),
        ("GUARDRAILS_FLOOR", "{canary"),
        ("GUARDRAILS_LOG_LEVEL", "canary"),
        ("ACE_MULTI_AGENT_MAX_DEPTH", "0"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(monkeypatch, capsys, name, value):
    monkeypatch.setenv(name, value)
    assert main(["envoy-config"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"extproc: {name}: ")
    assert "canary" not in line


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        ("serve --listen :{free} --policy {folder}/missing.yaml", "missing.yaml"),
        ("serve --listen :{free} --policy {folder}/bad.yaml", "bad.yaml: mdoe"),
        ("serve --listen :{free} --store {folder}/bad.yaml/store.db", "store"),
        ("serve --listen :{taken}", ":{taken}: Address already in use"),
        ("serve --listen :{free} --admin :{taken}", ":{taken}: Address already in use"),
        ("proxy --listen :{taken} --upstream http://127.0.0.1:{taken}", ":{taken}: Address already in use"),
    ],
)
def test_a_start_that_cannot_work_is_one_line(tmp_path, args, reason):
    (tmp_path / "bad.yaml").write_text("mdoe: scan_all")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        values = {"free": free_port(), "taken": taken.getsockname()[1], "folder": tmp_path}
        words = args.replace(" :", " 127.0.0.1:").format(**values).split()
        result = extproc(*words, env={"GUARDRAILS_ADMIN": "127.0.0.1:0"})
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert reason.format(**values) in line
