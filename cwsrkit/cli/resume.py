"""Run a saved world further.

It gives what one unbroken run would have. The store is left as it is, unless you say --in-place.
"""

from __future__ import annotations

import argparse

from cwsrkit.cli import advancing, loading
from cwsrkit.cli.messages import UsageError
from cwsrkit.cli.options import add_model

EXAMPLES = """\
cwsrkit resume year.zarr --ticks 30 --in-place
cwsrkit resume year.zarr --param rota=7 --save sooner.zarr --output sooner.csv"""


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="what `cwsrkit run --save` or world.save wrote")
    parser.add_argument("--in-place", action="store_true", help="save the world back to STORE")
    add_model(parser, "change a parameter from here on")
    advancing.declare(parser)


def execute(options: argparse.Namespace) -> None:
    if options.in_place and options.save:
        raise UsageError("give --in-place or --save, not both")
    advancing.check(options)
    options.save = options.store if options.in_place else options.save
    world, params = loading.saved_world(options.store, options)
    if options.input:
        loading.replace_inputs(world.model, options)
        world.update()
    for name, value in params.items():
        world.set(name, value)
    advancing.advance(world, options)
