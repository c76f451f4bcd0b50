"""Ten times the input may cost at most twelve times the time: every dialect, check, command and API route."""

from argparse import Namespace

from benchmarks.report import against, ms, table
from benchmarks.scaling import commands, exchanges, routes
from benchmarks.scaling.growth import LIMIT, Subject, measure

GROUPS = {
    "dialects": (exchanges.dialects, "Dialects, on the built-in policy"),
    "checks": (exchanges.checks, "Checks, each alone, in Chat"),
    "commands": (commands.subjects, "Commands, without Python's start"),
    "routes": (routes.subjects, "API routes"),
}


def _row(subject: Subject) -> list[str]:
    results = {name: measure(case) for name, case in subject.cases.items()}
    slowest = max(results, key=lambda name: results[name].seconds)
    steepest = sorted(results, key=lambda name: -results[name].growth)
    growth = [
        against(f"{results[name].growth:.1f}x, {name}", f"{LIMIT}x", met=False)
        for name in steepest
        if results[name].growth > LIMIT
    ]
    return [
        subject.name,
        f"{ms(results[slowest].seconds)}, {slowest}",
        "; ".join(growth) or f"{results[steepest[0]].growth:.1f}x, {steepest[0]}",
    ]


def run(options: Namespace) -> None:
    for group, (subjects, title) in GROUPS.items():
        if not options.only or group in options.only:
            table(
                f"{title}:",
                ["", "the slowest large input, ms of CPU", "the steepest growth for 10x the input"],
                [_row(subject) for subject in subjects(options.scale)],
            )
