"""`extproc serve`: the sidecar, for an Envoy that someone else runs."""

from argparse import ArgumentParser, Namespace

from extproc.cli import options
from extproc.cli.supervisor import Plan, run_until_stopped


def configure(parser: ArgumentParser) -> None:
    options.add_address(parser, "--listen", options.SIDECAR, "where the first worker takes Envoy's calls")
    options.add_sidecar_options(parser)


def run(args: Namespace) -> int:
    plan = Plan(args.admin, args.listen.for_workers(args.workers), args.policy, args.store, args.grace)
    return run_until_stopped(lambda _folder: plan)
