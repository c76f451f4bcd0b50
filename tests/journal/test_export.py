import csv
import io
import json
from datetime import UTC, datetime

import pytest

from extproc.journal.export import csv_lines, jsonl_lines
from extproc.store.events import Event
from tests.support.journal import row

FIELDS = row(id=1, time=datetime(2027, 1, 2, tzinfo=UTC), categories=["EMAIL", "PHONE"], score=-0.5)
EVENT = Event(*(FIELDS[name] for name in Event._fields))


def read(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "a;=1", 'a\n"=1', "a,=1"]
)
def test_no_cell_is_a_formula(name):
    text = "".join(csv_lines([EVENT._replace(agent=name, categories=[name])]))
    heading, cells = read(text)
    assert cells[heading.index("agent")].replace("'", "") == name
    for delimiter in ",;\t":
        for line in read(text, delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in line if cell != "-0.5")


def test_ordinary_values_come_back_as_they_were():
    event = EVENT._replace(user='kim-lee@example.org, "K"\né')
    written = dict(zip(*read("".join(csv_lines([event]))), strict=True))
    assert [written[name] for name in ("time", "user", "enforced", "categories", "score", "fingerprint")] == [
        *("2027-01-02T00:00:00.000Z", event.user, "true", "EMAIL PHONE", "-0.5", "")
    ]
    (line,) = "".join(jsonl_lines([event])).splitlines()
    assert json.loads(line) == event._asdict() | {"time": "2027-01-02T00:00:00.000Z"}
