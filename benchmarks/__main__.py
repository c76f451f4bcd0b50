"""Measure speed and memory, and print Markdown tables. With no section named, all of them run."""

import argparse
from importlib import import_module
from inspect import iscoroutine

import uvloop

from benchmarks.report import conditions

SECTIONS = ("cpu", "latency", "memory", "stall", "workers", "dialects", "scaling")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=5, help="how many rounds a median is taken over")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the work in each round")
    parser.add_argument(
        "--only",
        action="append",
        metavar="NAME",
        help="only these rows of cpu, stall or dialects, or groups of scaling",
    )
    parser.add_argument("--no-litellm", action="store_true", help="neither install nor run LiteLLM")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    print(conditions())
    for name in options.sections or SECTIONS:
        if iscoroutine(running := import_module(f"benchmarks.{name}").run(options)):
            uvloop.run(running)


if __name__ == "__main__":
    main()
