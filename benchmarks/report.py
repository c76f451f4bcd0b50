"""Markdown, to paste into docs/performance.md."""

from collections.abc import Iterable, Sequence


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (heads, *rows)]
    print(f"{title}\n", lines[0], "|---" * len(heads) + "|", *lines[1:], "", sep="\n", flush=True)


def ms(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"


def against(figure: str, target: str, met: bool) -> str:
    return f"{figure} (target {target})" if met else f"**{figure} (misses {target})**"
