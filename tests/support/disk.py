"""A full disk, as running processes see one."""

from contextlib import contextmanager

import psutil


@contextmanager
def full_disk(pids):
    """Every write of these processes to a file fails. Linux only."""
    limits = {process: process.rlimit(psutil.RLIMIT_FSIZE) for process in map(psutil.Process, pids)}
    for process, (_, most) in limits.items():
        process.rlimit(psutil.RLIMIT_FSIZE, (0, most))
    try:
        yield
    finally:
        for process, limit in limits.items():
            process.rlimit(psutil.RLIMIT_FSIZE, limit)
