"""An SDK's own server, on loopback."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from tests.support.stack import eventually


@contextmanager
def serving(app):
    """Yield the URL of `app`."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)
