"""JSON logs on stderr, one object a line, that cannot quote traffic.

An exception's message often repeats the input that caused it, so only its type and place are written.
Libraries log bodies, headers and SQL values, so they stay at `warning` and lose their arguments.
"""

import json
import logging
import os
import sys
import threading
import traceback
from datetime import UTC, datetime
from types import TracebackType
from typing import Any

from extproc.cli.failure import CommandError

LEVELS = ("debug", "info", "warning", "error", "critical")
_OURS = ("extproc", "__main__")
_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}
_FRAMES = 8
_RESET = "ExecuteBatchError"


def _nameless(value: Any) -> Any:
    return type(value).__name__ if isinstance(value, BaseException) else value


def _own_message(record: logging.LogRecord) -> str:
    template = str(_nameless(record.msg))
    args = tuple(map(_nameless, record.args)) if isinstance(record.args, tuple) else record.args
    try:
        return template % args if args else template
    except TypeError, ValueError, KeyError:
        # Left to `logging`, a bad format would be reported together with its raw arguments.
        return template


def _library_message(record: logging.LogRecord) -> str:
    if record.exc_info or not isinstance(record.msg, str):
        return "error in a library"
    return record.msg.partition("\n")[0]


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.partition(".")[0] in _OURS
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _own_message(record) if ours else _library_message(record),
        }
        if ours:
            line = line | {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info and record.exc_info[0]:
            frames = traceback.extract_tb(record.exc_info[2])[-_FRAMES:]
            line["exception"] = record.exc_info[0].__name__
            line["at"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line, default=lambda value: str(_nameless(value)))


def _is_worth_writing(record: logging.LogRecord) -> bool:
    if record.name.partition(".")[0] in _OURS:
        return True
    # Envoy may reset a stream that it has done with, as after a refusal, before gRPC has sent its status.
    is_late_status = record.name.startswith("grpc") and type(record.exc_info and record.exc_info[1]).__name__ == _RESET
    return record.levelno >= logging.WARNING and not is_late_status


def _log_uncaught(kind: type[BaseException], error: BaseException | None, at: TracebackType | None) -> None:
    logging.getLogger("extproc").critical("uncaught exception", exc_info=(kind, error, at))  # type: ignore[arg-type]


def configure_logging() -> None:
    level = os.environ.get("GUARDRAILS_LOG_LEVEL", "").strip().lower() or "info"
    level = {"warn": "warning"}.get(level, level)
    if level not in LEVELS:
        raise CommandError(f"GUARDRAILS_LOG_LEVEL: choose from {', '.join(LEVELS)}")
    threshold = logging.getLevelNamesMapping()[level.upper()]

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    # On the handler too, since a library may lower its own logger's level.
    handler.addFilter(_is_worth_writing)
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.WARNING), force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(threshold)
    logging.captureWarnings(True)

    sys.excepthook = _log_uncaught
    threading.excepthook = lambda event: _log_uncaught(event.exc_type, event.exc_value, event.exc_traceback)
    sys.unraisablehook = lambda event: _log_uncaught(event.exc_type, event.exc_value, event.exc_traceback)
