"""Find the mistakes in models, without running them.

Each is read with its tables and set up at tick 0. The exit code is 1 if any has a mistake.
"""

from __future__ import annotations

import argparse
from collections import Counter

import cwsrkit as ck
from cwsrkit.cli.loading import gallery_function
from cwsrkit.cli.messages import FAILED, tell

EXAMPLES = """\
cwsrkit check *.ws
cwsrkit check drought --verbose"""


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a .ws file, or a gallery model")
    parser.add_argument("-v", "--verbose", action="store_true", help="list all that each declares")


def execute(options: argparse.Namespace) -> int:
    code = 0
    for source in options.models:
        try:
            function = gallery_function(source)
            model = function() if function else ck.read(source)
            ck.World(model, seed=0)
        except ck.Error as error:
            tell(f"error: {error}" if source in str(error) else f"error: {source}: {error}")
            code = FAILED
            continue
        counts = Counter(item.noun for item in model.snapshot().declarations.values())
        contents = ", ".join(f"{count:,} {_counted(noun, count)}" for noun, count in counts.items())
        print(f"{source}: ok, with {contents or 'nothing in it'}")
        if options.verbose:
            print(model)
    return code


def _counted(noun: str, count: int) -> str:
    return noun if count == 1 else noun + ("es" if noun.endswith("ch") else "s")
