"""The store, for commands that work on one that a sidecar has made."""

import argparse
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from extproc.cli.failure import CommandError
from extproc.store import Store, StoreError


def add_store_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--store", metavar="URL", help="the sidecar's store (the one in your state folder)")


@contextmanager
def existing_store(url: str | None) -> Iterator[Store]:
    """A mistyped path is an error, where `serve` would make a new, empty store."""
    try:
        with closing(Store(url)) as store:
            if store.is_sqlite and not os.path.exists(store.location):
                raise CommandError(f"There is no store at {store.location}. Name the sidecar's with --store.")
            yield store
    except StoreError as error:
        raise CommandError(str(error)) from None
