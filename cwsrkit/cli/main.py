"""The entry point: results go to stdout, and all else to stderr."""

from __future__ import annotations

import argparse
import functools
import io
import os
import sys
import warnings
from collections.abc import Sequence

import cwsrkit as ck
from cwsrkit.cli import check, demo, lab, resume, run, sweep, why
from cwsrkit.cli.messages import FAILED, INTERRUPTED, PIPE_CLOSED, UsageError, tell
from cwsrkit.cli.options import check_table_options
from cwsrkit.errors import suggest

COMMANDS = {
    "run": run,
    "check": check,
    "why": why,
    "resume": resume,
    "sweep": sweep,
    "lab": lab,
    "demo": demo,
}
_EXAMPLES = """\
cwsrkit run thermostat.ws --ticks 20 --explain
cwsrkit run drought --seed 1 --param rota=7 --output drought.nc
cwsrkit run --help"""
_EXIT_CODES = "exit codes: 0 done, 1 a mistake or a failed run, 2 a wrong command line, 130 interrupted"


def _examples(lines: str) -> str:
    return "examples:\n" + "\n".join(f"  {line}" for line in lines.splitlines())


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="cwsrkit",
        description="Run, check and explain models of worlds with several scales.",
        epilog=f"{_examples(_EXAMPLES)}\n\n{_EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("-V", "--version", action="version", version=f"cwsrkit {ck.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in COMMANDS.items():
        own = commands.add_parser(
            name,
            help=str(command.__doc__).splitlines()[0],
            description=command.__doc__,
            epilog=_examples(command.EXAMPLES),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.declare(own)
        own.set_defaults(execute=command.execute, parser=own)
    return top


def _executed(arguments: list[str]) -> int:
    top = parser()
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
        hint = f"Try: cwsrkit run {arguments[0]}" if arguments[0].endswith(".ws") else None
        top.error(f"there is no command {arguments[0]!r}. {hint or suggest(arguments[0], COMMANDS)}")
    passed_on: list[str] = []
    if arguments[:1] == ["lab"] and "--" in arguments:
        place = arguments.index("--")
        arguments, passed_on = arguments[:place], arguments[place + 1 :]
    options, unknown = top.parse_known_args(arguments, argparse.Namespace(passed_on=passed_on))
    if unknown:
        getattr(options, "parser", top).error(f"unrecognized arguments: {' '.join(unknown)}")
    if not hasattr(options, "execute"):
        top.print_help(sys.stderr)
        return 2
    try:
        check_table_options(options)
        return options.execute(options) or 0
    except UsageError as error:
        options.parser.error(str(error))
        raise


def main(arguments: Sequence[str] | None = None) -> int:
    """Gives the exit code."""
    if arguments is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings():
            tell_once = functools.cache(tell)
            warnings.showwarning = lambda message, *where, **more: tell_once(f"warning: {message}")
            code = _executed(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except SystemExit as exit:
        return int(exit.code or 0)
    except BrokenPipeError:
        # The reader has gone, as in `... | head`. Python would complain once more as it flushed at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ck.Error, OSError) as error:
        tell(f"error: {error}")
        return FAILED
    except KeyboardInterrupt:
        tell("interrupted")
        return INTERRUPTED
    return code
