"""Slow work, as a value. Logic that needs some yields it, and whoever has an event loop runs it."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from typing import NamedTuple

#: Its results are left in objects that the logic holds.
Work = Callable[[], Awaitable[None]]
type Steps[T] = Generator[Work, None, T]
#: Guarding this many characters takes some 40 ms if they are all matches. More would stall other exchanges.
HEAVY_CHARS = 1 << 14


async def heavy() -> None:
    """Yield this before much computing, to have the steps after it run in a thread."""


class Job(NamedTuple):
    work: Work
    steps: Steps[None]
    #: Only the journal waits for it, so it goes on after the exchange has ended.
    background: bool
    #: Its steps go on in a thread.
    heavy: bool


class Jobs:
    #: A thread has the exchange to itself. What it leaves unfinished is heavy too.
    in_thread = False

    def __init__(self) -> None:
        self.due: list[Job] = []

    def start(self, steps: Steps[None], background: bool = False) -> None:
        """Run `steps` until they end or yield work. Call it again when that work is done."""
        work = next(steps, None)
        if work is not None:
            self.due.append(Job(work, steps, background, self.in_thread or work is heavy))

    async def run_all(self, resume: Callable[[Job], None] | None = None) -> None:
        """Run every job to its end, for a caller with nothing else to do meanwhile."""
        while self.due:
            jobs = self.due.copy()
            self.due.clear()
            await asyncio.gather(*(job.work() for job in jobs))
            for job in jobs:
                resume(job) if resume else self.start(job.steps, job.background)
