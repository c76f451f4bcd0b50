"""Every route of the admin port, before a small and a large store, and with small and large bodies."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.corpus import Corpus
from benchmarks.hostile import TEXTS
from benchmarks.scaling.growth import FACTOR, Subject, Work
from benchmarks.scaling.records import fill
from benchmarks.traffic import WrongResult
from extproc.store import Store
from tests.console.admin import API, AdminPort, hold
from tests.support.play import control

#: A tenth of what Try it takes, less room for a text's opening.
SMALL_TEXT = 9_900
SMALL_TERMS = 500
#: It never ends, so it has no time to measure.
_UNTIMED = {"GET stream"}

#: The path, and the body if there is one.
Request = tuple[str, Any]


def _writes(corpus: Corpus, port: AdminPort, terms: int) -> dict[str, Callable[[], Request]]:
    """Each makes what its route needs, so that the route does its work every time."""
    admin, name = port.admin, corpus.word()
    draft = {"controls": [control("denylist", "input", "redact", terms=[corpus.word() for _ in range(terms)])]}
    message = {"conversation": "room", "message_id": name}
    silence = {"member": name, "seconds": 60}
    token = {"role": "user", "subject": name}

    def after(_made: object, path: str, body: Any = None) -> Request:
        return path, body

    return {
        "PUT agents/{name}": lambda: (f"agents/{name}", draft),
        "DELETE agents/{name}": lambda: after(port.save(name, {}), f"agents/{name}"),
        "POST rollback/{name}": lambda: after(port.save(name, draft), f"rollback/{name}", {"version": 1}),
        "POST import": lambda: ("import", draft),
        "POST export": lambda: ("export", {"policy": draft}),
        "POST try": lambda: ("try", {"text": "Hello.", "policy": draft}),
        "POST events/{event_id}/allow": lambda: ("events/1/allow", None),
        "POST tokens": lambda: ("tokens", token),
        "DELETE tokens/{token_id}": lambda: (f"tokens/{admin.post('tokens', json=token).json()['id']}", None),
        "POST reset_guard": lambda: ("reset_guard", {"agent_id": "agent-0"}),
        "POST approvals/{approval_id}": lambda: after(
            hold(port, name, "agent-0", "May I?"), f"approvals/{name}", {"approved": True}
        ),
        "POST reports": lambda: ("reports", message),
        "DELETE reports/{report_id}": lambda: (f"reports/{admin.post('reports', json=message).json()['id']}", None),
        "POST removals": lambda: ("removals", message),
        "POST silences": lambda: ("silences", silence),
        "DELETE silences": lambda: after(admin.post("silences", json=silence), f"silences?member={name}"),
    }


def _send(port: AdminPort, method: str, path: str, body: Any = None) -> None:
    reply = port.admin.request(method, f"http://testserver{path}" if path.startswith("/") else path, json=body)
    if not reply.is_success:
        raise WrongResult(f"{method} {path} answered {reply.status_code}: {reply.text[:300]}")


def subjects(scale: float) -> Iterator[Subject]:
    corpus, ports = Corpus(), {}

    def on_store(route: str, factor: int) -> Work:
        method, path = route.split()
        if method == "GET":
            return partial(_send, ports[factor], method, path.format(name="agent-0", approval_id="agent-0"))
        make = _writes(corpus, ports[factor], round(SMALL_TERMS * scale) * factor)[route]
        return partial(_send, ports[factor], method, *make())

    def on_text(name: str, factor: int) -> Work:
        text = TEXTS[name](corpus, round(SMALL_TEXT * min(scale, 1)), factor)
        return partial(_send, ports[1], "POST", "try", {"text": text, "stage": "tool_result"})

    with ExitStack() as stack:
        for factor in (1, FACTOR):
            folder = Path(stack.enter_context(TemporaryDirectory()))
            store = Store(folder / "store.db")
            stack.callback(store.close)
            fill(store, scale * factor)
            ports[factor] = AdminPort(store, folder)
        paths = ports[1].app.openapi()["paths"]
        routes = [f"{method.upper()} {path.removeprefix(API)}" for path, methods in paths.items() for method in methods]
        for method in ("GET", "POST", "PUT", "DELETE"):
            chosen = [route for route in routes if route.startswith(method) and route not in _UNTIMED]
            yield Subject(
                f"{len(chosen)} `{method}` routes",
                {f"`{route.split()[1]}`": partial(on_store, route) for route in chosen},
            )
        yield Subject("`POST try`, by text", {name: partial(on_text, name) for name in TEXTS})
