"""`extproc scan`: text in, guarded text out."""

import argparse
import asyncio
import json
import secrets
import sys
from collections.abc import Iterable
from pathlib import Path

from extproc.checks.http import close_sessions
from extproc.cli.failure import CommandError
from extproc.engine.plan import Plan
from extproc.engine.trial import Trial, try_plan
from extproc.exchange.runtime import plan_for
from extproc.keyring import Keyring
from extproc.policy import load_policy
from extproc.settings import Settings
from extproc.vocabulary import Outcome, Stage, Traffic


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="UTF-8 text (default: standard input)")
    parser.add_argument("--stage", required=True, type=str.lower, choices=[stage.value for stage in Stage])
    parser.add_argument("--policy", type=Path, metavar="FILE", help="the policy (default: the built-in set)")
    parser.add_argument("--agent", metavar="NAME", help="use this agent's policy")
    parser.add_argument("--jsonl", action="store_true", help='read {"text": …} lines, and write the findings too')


def run(args: argparse.Namespace) -> int:
    settings = Settings()
    policy = load_policy(args.policy, settings)
    if args.agent is not None and args.agent not in policy.agents:
        raise CommandError(f"the policy has no agent named {args.agent!r}")
    agent = policy.agents[args.agent] if args.agent else policy.default
    keyring = Keyring(settings.key.get_secret_value() if settings.key else secrets.token_hex())
    name = "standard input" if args.file in (None, "-") else args.file
    scanner = _Scanner(plan_for(agent, Traffic.MODEL, keyring), Stage(args.stage), agent.block_message, name)
    # Lines end only at LF, and keep their ending, so that the text comes out as it went in.
    source = sys.stdin.fileno() if args.file in (None, "-") else args.file
    with open(source, encoding="utf-8-sig", newline="\n") as lines:
        try:
            asyncio.run(scanner.run(lines, args.jsonl))
        except UnicodeDecodeError:
            raise CommandError(f"{name} is not UTF-8 text") from None
    return 0


class _Scanner:
    def __init__(self, plan: Plan, stage: Stage, block_message: str, name: str) -> None:
        self._plan = plan
        self._stage = stage
        self._block_message = block_message
        self._name = name

    async def run(self, lines: Iterable[str], jsonl: bool) -> None:
        try:
            await (self._rows(lines) if jsonl else self._whole(lines))
        finally:
            await close_sessions()

    async def _scan(self, text: str) -> Trial:
        if "\0" in text and text.count("\0") * 4 > len(text):
            raise CommandError(f"{self._name} is not UTF-8 text: it is full of NUL characters")
        return await try_plan(self._plan, text, self._stage, self._block_message)

    async def _whole(self, lines: Iterable[str]) -> None:
        trial = await self._scan("".join(lines))
        sys.stdout.buffer.write(trial.text.encode("utf-8", "replace") + b"\n" * (trial.outcome is Outcome.BLOCKED))
        for each in trial.decisions:
            what = ", ".join(each.categories) or each.detail
            print(
                f"{each.outcome}{'' if each.enforced else ' (not enforced)'} by {each.control}: {what}",
                file=sys.stderr,
            )

    async def _rows(self, lines: Iterable[str]) -> None:
        for number, line in enumerate(lines, 1):
            if line.strip():
                trial = await self._scan(self._text_of(line, number))
                findings = [
                    {"check": each.check, "category": each.category, "start": each.start, "end": each.end}
                    for each in trial.findings
                ]
                print(
                    json.dumps({"outcome": trial.outcome, "text": trial.text, "findings": findings}),
                    flush=True,
                )

    def _text_of(self, line: str, number: int) -> str:
        try:
            row = json.loads(line)
        except ValueError, RecursionError:
            cause = "its lines end in CR alone; save it with LF" if "\r" in line.strip() else "each line is one object"
            raise CommandError(f"{self._name}, line {number}: not valid JSON; {cause}") from None
        if not isinstance(row, dict) or not isinstance(row.get("text"), str):
            raise CommandError(f'{self._name}, line {number}: expected an object with a string "text"')
        return str(row["text"])
