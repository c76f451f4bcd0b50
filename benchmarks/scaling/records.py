"""A store with some of everything in it."""

import time

from extproc.limits import holds, moderation
from extproc.store import Store, events, policies, tokens
from tests.support.journal import row
from tests.support.limits import Room

DECISIONS = 1000
AGENTS = 10


def fill(store: Store, times: float) -> None:
    """Each agent gets a saved policy, a token, an open breaker, a waiting approval, a report and a silence."""
    names = [f"agent-{number}" for number in range(max(1, round(AGENTS * times)))]
    now = time.time()
    rows = [
        row(agent=names[number % len(names)], time=now - number, fingerprint=f"fp:{number:016x}")
        for number in range(max(1, round(DECISIONS * times)))
    ]
    events.append(store, "benchmark", 1, rows)
    room = Room(store, cooldown_s=3600)
    room.now = now
    for name in names:
        policies.save(store, name, {"fail_open": False})
        tokens.create(store, tokens.Role("owner"), name)
        for turn in range(3):
            room.agent("again", name, id=f"{name}-{turn}")
        holds.begin(store, holds.Hold(name, name, None, "room", "request-1", None, "May I?", now, now + 3600))
        moderation.report(store, "room", f"{name}-0", "kim", "rude")
        moderation.silence(store, name, None, 3600)
