"""`extproc journal`: print the latest decisions, or export them."""

import argparse
import io
import itertools
import sys
from collections.abc import Iterable, Iterator

from extproc.cli.stored import add_store_option, existing_store
from extproc.journal.export import FORMATS
from extproc.store import events
from extproc.vocabulary import Outcome, Stage

_TABLE_ROWS = 50
_HEADINGS = (
    "TIME (UTC)",
    "AGENT",
    "USER",
    "STAGE",
    "CHECK",
    "OUTCOME",
    "CATEGORIES",
    "FINGERPRINT",
    "DETAIL",
)


def _positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text) <= sys.maxsize):
        raise argparse.ArgumentTypeError("expected a whole number, 1 or more")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    parser.add_argument("--format", type=str.lower, choices=["table", *FORMATS], default="table")
    parser.add_argument("--agent", metavar="NAME")
    parser.add_argument("--user", metavar="NAME")
    parser.add_argument("--check", metavar="NAME")
    parser.add_argument("--stage", type=str.lower, choices=[stage.value for stage in Stage])
    parser.add_argument("--outcome", type=str.lower, choices=[o.value for o in Outcome if o in events.TOTALS])
    parser.add_argument("--days", type=_positive, metavar="N", help="the last N UTC days, today included")
    parser.add_argument(
        "--limit",
        type=_positive,
        metavar="N",
        help=f"the newest N rows (a table: {_TABLE_ROWS}; an export: all)",
    )


def run(args: argparse.Namespace) -> int:
    names = ("agent", "user", "check", "stage", "outcome", "days")
    where = events.Filter(**{name: getattr(args, name) for name in names})
    exporting = args.format in FORMATS
    if exporting and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    with existing_store(args.store) as store:
        rows = itertools.islice(events.scan(store, where), args.limit or (None if exporting else _TABLE_ROWS))
        sys.stdout.writelines(FORMATS.get(args.format, _table_lines)(rows))
    return 0


def _table_lines(rows: Iterable[events.Event]) -> Iterator[str]:
    table = [_HEADINGS, *map(_cells, rows)]
    if len(table) == 1:
        yield "No decisions match.\n"
        return
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map(str.ljust, cells, widths, strict=True)).rstrip() + "\n"


def _cells(row: events.Event) -> tuple[str, ...]:
    outcome = row.outcome if row.enforced else f"{row.outcome} (not enforced)"
    who = (f"{row.time:%Y-%m-%d %H:%M:%S}", row.agent, row.user, row.stage, row.check, outcome)
    cells = (*who, ",".join(row.categories), row.fingerprint, row.detail)
    # A client chooses some of these, and a terminal would obey its escape sequences.
    return tuple("".join(c if c.isprintable() else ascii(c)[1:-1] for c in cell or "-") for cell in cells)
