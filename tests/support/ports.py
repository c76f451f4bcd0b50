"""Ports for servers that must be told theirs before they start."""

import random
import socket
from contextlib import suppress

# Below the range that the kernel hands out, where any connection could take the port before its server binds it.
_UNTRIED = iter(random.SystemRandom().sample(range(12_000, 32_000), 20_000))


def free_port():
    for port in _UNTRIED:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("no port is free")
