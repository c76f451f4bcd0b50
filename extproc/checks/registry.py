"""Which checks exist: the built-in ones, those of installed packages, and those registered by a call."""

import inspect
import pkgutil
import re
from annotationlib import Format
from functools import cache
from typing import TYPE_CHECKING

import re2

from extproc.checks.base import Check, CheckSettings, compile_pattern
from extproc.vocabulary import Stage

if TYPE_CHECKING:
    from extproc.settings import Settings

ENTRY_POINT_GROUP = "extproc.checks"

_BUILT_IN = {
    "pii": "extproc.checks.pii:Pii",
    "secrets": "extproc.checks.secrets:Secrets",
    "denylist": "extproc.checks.denylist:Denylist",
    "pattern": "extproc.checks.pattern:Pattern",
    "url": "extproc.checks.url:Url",
    "max_messages": "extproc.checks.max_messages:MaxMessages",
    "injection": "extproc.checks.injection:Injection",
    "classifier": "extproc.checks.classifier:Classifier",
    "groundedness": "extproc.checks.groundedness:Groundedness",
    "policy": "extproc.checks.judge:Judge",
    "hook": "extproc.checks.hook:Hook",
}
# A name is a metric's label, a trailer's value and part of a control's default name.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")

_registered: dict[str, type[Check]] = {}


class RegistryError(ValueError):
    """A check can't be registered or loaded. The message is for its author or the operator."""


def register[CheckClass: type[Check]](cls: CheckClass) -> CheckClass:
    """Make a check available to policies in this process. It also works as a class decorator."""
    if fault := _fault_in(cls):
        raise RegistryError(f"{_path(cls)} can't be registered: {fault}")
    _registered[cls.name] = cls
    return cls


def known() -> dict[str, type[Check]]:
    """Return every check by name. Raise RegistryError if an installed package's check does not load."""
    _load_entry_points()
    return {name: pkgutil.resolve_name(path) for name, path in _BUILT_IN.items()} | _registered


def available(settings: Settings) -> dict[str, type[Check]]:
    """Return the checks that this deployment allows."""
    checks = known()
    if unknown := sorted(set(settings.checks_enabled) - set(checks)):
        raise RegistryError(
            f"GUARDRAILS_CHECKS_ENABLED names no such check: {', '.join(unknown)}. The checks are: {', '.join(checks)}"
        )
    return {name: cls for name, cls in checks.items() if name in (settings.checks_enabled or checks)}


@cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            register(entry.load())
        except Exception as error:
            package = entry.dist.name if entry.dist else "unknown"
            raise RegistryError(
                f"the entry point '{entry.name} = {entry.value}' of the package {package} does not load: "
                f"{type(error).__name__}: {error}"
            ) from error


def _fault_in(cls: object) -> str | None:
    if not (isinstance(cls, type) and issubclass(cls, Check)):
        return "it is not a subclass of extproc.checks.Check"
    for attribute in ("name", "label", "description", "latency_hint"):
        if not (isinstance(value := getattr(cls, attribute, None), str) and value.strip()):
            return f"`{attribute}` must be a string, and not empty"
    holder = _BUILT_IN.get(cls.name) or _path(_registered.get(cls.name, cls))
    rules = [
        (
            _NAME.fullmatch(cls.name),
            "`name` must be a-z, 0-9 and _, begin with a letter and be at most 64 long",
        ),
        (holder == _path(cls), f"the name {cls.name!r} is taken by {holder}"),
        (
            isinstance(cls.stages, set | frozenset) and cls.stages and cls.stages <= set(Stage),
            f"`stages` must be a set of one or more of {', '.join(Stage)}",
        ),
        (
            isinstance(cls.Settings, type) and issubclass(cls.Settings, CheckSettings),
            "`Settings` must be a subclass of extproc.checks.CheckSettings",
        ),
        (_scan_takes_three(cls), "it must define `scan(self, text, stage, context)`"),
        (cls.remote or not inspect.iscoroutinefunction(cls.scan), "an async `scan` needs `remote = True`"),
        (cls.remote or not cls.in_process, "`in_process` needs `remote = True`"),
        (not isinstance(cls.max_match, int) or cls.max_match >= 0, "`max_match` can't be negative"),
        (not isinstance(cls.masks, str), "`masks` must be a list of strings"),
    ]
    return next((fault for holds, fault in rules if not holds), None) or _fault_in_patterns(cls)


def _scan_takes_three(cls: type[Check]) -> bool:
    try:
        inspect.signature(cls.scan, annotation_format=Format.STRING).bind("self", "text", "stage", "context")
    except TypeError:
        return False
    return cls.scan is not Check.scan


def _fault_in_patterns(cls: type[Check]) -> str | None:
    for attribute in ("trigger", "unfinished"):
        if isinstance(pattern := getattr(cls, attribute), str):
            try:
                compile_pattern(pattern)
            except re2.error:
                return f"`{attribute}` is not an RE2 pattern; RE2 has no look-around and no back-references"
    return None


def _path(cls: object) -> str:
    return f"{cls.__module__}:{cls.__qualname__}" if isinstance(cls, type) else repr(cls)
