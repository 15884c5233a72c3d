"""Small models that many tests share, and short ways to read a world."""

import numpy as np

import cwsrkit as ck


def world_of(model, route="numpy", seed=1, **options):
    return ck.World(model, seed, route=route, **options)


def now(world, name):
    scale, field = name.split(".")
    return world.state[scale][field].values.tolist()


def after(model, ticks, name, **options):
    world = world_of(model, **options)
    world.run(ticks, record=[])
    return now(world, name)


def computed(formula, *columns, route="numpy"):
    """`formula` of some columns, as a route's kernel records it. NaN stands for a missing value."""
    return all_computed({"y": formula}, *columns, route=route)["y"]


def all_computed(formulas, *columns, route="numpy"):
    m = ck.Model()
    cells = m.meso("cells", len(columns[0]))
    # With only one row the last record would be missing, which turns integers into floats.
    operands = [cells.input(f"x{place}", np.array([column] * 2)) for place, column in enumerate(columns)]
    fields = [
        cells.derived(f"y{place}", formula(*operands)) for place, formula in enumerate(formulas.values())
    ]
    out = world_of(m, route).run(1, record=fields)["cells"]
    return {name: out[f"y{place}"].values[0] for place, name in enumerate(formulas)}


def bits(values):
    """What must be equal between routes: every bit, except those that tell one NaN from another."""
    values = np.asarray(values)
    if values.dtype.kind == "f":
        return np.where(np.isnan(values), np.nan, values).view(np.int64).tolist()
    return [str(value) for value in values.ravel()] if values.dtype == object else values.tolist()


def counter():
    """`box.n` is the tick times `step`."""
    m = ck.Model("counter")
    n = m.macro("box").field("n", 0)
    m.always("count", n.add(m.param("step", 1)))
    return m


def valley(size=12):
    m = ck.Model("valley")
    country = m.macro("country")
    towns = m.meso("towns", ["Ayr", "Bude", "Crail"], within=country)
    people = m.micro("people", size, within=towns)
    appetite = m.param("appetite", 0.125, bounds=(0, 0.5))
    hunger = people.field("hunger", ck.uniform(0, 1), range=(0, 1))
    money = people.field("money", 20)
    price = towns.field("price", 1.0, range=(0.1, 10), unit="GBP")
    demand = towns.derived("demand", ck.mean(hunger, by=towns))
    country.derived("wealth", ck.sum(money, by=country))
    m.always("starve", hunger.add(appetite))
    m.when("eat", (hunger > 0.6) & (money > 0) & ck.chance(0.8), hunger.add(-0.4), money.add(-1))
    m.when("scarcity", demand > 0.5, price.add(0.25))
    return m


def box(**options):
    """A model with a scale of one node."""
    m = ck.Model(**options)
    return m, m.macro("box")


def path(model, ticks, value, **options):
    """A field or an expression at every tick from 0."""
    world = world_of(model, **options)
    world.run(ticks, record=[])
    return world.history(value).values.tolist()
