import pytest

import cwsrkit as ck
from cwsrkit.program.backend import EVENTS
from cwsrkit.program.lowering import lower
from cwsrkit.route.forms import families_of, profile_of
from tests.worlds import counter, world_of


def profile(model):
    return profile_of(lower(model.snapshot()).plain)


def forms(model):
    return {reading.stage.name: [str(form) for form in reading.forms] for reading in profile(model).readings}


def automaton():
    m = ck.Model()
    cells = m.micro("cells", ck.Grid(8, 8))
    on = cells.field("on", ck.chance(0.1))
    m.when("spread", (cells.neighbors().sum(on) > 0) & ck.chance(0.5), on.set(True))
    return m


def mixed():
    m = ck.Model()
    nodes = m.micro("nodes", 8)
    x, n = nodes.field("x", 0.0), nodes.field("n", 0)
    m.when("rise", x < 1, x.add(0.1), n.add(1))
    return m


def classifier():
    m = ck.Model()
    nodes = m.micro("nodes", 8)
    m.always("label", nodes.field("tall", False).set(nodes.field("height", ck.uniform(0, 2)) > 1))
    return m


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda: ck.models.life(8), {"cells": ["D-P-D-F"]}),
        (automaton, {"cells": ["D-P-D-K"]}),
        (lambda: ck.models.diffusion(8), {"plate": ["C-P-C-F"]}),
        (lambda: ck.models.needs(20), {"residents": ["D-J-D-F"]}),
        (counter, {"scalars": ["D-S-D-F"]}),
        (mixed, {"nodes": ["C-P-X-F"]}),
    ],
)
def test_a_stage_gets_the_form_that_its_graph_shows(model, expected):
    assert forms(model()) == expected


def test_a_stage_that_only_reads_what_never_changes_is_recognition():
    assert [form[2] for form in forms(classifier())["nodes"]] == ["R"]


def test_a_draw_in_every_row_and_tick_rules_events_out_and_timers_do_not():
    assert EVENTS not in families_of(lower(ck.models.mod(residents=20).snapshot()).plain)
    assert EVENTS in families_of(lower(ck.models.needs(20).snapshot()).plain)


def test_profiles_are_of_several_kinds():
    assert profile(ck.models.life(8)).kind == "single cell"
    assert profile(ck.models.weather(8)).kind in ("single cell", "stack")
    assert profile(ck.models.economy()).kind in ("stack", "path")
    assert profile(ck.models.mod(procedure=True, residents=20)).kind == "path"
    shares = profile(ck.models.life(8)).with_activity(0.75).weights
    assert {str(form): share for form, share in shares.items()} == {"D-P-D-F": 0.25, "D-J-D-F": 0.75}


def test_an_unclassified_stage_still_runs():
    m = ck.Model()
    nodes = m.micro("nodes", 3)
    nodes.field("n", 0)

    @m.procedure(nodes, compiled=False)
    def count(me):
        me.n += 1

    world = world_of(m, "auto")
    assert world.run(2)["nodes"]["n"].values[-1].tolist() == [2, 2, 2]
    assert "a procedure: unclassified" in world.router.explain()


def test_explain_shows_the_forms():
    world = world_of(ck.models.life(8))
    world.step()
    assert "cells: D-P-D-F (discrete, parallel, observed as discrete, a function)" in world.router.explain()
