"""Check policy files, or print their JSON Schema."""

import argparse
import json
import sys

from extproc.checks import registry
from extproc.policy import Policy, PolicyError, load_policy
from extproc.policy.json_schema import json_schema
from extproc.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="a policy, in YAML or JSON")
    parser.add_argument("--schema", action="store_true", help="print the policy file's JSON Schema")


def run(args: argparse.Namespace) -> int:
    if bool(args.files) == args.schema:
        print("extproc validate: give one or more files, or --schema", file=sys.stderr)
        return 2
    settings = Settings()
    if args.schema:
        print(json.dumps(json_schema(registry.available(settings)), indent=2))
        return 0
    valid = [_validate(file, settings) for file in args.files]
    return 0 if all(valid) else 1


def _validate(file: str, settings: Settings) -> bool:
    try:
        policy = load_policy(file, settings)
    except PolicyError as error:
        print(error, file=sys.stderr)
        return False
    print(f"{file}: valid, version {policy.version}{_surprise(policy)}")
    return True


def _surprise(policy: Policy) -> str:
    """Name what a valid file does that its author may not expect."""
    if not policy.default.enabled:
        return "; guardrails are off at its top level"
    return "" if "controls" in policy.written() else "; it lists no controls, so the built-in set holds"
