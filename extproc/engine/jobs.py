"""Slow work, as a value. Logic that needs some yields it, and whoever has an event loop runs it."""

import asyncio
import gc
from collections.abc import Awaitable, Callable, Generator
from typing import NamedTuple, TypeVar

T = TypeVar("T")
#: Its results are left in objects that the logic holds.
Work = Callable[[], Awaitable[None]]
Steps = Generator[Work, None, T]


class Job(NamedTuple):
    work: Work
    steps: Steps[None]
    #: Only the journal waits for it, so it goes on after the exchange has ended.
    background: bool


class Jobs:
    def __init__(self) -> None:
        self.due: list[Job] = []

    def start(self, steps: Steps[None], background: bool = False) -> None:
        """Run `steps` until they end or yield work. Call it again when that work is done."""
        work = next(steps, None)
        if work is not None:
            self.due.append(Job(work, steps, background))

    async def run_all(self, resume: Callable[[Job], None] | None = None) -> None:
        """Run every job to its end, for a caller with nothing else to do meanwhile."""
        while self.due:
            jobs = self.due.copy()
            self.due.clear()
            await asyncio.gather(*(job.work() for job in jobs))
            for job in jobs:
                resume(job) if resume else self.start(job.steps, job.background)


def off_the_loop(steps: Steps[None]) -> Steps[None]:
    """Run the steps' own computing in a thread, so that a large body stalls no other exchange."""
    yielded: list[Work | None] = []

    async def advance() -> None:
        # A collection holds the interpreter's lock while it walks every object that the steps have made.
        gc.disable()
        try:
            yielded.append(await asyncio.to_thread(next, steps, None))
        finally:
            gc.enable()

    while True:
        yield advance
        if (work := yielded.pop()) is None:
            return
        yield work
