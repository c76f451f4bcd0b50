"""Ends a process group when its parent is gone, even by SIGKILL. Run as a script, with no imports of ours.

The parent holds the other end of standard input, and the kernel closes it however the parent ends.
"""

import os
import shutil
import signal
import sys
import time

if __name__ == "__main__":
    for ignored in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    sys.stdin.buffer.read()
    os.killpg(os.getpid(), signal.SIGTERM)
    # Time for the workers to write their last journal rows.
    time.sleep(1)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)
