import argparse
import csv
import json

import pytest

from extproc.cli import journal
from extproc.cli.failure import CommandError
from extproc.store import events
from tests.support.journal import row


@pytest.fixture
def run(capsys):
    def command(*argv):
        parser = argparse.ArgumentParser()
        journal.configure(parser)
        assert journal.run(parser.parse_args(argv)) == 0
        return capsys.readouterr().out.splitlines()

    return command


def test_it_prints_and_exports(store, store_url, run):
    assert run("--store", store_url) == ["No decisions match."]
    rows = [row(sample="canary")] * 60 + [row(agent="=x\x1b[2J", outcome="blocked", enforced=False, sample="canary")]
    events.append(store, "w", 1, rows)

    table = run("--store", store_url)
    assert len(table) == 51
    assert r"=x\x1b[2J" in table[1] and "blocked (not enforced)" in table[1]
    exported = run("--store", store_url, "--format", "CSV")
    assert [line["agent"] for line in csv.DictReader(exported)] == ["'=x\x1b[2J"] + ["bot"] * 60
    lines = run("--store", store_url, "--format", "jsonl", "--outcome", "redacted", "--days", "9" * 12, "--limit", "3")
    assert [json.loads(line)["agent"] for line in lines] == ["bot"] * 3
    assert "canary" not in repr([table, exported, lines])


def test_a_mistyped_path_is_an_error_and_makes_no_store(tmp_path, run):
    with pytest.raises(CommandError, match="no store at"):
        run("--store", str(tmp_path / "stroe.db"))
    assert list(tmp_path.iterdir()) == []
