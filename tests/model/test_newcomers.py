"""What someone who comes from NumPy, pandas or Mesa tries first."""

import io

import numpy as np
import pandas as pd
import pytest

import cwsrkit as ck


def people(**options):
    m = ck.Model(**options)
    scale = m.micro("people", 3)
    return m, scale, scale.field("x", [1.0, 2.0, 6.0])


@pytest.mark.parametrize(
    ("call", "fix"),
    [
        (np.mean, "ck.mean"),
        (np.average, "ck.mean"),
        (np.sum, "ck.sum"),
        (np.argmax, "ck.argmax"),
        (np.exp, "ck.exp"),
        (lambda x: np.where(x > 1, x, 0), "ck.where"),
    ],
)
def test_a_numpy_function_of_an_expression_is_refused_with_the_kits_own(call, fix):
    with pytest.raises(ck.ModelError, match=fix):
        call(people()[2])


def test_a_numpy_number_works_on_either_side_of_an_operator():
    m, scale, x = people()
    scale.derived("y", ck.where(np.float64(1.5) < x, np.int64(12) / x, x - np.float64(3)))
    assert ck.World(m).state["people"]["y"].values.tolist() == [-2, 6, 2]


def test_a_month_as_the_tick_is_the_whole_month():
    m, _, x = people(dt="1D", start="2024-01-01")
    m.always("grow", x.add(1))
    world = ck.World(m)
    world.run(100)
    assert world.contributions(x, tick="2024-02").sum() == 29 * 3
    assert world.history(x, tick="2024-02").sizes["tick"] == 29
    assert world.history(x, tick="2024-02-01", people=0) == 1 + 31


def test_a_word_in_a_column_of_numbers_is_named():
    m, scale, x = people()
    rain = scale.input("rain", pd.read_csv(io.StringIO("rain\n0.5\nT\n2"))["rain"])
    with pytest.raises(ck.ModelError, match="is text, such as 'T'"):
        m.always("wet", x.add(rain))


def test_a_table_whose_dates_are_a_column_goes_by_them():
    _, scale, _ = people(dt="1D", start="2024-01-01")
    scale.input("rain", pd.read_csv(io.StringIO("date,rain\n2024-01-02,2\n2024-01-01,1")))
    assert set(ck.World(scale.model).state[scale.name]["rain"].values) == {1}


def test_why_names_no_clamp_for_a_value_that_is_not_a_number():
    m = ck.Model()
    level = m.macro("tank").field("level", 0.0, range=(0, 9))
    m.always("ratio", level.set(level / level))
    assert [effect.cause for effect in ck.World(m).why("ratio", tick=0).effects] == ["ratio"]


def test_why_follows_the_parts_of_a_derived_field_while_storage_grows():
    m, scale, x = people()
    scale.derived("double", x * 2)
    m.always("grow", x.add(1))
    m.when("breed", scale.id == 0, scale.spawn(20, x=0.0))
    world = ck.World(m)
    world.run(8)
    for tick in range(8):
        (part,) = world.why("people.double", people=1, tick=tick).changes
        assert (part.before, part.after) == (2 + tick, 3 + tick)


def test_a_causal_chain_passes_through_a_procedure():
    m, scale, x = people()
    wage = scale.field("wage", 0.0)
    m.when("hire", ck.tick == 1, wage.set(5))

    @m.procedure(scale)
    def earn(me):
        me.x += me.wage

    world = ck.World(m)
    world.run(4)
    assert [(link.tick, link.cause) for link in world.causal_chain(x, people=0)] == [(3, "earn"), (1, "hire")]


def test_appending_to_an_outside_list_in_a_procedure_is_explained():
    m, scale, _ = people()
    seen = []
    with pytest.raises(ck.ModelError, match="read-only"):

        @m.procedure(scale)
        def note(me):
            seen.append(me.x)


def test_a_tidy_table_has_a_row_for_each_entity_at_each_tick_that_it_was_there():
    m, scale, x = people(dt="1D", start="2024-01-01")
    m.when("die", x > 5, scale.remove())
    world = ck.World(m)
    frame = ck.to_frame(world.run(1), scale)
    assert list(frame.columns) == ["tick", "time", "people", "x"]
    assert frame[["tick", "people", "x"]].values.tolist() == [
        [0, 0, 1],
        [0, 1, 2],
        [0, 2, 6],
        [1, 0, 1],
        [1, 1, 2],
    ]
    assert ck.to_frame(world.state, "people")["x"].tolist() == [1, 2]


def test_an_update_that_leaves_a_place_over_its_capacity_is_refused():
    m, scale, _ = people()
    rooms = m.meso("rooms", 2)
    scale.ref("room", rooms, [0, 0, 1], capacity=2)
    world = ck.World(m)
    scale.ref("room", rooms, capacity=1, optional=True)
    with pytest.raises(ck.ModelError, match="1 over its capacity at rooms=0"):
        world.update(m)
