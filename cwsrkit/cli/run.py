"""Run a model.

It prints the last state and its digest. MODEL is a .ws file, or the name of a gallery model.
"""

from __future__ import annotations

import argparse

import cwsrkit as ck
from cwsrkit.cli import advancing, loading
from cwsrkit.cli.options import add_model, add_seed

EXAMPLES = """\
cwsrkit run thermostat.ws --ticks 20 --explain
cwsrkit run thermostat.ws --output - > thermostat.csv
cwsrkit run sir --seed 1 --param people=5000 --output sir.nc
cwsrkit run drought --input rain=weather.csv:precipitation --record basin --output basin.csv
cwsrkit run drought --ticks 365D --save year.zarr"""


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help=f"a .ws file, or one of {', '.join(ck.models.__all__)}"
    )
    add_seed(parser)
    add_model(parser, "set a parameter, or an argument of a gallery model")
    advancing.declare(parser)


def execute(options: argparse.Namespace) -> None:
    advancing.check(options)
    advancing.advance(loading.new_world(options.model, options), options)
