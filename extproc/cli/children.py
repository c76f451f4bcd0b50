"""Child processes and a private folder, none of which outlives this process."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from extproc.cli.addresses import MAX_SOCKET_PATH

Process = subprocess.Popen[bytes]

#: Without -P, a file in the working directory could stand in for a module.
PYTHON = (sys.executable, "-P", "-m")
_ROOM_FOR_NAMES = 40


class Children:
    """They run in a process group of their own, so Ctrl-C reaches only us and we stop them in order."""

    def __init__(self) -> None:
        fits = len(os.fsencode(tempfile.gettempdir())) + _ROOM_FOR_NAMES <= MAX_SOCKET_PATH
        self.folder = Path(tempfile.mkdtemp(prefix="extproc-", dir=None if fits else "/tmp"))
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("watchdog.py"), self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
        self._started: list[Process] = []

    def start(self, command: Sequence[str], **options: Any) -> Process:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=self._watchdog.pid, **options)
        self._started = [*(each for each in self._started if each.returncode is None), process]
        return process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop(self._started, 2)
        # The watchdog is not reaped until here, so the group's id cannot have passed to a stranger.
        os.killpg(self._watchdog.pid, signal.SIGKILL)
        self._watchdog.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)


def stop(processes: Iterable[Process], patience_s: float) -> None:
    """SIGTERM now, and SIGKILL for those that are still there after `patience_s`."""
    deadline = time.monotonic() + patience_s
    running = list(processes)
    for process in running:
        process.terminate()
    for process in running:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def ending(process: Process) -> str:
    status = process.returncode
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
