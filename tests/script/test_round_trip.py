import functools
import math
import operator

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.model.declarations import ProcedureDeclaration
from cwsrkit.runtime.digest import is_same_model
from cwsrkit.script import scanning
from tests.random_models.builder import cases, random_model
from tests.random_models.generator import SMALL_SIZES
from tests.script.scripts import EVERYTHING, digest
from tests.store.stored_worlds import busy, lively

PROCEDURAL = {"flocking", "schelling", "wolf_sheep"}


def survives(model):
    text = model.to_ws()
    again = ck.parse(text)
    assert digest(again) == digest(model)
    # The digest leaves out how a world is shown.
    assert (again.name, again.graded, list(again)) == (model.name, model.graded, list(model))
    assert shown(again) == shown(model)
    assert again.to_ws() == text


def shown(model):
    declarations = model.snapshot().declarations.values()
    return [[getattr(item, key, None) for key in ("unit", "level", "tags")] for item in declarations]


@pytest.mark.parametrize("name", sorted(set(ck.models.__all__) - PROCEDURAL))
def test_a_declarative_gallery_model_keeps_its_digest(name):
    survives(getattr(ck.models, name)())


@pytest.mark.parametrize("name", sorted(PROCEDURAL))
def test_a_model_with_a_procedure_is_refused_by_its_name(name):
    model = getattr(ck.models, name)()
    procedure = model.snapshot().all(ProcedureDeclaration)[0]
    with pytest.raises(ck.ModelError, match=f"procedure '{procedure.name}' is Python"):
        model.to_ws()


@cases(basic=10, all=20)
def test_a_random_model_is_the_same_model(family, seed):
    _, model = random_model(seed, SMALL_SIZES, family)
    assert is_same_model(ck.parse(model.to_ws()).snapshot(), model.snapshot())


def everything():
    return ck.parse(EVERYTHING)


def odd_names():
    m = ck.Model('the "odd"\none', dt="90min", start="2012-01-01 06:30", graded=True)
    scale = m.micro("when", ["a\\b", 'c"d', "e]f", "，\u2028"])
    tick, draw = m.param("tick", 2), m.param("draw1", 0.5)
    names = "id", "size", "x", "a b", "`", "true", "且", "ａ", "1st", "a\nb", "weight", "self", "तापमान"
    fields = [scale.field(name, scale.id + ck.tick + 0.5, unit=name) for name in names]
    other, luck = m.param("None", True), ck.chance(draw)
    for name, field in zip(("a]b", " a ", '"a"', "a】", "a#b:", "a\tb"), fields, strict=False):
        m.when(name, luck & other, field.add(tick + m.track(f"of.{name}", field, 2).mean))
    m.when("born", other, scale.spawn(2, **dict.fromkeys(names, 1.0)))
    scale.field("file", "rain.csv", values=["rain.csv", "none"])
    return m


def odd_numbers():
    m = ck.Model(dt=1 / 7, start="2000-02-29")
    a = m.macro("a")
    x, n = a.field("x", 0.1 + 0.2, range=(-math.inf, 1e300)), a.field("n", -(2**63))
    formulas = [(-2) ** (n % 2), -(x**2), (-x) ** 2, (x**2) ** 3, x - (x - 1), x * -0.0, np.float64(0.5) < x]
    formulas += [~(x > 1) == (x < 2), (x > 1) & ((x < 2) & (x < 3)), x < math.inf, ck.isnan(x + math.nan)]
    for place, formula in enumerate([*formulas, x.isin([]) | True, ck.maximum(1e-300, 3), round(x, 2)]):
        a.derived(f"f{place}", formula)
    a.field("fused", ck.fuse(x > 0, x < 0))
    m.always(
        "r", x.add(-0.0), x.add(-1), x.add(operator.neg(-x)), n.add(True), priority=0.5, cancellable=False
    )
    return m


def odd_data():
    m = ck.Model()
    axes = {"lat": np.float32([0.1, 0.2]), "day": pd.date_range("2012-01-01", periods=3)}
    land = m.meso("land", xr.Dataset({"h": xr.DataArray([[1, np.nan, 3], [4, 5, 6]], coords=axes)}))
    land.input("rain", np.arange(30.0).reshape(5, 2, 3))
    land.derived("north", land.y + land.field("y", 2))
    towns = m.meso("towns", [10, 20])
    people = m.micro("people", [0.5, 1.5, 2.5], within=(towns, np.int16([20, 10, 20])))
    people.input("seen", [[1.0, np.nan, math.inf]] * 5)
    towns.input("sky", ["wet", "dry", "wet", "dry", "dry"])
    people.ref("work", towns, [10, None, 20], optional=True)
    people.field("pal", people.random(name="pal"))
    m.micro("ghosts", 0).field("age", np.zeros(0, int))
    m.param("flags", [True, False])
    roads = towns.network("roads", pd.DataFrame({"source": [10], "target": [20], "km": [3.0]}), directed=True)
    towns.derived("way", roads.next_hop(20, cost=roads["km"]))
    towns.derived("ends", roads.incoming.count() + ck.count(roads, by=roads["source"]))
    people.network("ties")
    return m


def sharing():
    m = ck.Model()
    birds = m.micro("birds", 20)
    x = birds.field("x", ck.uniform(0, 4), range=(0, 4))
    near, luck = birds.near(x, x, 1.5, wrap=True), ck.normal()
    crowd = near.count()
    birds.derived("a", crowd + crowd + near.mean(x + ck.uniform(), empty=0.0) + luck)
    birds.derived("b", birds.sample(3).astype(int) + luck + ck.normal() + x[ck.argmax(x)])
    birds.derived("doubled", functools.reduce(lambda y, _: y * 0.5 + y * 0.25, range(60), x))
    birds.derived("deep", functools.reduce(lambda y, _: 1 - abs(y), range(150), x))
    birds.derived("long", sum(x * place for place in range(300)))
    return m


def sleeping():
    m = ck.Model()
    towns = m.meso("towns", 2)
    people = m.micro("people", 4, within=towns)
    money, a, b = people.field("money", 5), towns.field("a", 0.5), towns.field("b", 0.5)
    m.always("pay", m.sleep(people, towns.id == ck.tick, keep=[money]).pool(money).add(3))
    m.constrain([a, b], [0.0, ck.uniform()], "redirect", name="shift")
    return m


def edited():
    m = ck.Model()
    a = m.macro("a")
    x = a.field("x", 1.0)
    a.derived("y", x)
    m.always("r", x.add(1))
    late = a.field("late", m.param("p", 2.0) * ck.uniform())
    a.derived("y", late + m.watch("w", x, 1).error)
    m.always("r", x.add(late))
    return m


@pytest.mark.parametrize(
    "model", [everything, busy, lively, odd_names, odd_numbers, odd_data, sharing, sleeping, edited]
)
def test_an_awkward_model_keeps_its_digest(model):
    survives(model())


def test_the_text_reads_as_a_person_would_write_it():
    text = """\
Model "pond"

Scale pond level=macro
Field pond.fish = 10.0 range=0.0.. unit=kg

Let draw1 = chance(0.5)
When [bite] draw1 and not (pond.fish < 2) every=2:
    pond.fish -= 1
Otherwise:
    pond.fish += where(draw1, 0.1, 0.2)
"""
    assert ck.parse(text).to_ws() == text


def test_text_that_could_not_be_read_back_is_not_written(monkeypatch):
    model = ck.models.life()
    monkeypatch.setattr(scanning, "MOST_CHARACTERS", 100)
    with pytest.raises(ck.ModelError, match="too large"):
        model.to_ws()
