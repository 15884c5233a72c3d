import gc
import weakref

import numpy as np
import pytest

import cwsrkit as ck
from tests.worlds import after, counter, valley, world_of


def test_a_cell_can_be_run_twice():
    def cell(m):
        towns = m.meso("towns", 2)
        x = m.micro("people", 4, within=towns).field("x", ck.uniform())
        crowd = towns.derived("crowd", ck.sum(x, by=towns))
        m.when("grow", ck.chance(0.5), x.add(crowd * m.param("rate", 0.1)))
        return m

    worlds = [world_of(cell(ck.Model())), world_of(cell(cell(ck.Model())))]
    assert worlds[0].run(3).identical(worlds[1].run(3))
    assert worlds[0].digest() == worlds[1].digest()


def test_a_redeclared_rule_keeps_its_place():
    m = ck.Model()
    x = m.macro("box").field("x", 0)
    m.always("first", x.set(1))
    m.always("second", x.set(2))
    m.always("first", x.set(3))
    assert after(m, 1, "box.x") == 3


def test_a_handle_and_the_rules_that_use_it_follow_the_name():
    m = counter()
    old = m["box.n"]
    m["box"].field("n", 0.5)
    m.param("step", 0.25)
    m["box"].derived("twice", old * 2)
    assert after(m, 2, "box.twice") == 2


def test_a_name_of_another_kind_is_refused_until_it_is_deleted():
    m = counter()
    with pytest.raises(ck.ModelError, match=r"del m\['count'\]"):
        m.param("count", 1)
    del m["count"]
    m.param("count", 1)
    assert after(m, 3, "box.n") == 0


def test_what_is_in_use_cannot_be_deleted():
    m = valley()
    with pytest.raises(ck.ModelError, match="used by rule 'starve'"):
        del m["appetite"]
    assert "appetite" in m


def test_a_scale_takes_its_fields_with_it():
    m = counter()
    del m["count"], m["box"]
    assert list(m) == ["step"]


def test_a_refused_declaration_changes_nothing():
    m = counter()
    before = world_of(m).digest()
    for name in ("count", "other"):
        with pytest.raises(ck.ModelError):
            m.always(name, m["box.n"].add(0.5))
    assert world_of(m).digest() == before
    assert after(m, 2, "box.n") == 2


def test_an_edit_that_breaks_a_rule_is_reported_when_a_world_is_made():
    m = counter()
    m.param("step", 0.5)
    with pytest.raises(ck.ModelError, match="rule 'count'.*holds integers"):
        world_of(m)


def test_data_for_a_scale_that_has_since_changed_must_be_declared_again():
    m = ck.Model()
    m.meso("towns", 2).field("x", [1, 2])
    m.meso("towns", 3)
    with pytest.raises(ck.ModelError, match="Declare it again"):
        world_of(m)


def test_a_world_keeps_its_model_and_warns_once_of_edits():
    m = counter()
    world = world_of(m)
    m.always("count", m["box.n"].add(100))
    with pytest.warns(UserWarning, match="has been edited") as caught:
        world.step(), world.run(1)
    assert len(caught) == 1
    assert world.state["box"]["n"] == 2


def test_a_draw_is_named_by_declaration_order_whatever_was_edited_last():
    def model(edited):
        m = ck.Model()
        cells = m.meso("cells", 4)
        x, draw = cells.field("x", 0.0), ck.uniform()
        m.always("early", x.add(1 if edited else draw))
        m.always("late", x.add(draw))
        m.always("early", x.add(draw))
        return m

    assert after(model(True), 2, "cells.x") == after(model(False), 2, "cells.x")


def test_the_data_of_a_replaced_field_is_let_go_after_a_few_edits():
    m = ck.Model()
    cells = m.micro("cells", 100)
    cells.field("noise", ck.uniform())
    first = []
    for value in range(12):
        cells.field("data", np.full(100, value))
        first.append(weakref.ref(m.snapshot().declarations["cells.data"].first))
        ck.World(m, seed=0).step()
    gc.collect()
    assert [reference() is None for reference in first[:6]] == [True] * 6
