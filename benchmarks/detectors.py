"""CPU time of the pattern checks on small, large and hostile text.

python -m benchmarks.detectors

A check is run as the engine runs it: its trigger first, then `scan` only if the trigger matched.
"""

import random
import string
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import re2

from extproc.checks.base import Context, pattern_options
from extproc.checks.denylist import Denylist
from extproc.checks.pattern import Pattern
from extproc.checks.pii import Pii
from extproc.checks.secrets import Secrets
from extproc.checks.url import Url
from extproc.vocabulary import Stage

DRAW = random.Random(0)
TERMS = ["".join(DRAW.choices(string.ascii_lowercase, k=DRAW.randint(5, 14))) for _ in range(10_000)]
SETS: dict[str, list[tuple[Any, dict[str, Any]]]] = {
    "built-in set": [(Secrets, {"generic": False}), (Pii, {"entities": ["CREDIT_CARD", "US_SSN", "IBAN"]})],
    "pii, 7 entities": [(Pii, {"entities": ["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4", "IPV6"]})],
    "secrets, generic": [(Secrets, {})],
    "denylist, 10,000": [(Denylist, {"terms": [*TERMS[3:], "a a a b", "1 1", "é"]})],
    "pattern": [(Pattern, {"pattern": r"\d{6}(?:.*EMP)?"})],
    "url": [(Url, {"allow_hosts": ["example.org"]})],
}
KEY_OPENING = "-----BEGIN " + "PRIVATE KEY-----\n"
#: Each is repeated to fill the text.
HOSTILE = [
    *"1@ .a:é(",
    *[
        "1 ",
        "1.",
        "1-",
        "+1 ",
        "4111 ",
        "a ",
        "a@",
        "a.",
        "a@a.",
        "a@a.aa ",
        "a:",
        "1::",
        "DE11 ",
        "phone 123456, ",
    ],
    *[
        "password=",
        "token=a(",
        'token:"',
        "token=<",
        "://a:",
        "sk-ant-",
        "eyJ",
        "-eyJaaaaaaaa-AKIA" + "A" * 16,
        "+AKIA" + "A" * 16,
    ],
    *["https://", "https:", "www.a,", "www.$,", "](http:a.b", "http://a/(", "http://a&#"],
    *[KEY_OPENING, KEY_OPENING + "A" * 64 + "\n"],
]
#: The first part once, then the second repeated.
HOSTILE_TAILS = [
    (KEY_OPENING, "1"),
    (KEY_OPENING, " "),
    (KEY_OPENING, "a\n"),
    ("a@", "a-"),
    ("https://", "a."),
]


def guard(checks: list[Any]) -> Callable[[str], None]:
    gated = [check for check in checks if check.trigger]
    triggers = re2.Set.SearchSet(pattern_options())
    for check in gated:
        triggers.Add(check.trigger)
    triggers.Compile()

    def run(text: str) -> None:
        due = [gated[index] for index in triggers.Match(text) or ()] if gated else checks
        for check in due:
            check.scan(text, Stage.INPUT, Context())

    return run


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    best = float("inf")
    for _ in range(repeats):
        started = time.process_time()
        work()
        best = min(best, time.process_time() - started)
    return best * 1000


def growth(run: Callable[[str], None], opening: str, unit: str) -> tuple[float, float]:
    """Return the time for 100 KB, and how many times that is the time for 10 KB."""
    small, large = (opening + unit * (size // len(unit)) for size in (10_000, 100_000))
    slow = milliseconds(partial(run, large), 2)
    return slow, slow / (milliseconds(lambda: [run(small) for _ in range(10)], 2) / 10)


def main() -> None:
    library = Path(sysconfig.get_path("stdlib"))
    code = "".join((library / name).read_text() for name in ("argparse.py", "inspect.py"))[:200_000]
    texts = {
        "2 KB": code[20_000:22_000],
        "200 KB": code,
        "non-ASCII": f"é{code}",
        "with a card": f"{code} 4{'1' * 15}",
    }
    print(f"{'ms':<18}{'build':>8}{''.join(f'{name:>13}' for name in texts)}   worst hostile 100 KB; growth")
    for name, controls in SETS.items():
        started = time.process_time()
        run = guard([check(check.Settings(**settings)) for check, settings in controls])
        print(f"{name:<18}{(time.process_time() - started) * 1000:>8.0f}", end="")
        print("".join(f"{milliseconds(partial(run, text), 20):>13.3f}" for text in texts.values()), end="")
        cases = [("", unit) for unit in HOSTILE] + HOSTILE_TAILS
        hostile = {(opening + unit)[-12:]: growth(run, opening, unit) for opening, unit in cases}
        slowest = max(hostile, key=lambda unit: hostile[unit][0])
        steepest = max(hostile, key=lambda unit: hostile[unit][1])
        print(
            f"   {hostile[slowest][0]:.0f} ({slowest!r}); {hostile[steepest][1]:.1f}x ({steepest!r})",
            flush=True,
        )


if __name__ == "__main__":
    main()
