"""`extproc demo`: `proxy` before a scripted model, with each kind of decision shown before and after."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from extproc.cli.addresses import Address, Upstream
from extproc.cli.bootstrap import EnvoyOptions
from extproc.cli.demo.client import Client
from extproc.cli.demo.model import Model
from extproc.cli.demo.scenes import SCENES, Row, Scene
from extproc.cli.failure import CommandError
from extproc.cli.logs import configure_logging
from extproc.cli.proxy import worker_sockets
from extproc.cli.supervisor import Plan, Supervisor, supervise

POLICY = Path(__file__).with_name("policy.yaml")
_ANY_PORT = Address("127.0.0.1", 0)
_MARKS = r"\[[A-Z_]+(_[0-9a-f]{12})?\]"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--stay", action="store_true", help="keep running afterwards, to look at the console")


def _table(rows: Iterable[Row]) -> Table:
    table = Table.grid()
    table.add_column(style="dim", width=21, no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        text = Text(row.text)
        text.highlight_regex(_MARKS, "bold green")
        if row.expected is not None:
            text.append(f"\nWRONG: expected {row.expected}", "bold red")
        table.add_row(f"   {row.label}", text)
    return table


def play(scenes: Iterable[Scene], client: Client, model: Model, console: Console) -> None:
    """Show every scene, and fail if any differed from what it is meant to show."""
    wrong = []
    for number, scene in enumerate(scenes, 1):
        rows = list(scene.play(client, model))
        console.print(f"\n{number}. {scene.title}", style="bold")
        console.print(_table(rows))
        if any(row.expected is not None for row in rows):
            wrong.append(str(number))
    if wrong:
        raise CommandError(f"the demo went wrong in scene {', '.join(wrong)}")


def _invite(supervisor: Supervisor, console: Console) -> None:
    question = '{"messages": [{"role": "user", "content": "I am kim@example.org"}]}'
    console.print(f"Console: {supervisor.console_link}", soft_wrap=True)
    console.print(f"Try:     curl {supervisor.listen.url}/v1/chat/completions -d '{question}'", soft_wrap=True)
    console.print("Ctrl-C stops it.")


def run(args: Namespace) -> int:
    # The scenes are written for the demo's own policy, whatever this shell has set for a deployment.
    for name in [name for name in os.environ if name.startswith(("GUARDRAILS_", "ACE_MULTI_AGENT_"))]:
        if name != "GUARDRAILS_LOG_LEVEL":
            del os.environ[name]
    os.environ.setdefault("GUARDRAILS_LOG_LEVEL", "error")
    configure_logging()
    console = Console(highlight=False, markup=False, emoji=False)

    def plan(folder: Path) -> Plan:
        sidecars = worker_sockets(folder, 1)
        envoy = EnvoyOptions(_ANY_PORT, [Upstream(model.address)], sidecars)
        return Plan(_ANY_PORT, sidecars, POLICY, str(folder / "store.db"), grace_s=1, envoy=envoy)

    with Model() as model, supervise(plan) as supervisor:
        console.print("Starting Envoy and the sidecar before a scripted model.")
        supervisor.start()
        play(SCENES, Client(supervisor.listen), model, console)
        console.print(f"\nAll {len(SCENES)} scenes went as expected, under {POLICY}", soft_wrap=True)
        if args.stay:
            _invite(supervisor, console)
            supervisor.run()
        console.print("Run `extproc demo --stay` to see them in the console.")
    return 0
