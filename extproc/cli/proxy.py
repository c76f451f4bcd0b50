"""`extproc proxy`: Envoy and the sidecar together."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from extproc.cli import options
from extproc.cli.addresses import Address
from extproc.cli.bootstrap import EnvoyOptions
from extproc.cli.envoy_process import find_roots
from extproc.cli.supervisor import Plan, run_until_stopped


def configure(parser: ArgumentParser) -> None:
    options.add_envoy_options(parser, upstream_required=True)
    options.add_sidecar_options(parser)


def worker_sockets(folder: Path, count: int) -> list[Address]:
    return Address(path=str(folder / "worker")).for_workers(count)


def run(args: Namespace) -> int:
    def plan(folder: Path) -> Plan:
        sidecars = worker_sockets(folder, args.workers)
        envoy = EnvoyOptions(args.listen, args.upstream, sidecars, access_log=args.access_log)
        if any(upstream.tls for upstream in args.upstream):
            envoy = replace(envoy, ca_file=find_roots())
        return Plan(args.admin, sidecars, args.policy, args.store, args.grace, envoy)

    return run_until_stopped(plan)
