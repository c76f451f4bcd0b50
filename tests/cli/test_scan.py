import json

from tests.support.play import AWS_KEY, SSN, control, policy
from tests.support.stack import extproc


def rules(tmp_path, *controls):
    path = tmp_path / "policy.json"
    path.write_text(json.dumps(policy(*controls)))
    return path


def test_text_comes_out_guarded(tmp_path):
    path = tmp_path / "answer.txt"
    path.write_text(f"\ufeffé {AWS_KEY}\nbye")
    result = extproc("scan", "--stage", "output", path)
    assert (result.returncode, result.stdout) == (0, "é [REDACTED]\nbye")
    assert "AWS_ACCESS_KEY" in result.stderr and AWS_KEY not in result.stderr


def test_lines_give_findings_with_offsets_in_characters(tmp_path):
    path = rules(tmp_path, control("pii", "input", "redact"), control("denylist", "input", "block", terms=["x"]))
    lines = "\r\n\r\n".join(json.dumps({"text": text}) for text in (f"🙂\u200b {SSN}", "fine", "x"))
    result = extproc("scan", "--stage", "input", "--policy", path, "--jsonl", input=lines)
    masked, passed, blocked = map(json.loads, result.stdout.splitlines())
    finding = {"check": "pii", "category": "US_SSN", "start": 3, "end": 14}
    assert masked == {"outcome": "redacted", "text": "🙂\u200b [US_SSN]", "findings": [finding]}
    assert passed == {"outcome": "passed", "text": "fine", "findings": []}
    assert (blocked["outcome"], blocked["text"]) == ("blocked", "Sorry, I can't help with that request.")


def test_a_bad_line_is_named_and_not_quoted():
    result = extproc("scan", "--stage", "input", "--jsonl", input=f'{{"text": "a"}}\n{SSN} {{')
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 1)
    assert "line 2" in result.stderr and SSN not in result.stderr
