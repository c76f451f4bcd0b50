"""`extproc reset-guard`: close an agent's breaker."""

import argparse

from extproc.cli.failure import CommandError
from extproc.cli.stored import add_store_option, existing_store
from extproc.limits.breakers import reset_conversation, reset_guard


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="only this agent's (default: every agent's there)")
    parser.add_argument("--conversation", metavar="ID", help="only there (default: in every conversation)")
    add_store_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.agent is None and args.conversation is None:
        raise CommandError("name an --agent, a --conversation or both")
    with existing_store(args.store) as store:
        if args.agent is None:
            closed = reset_conversation(store, args.conversation)
        else:
            closed = reset_guard(store, args.agent, args.conversation)
    if closed:
        print(f"Closed {closed} breaker{'s' if closed > 1 else ''}.")
    else:
        print("No breaker was open. A spent root budget frees when a person writes, a daily one at 00:00 UTC.")
    return 0
