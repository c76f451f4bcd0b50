"""`extproc replay`: what a policy would do to recorded traffic, or how two policies differ."""

import argparse
import asyncio
import os
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from extproc.checks.http import close_sessions
from extproc.cli.failure import CommandError
from extproc.cli.recordings import Recording, read_recordings
from extproc.cli.replay_tables import Result, Tally, print_tables
from extproc.exchange.playback import Playback
from extproc.exchange.runtime import Runtime
from extproc.keyring import Keyring
from extproc.policy import Policy, load_policy
from extproc.settings import Settings
from extproc.vocabulary import Notice, Report, Stage

#: Exchanges under way together, so that a judge's waits overlap.
_AT_ONCE = 4
_CHUNK_BYTES = 1 << 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="JSON Lines or HAR (-: standard input)")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="the policy to try (default: the built-in set)")
    parser.add_argument("--against", type=Path, metavar="FILE", help="a policy to compare it with")


class _Unheard:
    """Takes the journal's place, so that nothing is stored and no webhook is sent."""

    def record(self, report: Report) -> None:
        pass

    def notify(self, notice: Notice) -> None:
        pass

    def close(self) -> None:
        pass


def run(args: argparse.Namespace) -> int:
    settings = Settings()
    paths = [args.policy, *([args.against] if args.against else [])]
    policies = [load_policy(path, settings) for path in paths]
    # One key for both, so that equal policies make equal stand-ins.
    keyring = Keyring(settings.key.get_secret_value() if settings.key else secrets.token_hex())
    runtimes = [_runtime(policy, settings, keyring) for policy in policies]
    tally = Tally()
    name, source = ("standard input", sys.stdin.fileno()) if args.file == "-" else (args.file, args.file)
    with open(source, encoding="utf-8-sig") as file, _progress_bar() as progress:
        task = progress.add_task("", total=os.fstat(file.fileno()).st_size or None, exchanges=0)

        def advance(position: int) -> None:
            progress.update(task, completed=position, exchanges=tally.exchanges)

        asyncio.run(_replay_all(read_recordings(file, name), runtimes, tally, advance))
    if not tally.exchanges:
        raise CommandError(f"{name} holds no exchanges")
    print_tables(tally, [str(path or "the built-in set") for path in paths])
    return 0


def _runtime(policy: Policy, settings: Settings, keyring: Keyring) -> Runtime:
    return Runtime(lambda: policy, settings, keyring, _Unheard())


def _progress_bar() -> Progress:
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[exchanges]:,} exchanges")
    console = Console(stderr=True)
    return Progress(*columns, TimeRemainingColumn(), console=console, transient=True, disable=not sys.stderr.isatty())


async def _replay_all(
    recordings: Iterator[Recording], runtimes: Sequence[Runtime], tally: Tally, advance: Callable[[int], None]
) -> None:
    try:
        while batch := list(islice(recordings, _AT_ONCE)):
            runs = [await asyncio.gather(*(_replay(each, runtime) for each in batch)) for runtime in runtimes]
            for recording, *results in zip(batch, *runs, strict=True):
                tally.add(recording.place, results)
            advance(batch[-1].position)
    finally:
        await close_sessions()


def _chunks(body: bytes) -> Iterator[bytes]:
    return (body[start : start + _CHUNK_BYTES] for start in range(0, len(body), _CHUNK_BYTES))


async def _replay(recording: Recording, runtime: Runtime) -> Result:
    request, response = recording.request, recording.response
    playback = Playback(runtime, request.headers)
    scene = playback.exchange.scene
    if request.body is None and not scene.left_alone:
        scene.note_unread(Stage.INPUT, "not recorded")
    await playback.request(_chunks(request.body or b""))
    if not playback.done and response.body is not None:
        await playback.response(response.headers, _chunks(response.body))
    elif not playback.done and scene.needs_response:
        scene.note_unread(Stage.OUTPUT, "not recorded")
    report = playback.finish()
    sent = playback.upstream.body, playback.client.body, playback.refusal and playback.refusal.body
    return Result(report, hash(sent))
