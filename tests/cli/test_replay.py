import base64
import json
import os
import pty
import re
import subprocess
import sys

import pytest

from extproc.cli.main import main
from tests.support.aws import EVENT_STREAM, converse_text, turn
from tests.support.play import CHAT, SSN, chat, chat_answer, chat_stream, control, policy, tool_turn
from tests.support.upstream import Upstream

MASKS = policy(control("pii", ["input", "output"], "redact"))
ROWS = [
    {"path": CHAT, "request": json.dumps(chat("hello")), "response": json.dumps(chat_answer("é🙂"))},
    {
        "id": SSN,
        "path": f"{CHAT}?who={SSN}",
        "request": chat(f"{SSN} and a@example.org"),
        "response": chat_answer("ok"),
    },
    {
        "path": CHAT,
        "request": chat("hi"),
        "status": 200,
        "content_type": "text/event-stream",
        "response": b"".join(chat_stream(SSN[:5], SSN[5:])).decode(),
    },
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def entry(path, request, content):
    headers = [{"name": "Content-Encoding", "value": "br"}, {"name": "Content-Length", "value": "1"}]
    sent = {"mimeType": "application/json", "text": request if isinstance(request, str) else json.dumps(request)}
    return {
        "request": {"method": "POST", "url": f"https://api.example.org{path}", "headers": [], "postData": sent},
        "response": {"status": 200, "headers": headers, "content": content},
    }


def as_entry(row):
    text = row["response"] if isinstance(row["response"], str) else json.dumps(row["response"])
    return entry(row["path"], row["request"], {"mimeType": row.get("content_type", "application/json"), "text": text})


def har(*entries, indent=2):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=indent)


@pytest.fixture
def replay(tmp_path, monkeypatch, capsys):
    """Return the rows that are printed, as lists of cells; or the error."""
    monkeypatch.chdir(tmp_path)

    def run(recorded, rules=MASKS, against=None):
        (tmp_path / "traffic").write_bytes(recorded if isinstance(recorded, bytes) else recorded.encode())
        (tmp_path / "new.json").write_text(json.dumps(rules))
        (tmp_path / "old.json").write_text(json.dumps(against))
        status = main(["replay", "traffic", "--policy", "new.json", *["--against", "old.json"] * (against is not None)])
        out, err = capsys.readouterr()
        assert SSN not in out + err
        return err if status else [re.split(r"\s{2,}", line.strip()) for line in out.splitlines() if line]

    return run


def test_the_tables_count_outcomes_and_controls(replay):
    assert replay(LINES) == [
        ["Exchanges: 3 (openai_chat 3)"],
        ["Policy: new.json"],
        ["OUTCOME", "EXCHANGES"],
        ["passed", "1"],
        ["redacted", "2"],
        ["CONTROL", "STAGE", "OUTCOME", "EXCHANGES", "MATCHES", "FOUND", "AT"],
        ["pii-input", "input", "redacted", "1", "2", "EMAIL, US_SSN", "line 2"],
        ["pii-output", "output", "redacted", "1", "1", "US_SSN", "line 3"],
    ]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + LINES.replace("\n", "\r\n") + "\r\n \r\n",
        LINES.rstrip(),
        json.dumps(ROWS, indent=1),
        har(*map(as_entry, ROWS)),
        "\ufeff" + har(*map(as_entry, ROWS), indent=None),
    ],
)
def test_every_form_gives_the_same_tables(replay, saved):
    assert [[cell.replace("entry", "line") for cell in row] for row in replay(saved)] == replay(LINES)


def test_a_binary_stream_in_a_har_file_is_read(replay):
    text = base64.b64encode(b"".join(converse_text(SSN[:5], SSN[5:]))).decode()
    content = {"mimeType": EVENT_STREAM["content-type"], "encoding": "base64", "text": text}
    rows = replay(har(entry("/model/m/converse-stream", {"messages": [turn("user", "hi")]}, content)))
    assert rows[-1] == ["pii-output", "output", "redacted", "1", "1", "US_SSN", "entry 1"]


@pytest.mark.parametrize(
    "recorded",
    [
        har(entry(CHAT, chat("hi"), {"mimeType": "text/event-stream", "size": 0})),
        json.dumps({"path": CHAT, "request": chat("hi")}),
        json.dumps({"path": CHAT, "response": chat_answer("hi")}),
    ],
)
def test_a_body_that_was_not_recorded_is_not_reported_as_clean(replay, recorded):
    rows = replay(recorded)
    assert ["not_evaluated", "1"] in rows
    assert "not recorded" in rows[-1]


def test_two_policies_are_compared(replay):
    stricter = policy(control("pii", "input", "redact", entities=["EMAIL"]), control("pii", "output", "block"))
    assert replay(LINES, stricter, MASKS)[-3:] == [
        ["AGAINST", "POLICY", "EXCHANGES", "AT"],
        ["redacted", "redacted, but not alike", "1", "line 2"],
        ["redacted", "retracted", "1", "line 3"],
    ]
    assert replay(LINES, {}, {})[-1] == ["The two treat every exchange alike."]


def test_a_rows_headers_choose_its_agent_and_monitoring_shows_the_real_outcome(replay):
    rules = MASKS | {"identity": {"agent": {"header": "x-agent"}}, "agents": {"bot": {"mode": "monitor_only"}}}
    rows = replay(json.dumps(ROWS[1] | {"headers": {"X-Agent": "bot"}}), rules)
    assert rows[-1][:3] == ["pii-input", "input", "redacted (not enforced)"]


def test_a_halt_reaches_no_webhook_and_no_store(replay, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    looping = {"path": CHAT, "request": chat("go", *tool_turn("read", {}, "same") * 4)}
    with Upstream() as receiver:
        assert ["halted", "1"] in replay(json.dumps(looping), {"webhooks": [{"url": receiver.url}]})
        assert not receiver.requests
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("recorded", "error"),
    [
        ("\n", "traffic holds no exchanges"),
        (LINES + '{"path": "' + SSN, "traffic, line 4, column 10: not JSON Lines or HAR"),
        (LINES + json.dumps({"request": SSN}), 'traffic, line 4: "path" is missing'),
        (LINES + json.dumps({"path": CHAT, "request": "", "status": SSN}), '"status" must be an HTTP status code'),
        (LINES + "[]", "line 4: an exchange must be an object"),
        (har({"request": {"method": "GET"}}), 'traffic, entry 1: "url" is missing'),
        ('{"log": {}}', 'a HAR file with a list at "log.entries"'),
        ("[" * 100_000, "nested too deep"),
        (LINES.encode("utf-16"), "traffic is not UTF-8 text"),
        (har().encode("utf-16-le"), "traffic is not UTF-8 text"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_with_its_cause(replay, recorded, error):
    assert error in replay(recorded)


def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "traffic").write_text(LINES, encoding="utf-8")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "extproc", "replay", tmp_path / "traffic"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"3 exchanges" in shown
    assert done.stdout.startswith(b"Exchanges: 3")
