"""The `extproc` command: finds the subcommand, fills its options from the environment, words its errors."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import Any

from extproc.cli.failure import CommandError
from extproc.cli.logs import configure_logging

#: Each is the module of that name in this package, with `configure(parser)` and `run(args)`.
COMMANDS = {
    "demo": "show each kind of decision through a real Envoy and a scripted model",
    "proxy": "run Envoy and the sidecar together, before an upstream",
    "serve": "run the sidecar, for an Envoy of your own",
    "scan": "guard text from a file or standard input",
    "validate": "check policy files",
    "replay": "show what a policy would do to recorded traffic",
    "envoy-config": "print Envoy's configuration",
    "journal": "read or export the journal of decisions",
    "reset-guard": "close an agent's breaker",
}
_PREFIX = "GUARDRAILS_"
_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="extproc", description="Guardrails for LLM and agent traffic.")
    version = metadata.version("extproc-guardrails")
    parser.add_argument("--version", action="version", version=f"extproc {version}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _from_variable(action: argparse.Action, text: str) -> Any:
    if action.nargs == 0:
        if text.lower() not in _SWITCH:
            raise argparse.ArgumentTypeError("expected true or false")
        chosen = _SWITCH[text.lower()]
        return not chosen if action.const is False else chosen
    many = isinstance(action, argparse._AppendAction) or action.nargs in ("*", "+")
    convert = action.type if callable(action.type) else str
    values = [convert(word) for word in (text.split() if many else [text])]
    if action.choices is not None and any(value not in action.choices for value in values):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(map(str, action.choices))}")
    return values if many else values[0]


def parse(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    """An option that `argv` leaves out takes the value of `GUARDRAILS_<OPTION>`."""
    variables = {}
    for action in parser._actions:
        option = next((name for name in action.option_strings if name.startswith("--")), None)
        if option and action.default is not argparse.SUPPRESS:
            variable = _PREFIX + option[2:].upper().replace("-", "_")
            if os.environ.get(variable, "").strip():
                variables[variable] = action
                action.help = action.help and action.help.replace("%(default)s", f"${variable}")
                action.default, action.required = argparse.SUPPRESS, False
    args = parser.parse_args(argv)
    for variable, action in variables.items():
        if not hasattr(args, action.dest):
            try:
                setattr(args, action.dest, _from_variable(action, os.environ[variable].strip()))
            except argparse.ArgumentTypeError as error:
                raise CommandError(f"{variable}: {error}") from None
            except ValueError:
                raise CommandError(f"{variable}: not a valid value for {action.option_strings[-1]}") from None
    return args


def _setting_errors(error: Any) -> str:
    lines = []
    for problem in error.errors():
        name = str(problem["loc"][0]).upper()
        lines.append(f"{name if name.startswith('ACE_') else _PREFIX + name}: {problem['msg']}")
    return "\n".join(lines)


def _explain(error: Exception) -> str | None:
    """The words for a fault in what the user gave us, or None for a fault of ours."""
    if isinstance(error, CommandError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror

    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from extproc.policy import PolicyError
    from extproc.store import StoreError

    if isinstance(error, PolicyError | StoreError):
        return str(error)
    if isinstance(error, ValidationError) and error.title == "Settings":
        return _setting_errors(error)
    if isinstance(error, SettingsError):
        field = str(error).split('"')[1]
        return f"{_PREFIX}{field.upper()}: not valid JSON"
    return None


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    name = argv[0] if argv and argv[0] in COMMANDS else _overview().parse_args(argv[:1] or ["--help"]).command
    try:
        configure_logging()
        command = import_module(f"extproc.cli.{name.replace('-', '_')}")
        parser = argparse.ArgumentParser(
            prog=f"extproc {name}",
            description=f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.",
            epilog=f"Every option is also an environment variable, {_PREFIX}<OPTION>.",
        )
        command.configure(parser)
        status: int = command.run(parse(parser, argv[1:]))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if (reason := _explain(error)) is None:
            raise
        for line in reason.splitlines():
            print(f"extproc: {line}", file=sys.stderr)
        return 1
    return status
