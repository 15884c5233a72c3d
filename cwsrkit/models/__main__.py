"""`python -m cwsrkit.models drought` runs a gallery model and tells its story."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Sequence

import pandas as pd
import xarray as xr

import cwsrkit as ck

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


def tell_drought(farms: int, districts: int, seed: int, route: str) -> None:
    world = ck.World(ck.models.drought(farms, districts), seed=seed, route=route)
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
    print(f"\nDigest at tick {world.tick:,} with seed {seed}, the same on every route\n  {world.digest()}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m cwsrkit.models",
        description="Run a gallery model and tell its story.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("model", choices=["drought"], help="the model to run")
    parser.add_argument("--farms", type=int, default=10_000, help="how many farms")
    parser.add_argument("--districts", type=int, default=20, help="how many districts")
    parser.add_argument("--seed", type=int, default=1, help="the seed of every draw")
    parser.add_argument("--route", default="auto", help="auto, numpy, simd, threads or jax")
    options = parser.parse_args(arguments)
    try:
        tell_drought(options.farms, options.districts, options.seed, options.route)
    except ck.Error as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    if hasattr(signal, "SIGPIPE"):
        # End quietly when the reader does, as in `... | head`.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
