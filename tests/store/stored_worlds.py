"""Models and helpers that the tests of the store share."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray as xr

import cwsrkit as ck

ROOT = Path(__file__).parents[2]


def busy():
    """Every kind of hidden state is in use at most ticks."""
    m = ck.Model("busy", dt="1D", start="2012-01-01")
    land = m.macro("land")
    towns = m.meso("towns", ["Ayr", "Bude", "Crail"], within=land)
    people = m.micro("people", 9, within=(towns, ["Bude", "Ayr", "Crail"] * 3))
    rain = land.input("rain", np.arange(400) % 7 / 7)
    rate = m.param("rate", 0.9, bounds=(0, 1))
    cost = m.param("cost", {"well": 1, "ill": 2})
    health = people.field("health", "well", values=["well", "ill"])
    money = people.field("money", np.arange(9) + 50)
    market = people.ref("market", towns, ["Ayr", "Bude", "Crail"] * 3)
    till = towns.field("till", 0)
    price = towns.field("price", 1.0, range=(0, 50), unit="GBP")
    river, well, level = (land.field(name, 0.0) for name in ("river", "well", "level"))
    unlucky = ck.chance(0.3)
    m.when("sicken", unlucky & (health == "well"), health.set("ill"), ck.emit("sickness"))
    m.when("earn", ~unlucky, money.add(1), cooldown=2)
    m.when("recover", health == "ill", health.set("well"), after=5)
    m.always("runoff", river.add(rain), after=3, overlap=True)
    m.always(
        "seep", well.add(ck.uniform(0, 1, per=people)), after=ck.integers(30, 60, per=people), overlap=True
    )
    m.when("shop", ck.happened("sickness"), ck.transfer(cost[health], money, till[market]))
    m.always("inflate", price.ramp_to(ck.tick + 5.0, step=0.25), every=10)
    m.always("fill", level.set(rate * 10 + ck.interp(rain, [0, 1], [0, 0.1])))
    land.derived("trend", m.track("flow", river, window=4).slope)
    land.derived("usual", m.track("long flow", river, window=40).mean)
    m.watch("dear", ck.mean(price, by=land), 1.0, tolerance=12)
    m.evolve(rate, minimize=abs(level - 3), every=5, window=7)
    m.invariant("solvent", money >= 0)
    return m


def started(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)


def printed(code, *arguments):
    """What a new process prints."""
    process = started(code, *arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def edit_json(file, edit):
    content = json.loads(file.read_text())
    edit(content)
    file.write_text(json.dumps(content))


def reseal(path):
    """Make the checksums agree with files that were edited, as a tool that rewrites stores would."""

    def update(manifest):
        for name in manifest["files"]:
            manifest["files"][name] = hashlib.sha256((path / name).read_bytes()).hexdigest()

    edit_json(path / "cwsrkit.json", update)


def lively():
    """Entities are born, die and move, edges come and go, and every list outgrows its first room."""
    m = ck.Model("lively")
    depth = xr.DataArray(
        np.where(np.arange(80) % 7 == 3, np.nan, np.arange(80.0)).reshape(8, 10),
        coords={"lat": np.linspace(55, 51.5, 8), "lon": np.arange(10) * 2},
    )
    land = m.meso("land", ck.Grid.like(depth, wrap=True))
    grass = land.field("grass", depth)
    towns = m.meso("towns", ["Ayr", "Bude"])
    people = m.micro("people", list("zyxwvutsrq"), within=towns)
    ghosts = m.micro("ghosts", 0)
    home = people.ref("home", land, capacity=1)
    friend = people.ref("friend", people, [None, "z", "y", None, *"zzzzzz"], optional=True)
    age = people.field("age", 0)
    people.field("kind", "a", values=["a", "bb"])
    x, awake = people.field("x", ck.uniform(0, 3)), people.field("awake", True)
    ghosts.field("since", ck.tick)
    ties = people.network("ties", [("z", "y"), ("y", "x")])
    ties.field("weight", 1.0)
    people.derived("crowd", people.near(x, 0.0, 2.5).count())
    around = land.neighbors()
    m.always("spread", grass.add(0.1 * (around.mean(grass) - grass)))
    m.always("grow", age.add(1), x.add(0.01 * ties.sum(x)), awake.set(ck.chance(0.5)))
    m.when("walk", ck.chance(0.5), home.set(around.random(of=home)))
    m.when("move", ck.chance(0.2), people.parent.set(towns.random()), friend.set(people.random()))
    m.when("bear", ck.chance(0.4), people.spawn(home=land.random(), friend=people.id, kind="bb"), cooldown=1)
    m.when("die", (age > 3) & ck.chance(0.2), people.remove(), ghosts.spawn())
    m.when("meet", ck.chance(0.3), ties.spawn(source=people.id, target=people.random()))
    m.when("part", ck.chance(0.1), ties.remove())
    m.always("gift", x[friend].add(0.01), after=ck.integers(2, 5), overlap=True)
    people.derived("usual", m.track("recent", x, window=3).mean)
    return m
