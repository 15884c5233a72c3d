import html

import pytest

import cwsrkit as ck
from tests.worlds import valley, world_of

MARKUP = "<img src=x>&"


def test_a_model_shows_its_scales_fields_and_rules():
    lines = [line.split() for line in repr(valley()).splitlines()]
    assert ["people", "micro", "12", "towns"] in lines
    assert ["appetite", "0.125", "0..0.5"] in lines
    assert ["scarcity", "towns.demand", ">", "0.5", "towns.price.add(0.25)"] in lines


def test_a_world_shows_its_tick_and_the_seed_that_it_picked():
    world = ck.World(valley(), route="numpy")
    world.run(2)
    assert f"at tick 2, seed {world.seed}" in repr(world)
    assert world_of(valley(), seed=world.seed).run(2).equals(world.branch(tick=0).run(2))


def test_an_expression_is_shown_with_the_brackets_that_it_needs():
    m = ck.Model()
    a, b = m.param("a", 1), m.param("b", 2)
    assert repr((a - (b - 1)) * -a > b**2) == "(a - (b - 1)) * -a > b ** 2"
    assert repr(~(a > 1) & ((b < 2) | (a == b))) == "~(a > 1) & ((b < 2) | (a == b))"


@pytest.mark.parametrize(
    "shown",
    [
        lambda world: world.model,
        lambda world: world,
        lambda world: world.why(f"rule{MARKUP}", towns=MARKUP),
        lambda world: world.why(f"towns.{MARKUP}", towns=MARKUP),
    ],
)
def test_names_stay_text_in_html(shown):
    m = ck.Model(MARKUP)
    field = m.meso("towns", [MARKUP, "Ayr"]).field(MARKUP, MARKUP, values=[MARKUP, "b"], unit=MARKUP)
    m.when(f"rule{MARKUP}", field == MARKUP, field.set("b"))
    world = world_of(m)
    world.step()
    page = shown(world)._repr_html_()
    assert "<img" not in page
    assert html.escape(MARKUP) in page
    assert MARKUP in repr(shown(world))
