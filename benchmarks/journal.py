"""The journal with a million rows, and through an outage of its store.

python -m benchmarks.journal [--rows 1000000] [--outage 60] [--only sqlite|postgresql]
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import closing

from prometheus_client import REGISTRY

from extproc.journal import Journal
from extproc.settings import Settings
from extproc.store import Store, events
from extproc.store.events import Filter, Scope
from extproc.store.tables import DAY_S
from tests.support.journal import decision, report, row
from tests.support.postgres import Postgres

TARGET_MS = 200
AGENTS = [f"agent-{n}" for n in range(200)]
KINDS = [
    (check, stage, outcome)
    for check, stages, outcomes in (
        ("pii", ("input", "tool_result", "output"), ("redacted", "flagged")),
        ("secrets", ("input", "tool_result", "output"), ("redacted", "flagged")),
        ("injection", ("retrieval", "tool_result"), ("flagged", "blocked")),
        ("policy", ("output",), ("retracted", "not_evaluated")),
        ("multi_agent_guard", ("input",), ("halted",)),
    )
    for stage in stages
    for outcome in outcomes
]
OWNER = Scope("user-7", AGENTS[:20])
#: No row has both, so the search can't stop early.
NOTHING = {"check": "pii", "outcome": "halted"}
FILTERS = {
    "everything": Filter(),
    "busiest agent": Filter(agent=AGENTS[0]),
    "check and outcome": Filter(check="injection", outcome="blocked"),
    "busiest user's token": Filter(Scope("user-0")),
    "quiet user's token": Filter(Scope("user-4000")),
    "owner of 20 busiest agents": Filter(OWNER),
    "owner of 20 quiet agents": Filter(Scope("nobody", AGENTS[-20:])),
    "quiet agent, two outcomes": Filter(agent=AGENTS[-1], outcome=("blocked", "retracted")),
    "owner of all 200 agents": Filter(Scope("user-0", AGENTS)),
    "no match": Filter(**NOTHING),
    "no match, busiest user": Filter(Scope("user-0"), **NOTHING),
    "no match, owner": Filter(OWNER, **NOTHING),
}


def fill(store, count):
    """Thirty days of rows. One agent has a third of them, and one of 5,000 users a fifth."""
    pick, start, step = random.Random(1), time.time() - 29 * DAY_S, 5000
    for first in range(0, count, step):
        rows = []
        for n in range(first, min(count, first + step)):
            check, stage, outcome = pick.choice(KINDS)
            agent = AGENTS[0] if pick.random() < 1 / 3 else pick.choice(AGENTS)
            user = f"user-{0 if pick.random() < 0.2 else pick.randrange(5000)}"
            at = start + 29 * DAY_S * n / count
            rows.append(row(time=at, agent=agent, user=user, check=check, stage=stage, outcome=outcome))
        events.append(store, "benchmark", first, rows)
    if not store.is_sqlite:
        # What autovacuum does as rows arrive over a month.
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("SET statement_timeout = 0")
            connection.exec_driver_sql("VACUUM ANALYZE")


def median_ms(call, *args):
    times = []
    for _ in range(5):
        began = time.perf_counter()
        call(*args)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def queries(store):
    print(f"  {'filter':28}{'page ms':>9}{'summary ms':>12}")
    slowest = 0
    for name, where in FILTERS.items():
        page, summary = median_ms(events.page, store, where), median_ms(events.summary, store, where)
        slowest = max(slowest, page, summary)
        print(f"  {name:28}{page:9.1f}{summary:12.1f}")
    print(f"  slowest / {TARGET_MS} ms: {slowest / TARGET_MS:.2f}", flush=True)


def record_us(journal, one, seconds, per_second=500):
    """Record at a steady rate, and return how long each call took."""
    times, began = [], time.monotonic()
    for n in range(int(seconds * per_second)):
        time.sleep(max(0, began + n / per_second - time.monotonic()))
        before = time.perf_counter()
        journal.record(one)
        times.append(1e6 * (time.perf_counter() - before))
    return times


def outage(server, seconds):
    with closing(Store(server.new_database())) as store:
        store.migrate()
        journal = Journal(store, Settings())
        journal.start()
        passed, began = report(), time.perf_counter()
        for _ in range(100_000):
            journal.record(passed)
        print(f"record() with no decision: {10 * (time.perf_counter() - began):.1f} µs")
        up = record_us(journal, report(decision()), 5)
        server.stop()
        down = record_us(journal, report(decision()), seconds)
        server.start()
        began = time.monotonic()
        journal.close(60)
        ratio = statistics.median(down) / statistics.median(up)
        print(f"record() with the store down for {seconds} s / up: {ratio:.2f} at the median")
        print(
            f"{sum(events.summary(store).totals.values())} of {len(up) + len(down)} rows arrived, the last "
            f"{time.monotonic() - began:.1f} s after the store came back; "
            f"{REGISTRY.get_sample_value('guardrails_journal_lost_total'):.0f} were counted as lost"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--outage", type=int, default=60, metavar="SECONDS")
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        for name, url in {"sqlite": f"{folder}/store.db", "postgresql": server.new_database()}.items():
            if args.only in (None, name):
                with closing(Store(url)) as store:
                    fill(store, args.rows)
                    print(f"{name}, {args.rows:,} rows")
                    queries(store)
        if args.outage:
            outage(server, args.outage)


if __name__ == "__main__":
    main()
