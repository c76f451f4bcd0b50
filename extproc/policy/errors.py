"""What is wrong with a policy, and where. A message never quotes a value, which might be a secret."""

import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

Location = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[\w-]+")
_LONGEST_KEY = 64


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    location: Location
    message: str

    @property
    def path(self) -> str:
        """The key path, such as `agents.support-bot.controls[0].action`."""
        return "".join(map(_step, self.location)).removeprefix(".")

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.file, self.path, self.message)))


class PolicyError(ValueError):
    def __init__(self, errors: Iterable[Problem]) -> None:
        self.errors = tuple(dict.fromkeys(errors))
        super().__init__("\n".join(map(str, self.errors)))


def choices(word: str, known: Iterable[str]) -> str:
    """Return advice for someone who wrote `word` where one of `known` belongs."""
    names = list(known)
    if close := difflib.get_close_matches(word[:_LONGEST_KEY].lower(), names, n=1, cutoff=0.7):
        return f"did you mean `{close[0]}`?"
    return f"expected one of {', '.join(names)}" if names else "nothing can be set here"


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    key = step if len(step) <= _LONGEST_KEY else f"{step[:_LONGEST_KEY]}..."
    return f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{json.dumps(key)}]"
