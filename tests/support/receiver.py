"""A webhook receiver on a free port."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Delivery(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Receiver:
    """Answers with each of `statuses` in turn, then 204. A status of None never answers."""

    def __init__(self, *statuses):
        self.deliveries = []
        self._done = threading.Event()
        script, receiver = iter(statuses), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                status = next(script, 204)
                receiver.deliveries.append(Delivery(self.path, dict(self.headers), body))
                if status is None:
                    receiver._done.wait()
                    return
                self.send_response(status)
                self.send_header("location", "/moved")
                self.end_headers()

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._server.shutdown()
        self._server.server_close()
