"""The current policy, following the file and the agents saved in the store."""

import json
import logging
import os
import threading
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from extproc.metrics import POLICY_DROPPED_CONTROLS, POLICY_INFO, POLICY_RELOAD_FAILED
from extproc.policy.errors import PolicyError, Problem
from extproc.policy.loading import Policy, policy_from
from extproc.policy.reading import read_document, read_file
from extproc.settings import Settings

if TYPE_CHECKING:
    from extproc.store import Store

log = logging.getLogger(__name__)

#: A file's bytes, or why it can't be read.
Content = bytes | tuple[Problem, ...]

POLL_S = 0.4
#: How long the start, and a reload that was asked for, wait for the store.
STORE_WAIT_S = 3.0
#: Names private copies of the last good file and of the saved agents. A worker that is replaced after a bad reload,
#: or while the store is down, starts from them.
LAST_GOOD_VARIABLE = "EXTPROC_LAST_GOOD_POLICY"
_SAVED = ".saved"


class LivePolicy:
    """An exchange reads `current` once and keeps what it got. A bad file at the start raises PolicyError."""

    def __init__(self, path: str | PathLike[str] | None, settings: Settings, store: Store | None = None) -> None:
        self._path = path
        self._file = "" if path is None else str(path)
        self._settings = settings
        self._store = store
        self._swapping = threading.Lock()
        # Held from the read to the swap, so that older content never replaces newer.
        self._reading_file = threading.Lock()
        self._reading_store = threading.Lock()
        self._stopped = threading.Event()
        self._revision: int | None = None
        self._store_failing = False
        #: Why the file's latest content is not in force, while it is not.
        self.error: PolicyError | None = None
        self._copy = os.environ.get(LAST_GOOD_VARIABLE, "")
        saved_copy = Path(self._copy + _SAVED)
        self._saved: dict[str, Any] = json.loads(saved_copy.read_bytes()) if self._copy and saved_copy.exists() else {}
        self._loaded = self._seen = self._read()
        #: The content that is in force.
        self._good = read_file(self._copy) if os.path.exists(self._copy) else self._loaded
        self.current = self._compile(self._good).with_saved(self._saved)
        self._publish(self.current)
        if self._good == self._loaded:
            self._keep(self._good)
            POLICY_RELOAD_FAILED.set(0)
        else:
            self._load(self._loaded)
        self._await_store()

    def start(self) -> None:
        # Two threads, so that a store that hangs does not hold up the file.
        for source, poll in ((self._path, self._poll_file), (self._store, self._poll_store)):
            if source is not None:
                threading.Thread(target=self._repeat, args=(poll,), name="policy", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def reload(self) -> bool:
        """Read the file and the store now, and return whether the file is good. This blocks."""
        with self._reading_file:
            self._load(self._read())
        self._await_store()
        return self.error is None

    def _repeat(self, poll: Callable[[], None]) -> None:
        while not self._stopped.wait(POLL_S):
            try:
                poll()
            except Exception as error:
                log.error("the policy could not be refreshed: %s", type(error).__name__)

    def _read(self) -> Content:
        # Comparing content, not times, also follows a swapped symlink.
        try:
            return b"{}" if self._path is None else read_file(self._path)
        except PolicyError as error:
            return error.errors

    def _compile(self, content: Content) -> Policy:
        if not isinstance(content, bytes):
            raise PolicyError(content)
        return policy_from(read_document(content, self._file), self._settings, self._file)

    def _poll_file(self) -> None:
        with self._reading_file:
            content, before = self._read(), self._seen
            self._seen = content
            # Half of a file that is being written can be a valid, weaker policy, so it must first stand still.
            if content == before and content != self._loaded:
                self._load(content)

    def _load(self, content: Content) -> None:
        with self._swapping:
            self._loaded = content
            try:
                if content == b"" != self._good:
                    raise PolicyError([Problem(self._file, (), "the file is empty; write {} for the defaults")])
                self._publish(self._compile(content).with_saved(self._saved))
                self._keep(content)
                self.error = None
            except PolicyError as error:
                self.error = error
                log.error("the policy file is invalid, so version %s stays: %s", self.current.version, str(error))
            POLICY_RELOAD_FAILED.set(self.error is not None)

    def _keep(self, content: Content) -> None:
        self._good = content
        if isinstance(content, bytes):
            self._write_copy(content)

    def _write_copy(self, content: bytes, suffix: str = "") -> None:
        if self._copy:
            draft = Path(f"{self._copy}.{os.getpid()}")
            try:
                draft.write_bytes(content)
                draft.replace(self._copy + suffix)
            except OSError as error:
                log.warning("no copy of the policy could be kept for new workers: %s", error.strerror)

    def _await_store(self) -> None:
        if self._store is not None:
            reader = threading.Thread(target=self._poll_store, name="policy", daemon=True)
            reader.start()
            reader.join(STORE_WAIT_S)

    def _poll_store(self) -> None:
        # Imported here, so that commands with no store don't load SQLAlchemy.
        from extproc.store import policies

        if self._store is None or not self._reading_store.acquire(timeout=STORE_WAIT_S):
            return
        try:
            revision = policies.revision(self._store)
            if revision != self._revision:
                saved = {name: policy.config for name, policy in policies.latest(self._store).items()}
                with self._swapping:
                    self._publish(self.current.with_saved(saved))
                    self._saved, self._revision = saved, revision
                    self._write_copy(json.dumps(saved).encode(), _SAVED)
            self._store_failing = False
        except Exception as error:
            if not self._store_failing:
                log.warning("saved policies can't be read, so the last ones stay: %s", type(error).__name__)
            self._store_failing = True
        finally:
            self._reading_store.release()

    def _publish(self, policy: Policy) -> None:
        before, self.current = self.current, policy
        if policy.version != before.version:
            POLICY_INFO.labels(before.version).set(0)
            log.info("policy version %s is in force", policy.version)
        POLICY_INFO.labels(policy.version).set(1)
        POLICY_DROPPED_CONTROLS.set(len({problem.location[:4] for problem in policy.dropped}))
        for problem in policy.dropped:
            if problem not in before.dropped:
                log.warning("dropped from a saved policy: %s", str(problem))
