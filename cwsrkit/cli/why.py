"""Say why a rule fired or did not, or what changed a field.

It explains the step from one tick to the next. A model is first run that far.
"""

from __future__ import annotations

import argparse
import os

import cwsrkit as ck
from cwsrkit.cli import loading
from cwsrkit.cli.messages import UsageError, reworded, tell
from cwsrkit.cli.options import add_entity, add_model, add_seed, value

EXAMPLES = """\
cwsrkit why thermostat.ws heat --tick 9
cwsrkit why drought irrigate --seed 1 --entity farms=17 --tick 2015-07-30
cwsrkit why year.zarr basin.reservoir --chain"""
_ADVICE = {
    r"Name one: (\w+=[^,]+), (\w+=)": r"Name one: \1 --entity \2",
    "Name one: ": "Name one: --entity ",
}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a saved world, a .ws file or a gallery model")
    parser.add_argument("name", metavar="NAME", help="a rule, or a field such as room.temperature")
    parser.add_argument(
        "-t", "--tick", type=value, help="a tick or a date; by default a saved world's last step, or else 0"
    )
    add_entity(parser, "whom it is about, as in farms=17, or y=3 and x=4")
    parser.add_argument("--chain", action="store_true", help="follow a field's strongest causes back in time")
    add_seed(parser)
    add_model(parser, "set a parameter, or an argument of a gallery model")


def _run_to(options: argparse.Namespace) -> ck.World:
    world = loading.new_world(options.source, options)
    if options.seed is None:
        tell(f"seed {world.seed}")
    if options.name not in world.model:
        # Refused now, with the names that there are, and not after a long run.
        world.why(options.name)
    options.tick = world.model.clock.tick_at(options.tick or 0)
    try:
        world.run(max(options.tick, 0) + (not options.chain), record=[])
    except ck.TickError as error:
        if world.tick < options.tick:
            raise
        tell(f"warning: {error}")
    return world


def execute(options: argparse.Namespace) -> None:
    if os.path.isdir(options.source) and options.source not in ck.models.__all__:
        world, params = loading.saved_world(options.source, options)
        if params or options.input or options.seed is not None:
            raise UsageError("a saved world's past has its own seed, parameters and inputs. Leave those out")
    else:
        world = _run_to(options)
    ask = world.causal_chain if options.chain else world.why
    with reworded(_ADVICE):
        print(ask(options.name, tick=options.tick, **loading.selection(world.model, options)))
