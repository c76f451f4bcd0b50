"""The time that it takes to admit a message, with 10,000 messages stored and with a million.

python -m benchmarks.admission [--messages 1000000] [--only sqlite|postgresql]
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import closing

from extproc.limits.state import MEMORY_S
from extproc.store import Store, tables
from tests.support.limits import NOON, Room
from tests.support.postgres import Postgres

TARGET_MS = 2
FEW = 10_000
ROUNDS = 3000
PER_CONVERSATION = 50


def fill(store, count):
    expires = {"expires": NOON + MEMORY_S}
    for first in range(0, count // PER_CONVERSATION, 200):
        places = [{"conversation": f"c{n}", **expires} for n in range(first, first + 200)]
        member = {"drawn": 0, "drawn_at": 0, "recent": [], "open_until": 0, "reason": ""}
        rows = {
            tables.conversations: [{"has_agents": True, "roots": [], "depth": 0, **place} for place in places],
            tables.members: [{"agent": agent, **member, **place} for place in places for agent in "ab"],
            tables.messages: [
                {"id": f"m{n}", "depth": n, "ticket": "t", "sender": "ab"[n % 2], **place}
                for place in places
                for n in range(PER_CONVERSATION)
            ],
        }
        with store.write() as connection:
            for table, values in rows.items():
                connection.execute(table.insert(), values)


def compare(small, large, conversations):
    """The two stores take turns, so that the machine's load weighs on both alike."""
    pick, times = random.Random(1), {Room(small): [], Room(large): []}
    for n in range(ROUNDS):
        fields = {"name": "ab"[n % 2], "id": f"new{n}", "reply_to": "m7"}
        for (room, took), among in zip(times.items(), (FEW // PER_CONVERSATION, conversations), strict=True):
            conversation = f"c{pick.randrange(among)}"
            began = time.perf_counter()
            admission = room.agent(f"{n} " + "word " * 80, conversation=conversation, **fields)
            took.append(1000 * (time.perf_counter() - began))
            assert admission.ticket
    return [(statistics.median(took), statistics.quantiles(took, n=100)[98]) for took in times.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as server:
        urls = {
            "sqlite": (f"{folder}/small.db", f"{folder}/large.db"),
            "postgresql": (server.new_database(), server.new_database()),
        }
        for name in [args.only] if args.only else urls:
            with closing(Store(urls[name][0])) as small, closing(Store(urls[name][1])) as large:
                fill(small, FEW)
                fill(large, args.messages)
                before, after = compare(small, large, max(1, args.messages // PER_CONVERSATION))
            print(f"{name}: median and 99th percentile of {ROUNDS:,} admissions")
            print("  {:,} messages: {:.2f} ms, {:.2f} ms".format(FEW, *before))
            print("  {:,} messages: {:.2f} ms, {:.2f} ms".format(args.messages, *after))
            print(f"  large / small: {after[0] / before[0]:.2f}")
            print(f"  large / {TARGET_MS} ms: {after[0] / TARGET_MS:.2f}")


if __name__ == "__main__":
    main()
