"""`extproc envoy-config`: print the configuration that `proxy` would run, or the part that guards."""

import json
import sys
from argparse import ArgumentParser, Namespace

from ruamel.yaml import YAML

from extproc.cli import options
from extproc.cli.addresses import Upstream
from extproc.cli.bootstrap import (
    IMAGE_CA_FILE,
    Config,
    EnvoyOptions,
    bootstrap,
    guard_filters,
    sidecar_cluster,
)
from extproc.policy import load_policy
from extproc.settings import Settings

_EXAMPLE_UPSTREAM = "http://127.0.0.1:8000"
_HEADINGS = {
    "bootstrap": "# Printed by `extproc envoy-config`. Run it with `envoy -c FILE`, beside `extproc serve`.",
    "filters": (
        "# Printed by `extproc envoy-config --part filters`, for an Envoy that you already run.\n"
        "# Put these filters, in this order, just before the router, and add the cluster."
    ),
}


def configure(parser: ArgumentParser) -> None:
    options.add_envoy_options(parser, upstream_required=False)
    options.add_address(parser, "--sidecar", options.SIDECAR, "what `serve` was given as --listen")
    options.add_policy_and_workers(parser)
    options.add_address(parser, "--envoy-admin", None, "open Envoy's own admin interface here")
    parser.add_argument(
        "--ca-file",
        default=IMAGE_CA_FILE,
        metavar="FILE",
        help="roots for HTTPS upstreams (default %(default)s)",
    )
    parser.add_argument(
        "--part",
        choices=_HEADINGS,
        default="bootstrap",
        help="all of it (default), or only the filters and their cluster",
    )
    parser.add_argument("--format", choices=("yaml", "json"), default="yaml", help="default yaml")


def _print_yaml(config: Config) -> None:
    yaml = YAML()
    yaml.width = sys.maxsize
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(config, sys.stdout)


def run(args: Namespace) -> int:
    settings = Settings()
    envoy = EnvoyOptions(
        listen=args.listen,
        upstreams=args.upstream or [Upstream.parse(_EXAMPLE_UPSTREAM)],
        sidecars=args.sidecar.local.for_workers(args.workers),
        admin=args.envoy_admin,
        metadata_namespaces=sorted(load_policy(args.policy, settings).metadata_namespaces) if args.policy else (),
        access_log=args.access_log,
        ca_file=args.ca_file,
        max_body_bytes=settings.max_body_bytes,
    )
    if args.part == "filters":
        config: Config = {"http_filters": guard_filters(envoy), "clusters": [sidecar_cluster(envoy.sidecars)]}
    else:
        config = bootstrap(envoy)
    if args.format == "json":
        print(json.dumps(config, indent=2))
    else:
        print(_HEADINGS[args.part])
        _print_yaml(config)
    return 0
