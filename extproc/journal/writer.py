"""The thread that writes the journal's rows in batches, and purges old ones."""

import itertools
import logging
import math
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from typing import Any

from extproc import metrics
from extproc.settings import Settings
from extproc.store import Store, StoreError, events, retention
from extproc.store.claims import claim
from extproc.store.columns import storable_name
from extproc.store.errors import ValueRefused
from extproc.vocabulary import Decision, Report

log = logging.getLogger(__name__)

MAX_BACKLOG = 100_000
BATCH_ROWS = 250
GATHER_S = 0.1
MAX_PAUSE_S = 2
SAMPLE_CHARS = 200
DETAIL_CHARS = 300
#: More often than the daily purge needs, so that text held by a worker that died does not stay long.
PURGE_EVERY_S = 300

_SHARED = ("time", "request_id", "agent", "user", "conversation", "policy_version", "dialect")
_OWN = (
    *("stage", "check", "control", "action", "outcome", "enforced", "categories"),
    *("score", "match_count", "detail", "fingerprint", "sample"),
)

#: The values of _SHARED and of _OWN. A long outage queues many, and tuples are a third the size of dicts.
_Row = tuple[tuple[Any, ...], tuple[Any, ...]]


class Writer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._id = uuid.uuid4().hex
        self._batches = itertools.count()
        self._queue: deque[_Row] = deque()
        #: Rows queued or being written.
        self._backlog = 0
        self._changed = threading.Condition()
        self._wake = threading.Event()
        self._closing = self._closed = self._failing = False
        self._purge: Iterator[int] | None = None
        self._next_purge = 0.0
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def add(self, report: Report) -> None:
        caller = report.caller
        chosen = (caller.agent, caller.user, caller.conversation)
        shared = (
            time.time(),
            storable_name(report.request_id),
            *[storable_name(name) if name else None for name in chosen],
            report.policy_version,
            report.dialect,
        )
        rows = [(shared, self._values(decision)) for decision in report.decisions]
        with self._changed:
            fits = not self._closed and self._backlog + len(rows) <= MAX_BACKLOG
            if fits:
                self._backlog += len(rows)
                self._queue.extend(rows)
        if fits:
            metrics.JOURNAL_BACKLOG.inc(len(rows))
        else:
            metrics.JOURNAL_LOST.inc(len(rows))

    def flush(self, timeout_s: float) -> bool:
        self._wake.set()
        with self._changed:
            return self._changed.wait_for(lambda: not self._backlog, timeout_s)

    def close(self, timeout_s: float) -> None:
        self._closing = True
        self.start()
        self._wake.set()
        self._thread.join(timeout_s)
        if left := self._backlog:
            log.error("The journal closed with %d rows unwritten.", left)
        with self._changed:
            self._settle(self._backlog, written=False)
            self._closed = True

    def _values(self, decision: Decision) -> tuple[Any, ...]:
        score, sample = decision.score, decision.sample
        return (
            decision.stage,
            decision.check,
            decision.control,
            decision.action,
            decision.outcome,
            decision.enforced,
            decision.categories,
            score if score is not None and math.isfinite(score) else None,
            decision.match_count,
            decision.detail[:DETAIL_CHARS],
            decision.fingerprint,
            sample[:SAMPLE_CHARS] if sample and self._settings.store_scanned_text else None,
        )

    def _run(self) -> None:
        while not self._closed:
            closing = self._closing
            while self._queue and not self._closed:
                batch = [self._queue.popleft() for _ in range(min(BATCH_ROWS, len(self._queue)))]
                self._write(batch)
                if len(self._queue) < BATCH_ROWS and not closing:
                    break
                self._purge_a_step()
            if closing:
                return
            self._purge_a_step()
            self._wake.wait(GATHER_S / 10 if self._purge else GATHER_S)
            self._wake.clear()

    def _write(self, batch: list[_Row]) -> None:
        """Return once each row is written, or is one that the store will never take."""
        rows = [dict(zip(_SHARED + _OWN, shared + own, strict=True)) for shared, own in batch]
        number, pause = next(self._batches), GATHER_S
        while not self._closed:
            try:
                events.append(self._store, self._id, number, rows)
            except ValueRefused as error:
                self._write_apart(batch, error)
                return
            except StoreError as error:
                if not self._failing:
                    log.warning("The journal keeps its rows until the store is back. %s", str(error))
                self._failing = True
                self._wake.wait(GATHER_S if self._closing else pause)
                self._wake.clear()
                pause = min(2 * pause, MAX_PAUSE_S)
            except Exception as error:
                self._write_apart(batch, error)
                return
            else:
                if self._failing:
                    log.info("The journal is being written again.")
                self._failing = False
                self._settle(len(batch), written=True)
                return

    def _write_apart(self, batch: list[_Row], error: Exception) -> None:
        if len(batch) > 1:
            self._write(batch[: len(batch) // 2])
            self._write(batch[len(batch) // 2 :])
            return
        # Only the store's own errors are known not to quote the row.
        reason = str(error) if isinstance(error, StoreError) else type(error).__name__
        log.error("A journal row was dropped. %s", reason)
        self._settle(1, written=False)

    def _settle(self, rows: int, *, written: bool) -> None:
        with self._changed:
            if self._closed:
                return
            (metrics.JOURNAL_WRITTEN if written else metrics.JOURNAL_LOST).inc(rows)
            metrics.JOURNAL_BACKLOG.dec(rows)
            self._backlog -= rows
            self._changed.notify_all()

    def _purge_a_step(self) -> None:
        now = time.time()
        if self._closing:
            return
        try:
            if self._purge:
                if next(self._purge, None) is None:
                    self._purge = None
            elif now >= self._next_purge:
                self._next_purge = now + PURGE_EVERY_S / 10
                with self._store.write() as connection:
                    ours = claim(connection, "purge", now, PURGE_EVERY_S)
                if ours:
                    self._purge = retention.purge(self._store, self._settings.events_retention_days)
        except StoreError as error:
            self._purge = None
            log.warning("Old rows will be purged later. %s", str(error))
