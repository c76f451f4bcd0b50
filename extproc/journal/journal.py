"""What the rest of the sidecar calls. Nothing here waits, but `close`."""

import time
from functools import cache

from prometheus_client import Counter

from extproc import metrics
from extproc.journal.webhooks import Courier
from extproc.journal.writer import Writer
from extproc.settings import Settings
from extproc.store import Store
from extproc.vocabulary import Notice, Report


class Journal:
    def __init__(self, store: Store | None, settings: Settings) -> None:
        self._writer = Writer(store, settings) if store else None
        self._courier = Courier(store)

    def start(self) -> None:
        if self._writer:
            self._writer.start()

    def record(self, report: Report) -> None:
        _requests(report.dialect, report.outcome).inc()
        if report.decisions:
            for each in report.decisions:
                _decisions(report.caller.label, each.stage, each.check, each.outcome, each.enforced).inc()
            if self._writer:
                self._writer.add(report)

    def notify(self, notice: Notice) -> None:
        self._courier.send(notice)

    def flush(self, timeout_s: float = 5) -> bool:
        """Wait until the rows recorded so far are in the store. Return False if they are not by then."""
        return self._writer is None or self._writer.flush(timeout_s)

    def close(self, timeout_s: float = 5) -> None:
        """Write and send what is waiting. Whatever is left after `timeout_s` is counted as lost."""
        deadline = time.monotonic() + timeout_s
        if self._writer:
            self._writer.close(timeout_s)
        self._courier.close(max(0, deadline - time.monotonic()))


# `labels` costs more than the increment. No client chooses a label, so these caches stay small.
@cache
def _requests(dialect: str, outcome: str) -> Counter:
    return metrics.REQUESTS.labels(dialect, outcome)


@cache
def _decisions(agent: str, stage: str, check: str, outcome: str, enforced: bool) -> Counter:
    return metrics.DECISIONS.labels(agent, stage, check, outcome, "true" if enforced else "false")
