"""The options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from extproc.cli.addresses import Address, Upstream

SIDECAR = "127.0.0.1:9002"
PROXY = "127.0.0.1:8080"
_MAX_WORKERS = 256


def _workers(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MAX_WORKERS:
        raise ArgumentTypeError(f"expected a whole number from 1 to {_MAX_WORKERS}")
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError("expected a number of seconds, 0 or more")
    return float(text)


def add_address(parser: ArgumentParser, option: str, default: str | None, meaning: str) -> None:
    shown = "; default %(default)s" if default else ""
    parser.add_argument(
        option,
        type=Address.parse,
        default=default,
        metavar="ADDRESS",
        help=f"{meaning} (HOST:PORT or unix:PATH{shown})",
    )


def add_policy_and_workers(parser: ArgumentParser) -> None:
    parser.add_argument("--policy", type=Path, metavar="FILE", help="the policy (default: the built-in set)")
    parser.add_argument(
        "--workers",
        type=_workers,
        default=1,
        metavar="N",
        help="worker processes, each on its own socket (default 1)",
    )


def add_sidecar_options(parser: ArgumentParser) -> None:
    add_address(parser, "--admin", "127.0.0.1:9090", "the console, probes and metrics")
    add_policy_and_workers(parser)
    parser.add_argument(
        "--store",
        metavar="URL",
        help="a SQLite file or PostgreSQL URL (default: SQLite in your state folder)",
    )
    parser.add_argument(
        "--grace",
        type=seconds,
        default=30.0,
        metavar="SECONDS",
        help="how long open streams may run on at a stop (default 30)",
    )


def add_envoy_options(parser: ArgumentParser, *, upstream_required: bool) -> None:
    parser.add_argument(
        "--upstream",
        type=Upstream.parse,
        action="append",
        required=upstream_required,
        metavar="[/PREFIX=]URL",
        help="the HTTP or HTTPS server to guard; repeat it with prefixes for several",
    )
    add_address(parser, "--listen", PROXY, "where Envoy takes clients' requests")
    parser.add_argument("--access-log", action="store_true", help="make Envoy print a JSON line for each request")
