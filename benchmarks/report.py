"""Markdown, to paste into docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks import corpus


def conditions() -> str:
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ("grpcio", "uvloop"))
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()} at a load of {os.getloadavg()[0]:.1f}; "
        f"{platform.system()}, Python {platform.python_version()}, {packages}. Texts: {corpus.source()}.\n"
    )


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (heads, *rows)]
    print(f"{title}\n", lines[0], "|---" * len(heads) + "|", *lines[1:], "", sep="\n", flush=True)


def ms(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"


def against(figure: str, target: str, met: bool) -> str:
    return f"{figure} (target {target})" if met else f"**{figure} (misses {target})**"
