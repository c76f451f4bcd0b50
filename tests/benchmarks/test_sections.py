"""The benchmarks still run, and notice a guard that does not guard. No figure is judged here."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import contenders
from benchmarks.traffic import WrongResult, open_traffic
from benchmarks.wires import WIRES
from benchmarks.workloads import Workloads
from extproc.dialects.catalog import DIALECTS
from tests.support.stack import environment

LAST_ROWS = {
    "cpu": "| a 200 KB agent request, every byte new |",
    "latency": "| the first token of a stream",
    "memory": "| each of 10 open streams, after a 200 KB agent request |",
    "stall": "| one event of 2 KiB | many matches |",
    "workers": "| 2 streams, 8 at a time |",
    "dialects": "| `generic` |",
    "scaling": "| `POST try`, by text |",
}


def test_every_section_prints_its_table():
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "--rounds", "1", "--scale", "0.01", "--no-litellm"],
        cwd=Path(__file__).parents[2],
        env=environment({"GUARDRAILS_TEST_DATA": None}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert [section for section, row in LAST_ROWS.items() if row not in done.stdout] == []


def test_every_dialect_is_measured():
    assert WIRES.keys() == DIALECTS.keys()


def test_a_contender_that_masks_nothing_is_not_timed():
    async def run():
        async with open_traffic() as traffic:
            with contenders.floor(traffic.url) as echo:
                await traffic.send(echo._replace(guards=True), Workloads().chat())

    with pytest.raises(WrongResult, match="did not mask"):
        asyncio.run(run())
