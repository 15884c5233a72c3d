"""Tell the story of the drought model.

Farms go through four years of real weather. It explains one farm's day, tries a what-if, and ends
with the digest.
"""

from __future__ import annotations

import argparse

import pandas as pd
import xarray as xr

import cwsrkit as ck
from cwsrkit.cli.advancing import digest_lines
from cwsrkit.cli.options import add_route

EXAMPLES = """\
cwsrkit demo
cwsrkit demo --farms 1000000 --route threads"""
_FARM, _DAY, _FORK = 17, "2015-07-30", "2015-06-01"


def _seasons(out: xr.DataTree) -> pd.DataFrame:
    """May to October of each year."""
    days = out["basin"].to_dataset().swap_dims(tick="time").to_dataframe()
    summer = days[days.index.month.isin(range(5, 11))]
    years = summer.groupby(summer.index.year.rename(None))
    return pd.DataFrame(
        {
            "rain, May to July": years["rain"].agg(lambda rain: f"{rain[rain.index.month < 8].sum():.0f} mm"),
            "lowest reservoir": years["level"].min().map("{:.0%}".format),
            "days restricted": years["restricted"].sum(),
            "most farms wilting": years["wilting"].max().map("{:.0%}".format),
        }
    )


def _indented(table: object) -> str:
    return "\n".join(f"  {line}" for line in str(table).splitlines())


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--farms", type=int, default=10_000, help="how many (%(default)s)")
    parser.add_argument("--districts", type=int, default=20, help="how many (%(default)s)")
    parser.add_argument("-s", "--seed", type=int, default=1, help="of every draw (%(default)s)")
    add_route(parser)


def execute(options: argparse.Namespace) -> None:
    farms, districts = options.farms, options.districts
    world = ck.World(ck.models.drought(farms, districts), seed=options.seed, route=options.route)
    print(
        f"{farms:,} farms in {districts:,} districts share a reservoir, in Seattle's weather of 2012 to 2015."
    )
    seasons = _seasons(world.run(record=["basin"]))
    print(f"\nThe growing seasons\n{_indented(seasons.to_string())}")

    farm = min(_FARM, farms - 1)
    print(f"\nDid farm {farm} irrigate on {_DAY}?")
    print(_indented(world.why("irrigate", farms=farm, tick=_DAY)))

    other = world.branch(tick=_FORK, params={"rota": 7})
    compared = pd.concat([seasons.tail(1), _seasons(other.run(record=["basin"]))]).iloc[:, 1:]
    compared.index = [f"every {each.params['rota']} days" for each in (world, other)]
    print(f"\nWhat if, from {_FORK}, a restricted district's turn had come round sooner?")
    print(_indented(compared.to_string()))

    print(f"\nRoutes\n{_indented(world.router.explain())}")
    print(f"\n{digest_lines(world)}")
