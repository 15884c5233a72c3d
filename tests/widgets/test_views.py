import numpy as np
import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.widgets import network_layout, traces
from cwsrkit.widgets.diagram import actors_of
from cwsrkit.widgets.map_chart import BLANK
from tests.widgets.boards import (
    bars,
    choose_everything,
    click,
    drawn,
    opened,
    press,
    ran,
    set_parameter,
    settled,
    tanks,
    text_of,
)


def valley():
    """Ayr has people 0 and 1, and Bath 2 to 4. Person i has i * tick."""
    m = ck.Model("valley")
    towns = m.meso("towns", ["Ayr", "Bath"])
    people = m.micro("people", 5, within=(towns, ["Ayr", "Ayr", "Bath", "Bath", "Bath"]))
    cash = people.field("cash", 0)
    m.when("earn", people.id > 0, cash.add(people.id))
    towns.derived("total", ck.sum(cash, by=towns))
    return m


def test_a_large_scale_has_a_mean_a_band_and_a_histogram():
    (row,) = opened(tanks(48), 2).scales.rows
    assert drawn(row.lines.chart) == {"mean": [0, 24.5, 49]}
    assert drawn(row.lines.chart, "areas") == {"least to most": [0, 1, 2, 96, 48, 0]}
    assert bars(row) == [2] * 24


def test_a_click_on_a_town_narrows_its_people_and_the_rules():
    board = opened(valley(), 2)
    towns, people = board.scales.rows
    assert bars(towns) == [2, 18]
    assert "went from 9 to 18" in click(board, towns.side, 1, 5)
    assert board.controls.inputs.state["within"] == "towns = Bath"
    assert (bars(towns), bars(people)) == ([2, 18], [4, 6, 8])
    assert drawn(people.lines.chart) == {"mean": [0, 3, 6]}
    assert "earn 9 net 9" in text_of(board.contributions)
    assert "earn 3 3" in text_of(board.firings)
    press(board, "widen")
    assert bars(people) == [0, 2, 4, 6, 8]


def test_towns_with_only_a_category_can_be_drilled_into():
    m = valley()
    m["towns"].derived("rich", m["towns.total"] > 5)
    board = opened(m, 2, field="towns.rich")
    towns, people = board.scales.rows
    assert towns.side.scene["bars"]["data"]["name"] == ["Ayr: False", "Bath: True"]
    click(board, towns.side, 0, 0.5)
    assert bars(people) == [0, 2]


def test_a_branch_and_its_original_share_bins_and_colours():
    m = ck.Model()
    heat = m.micro("plate", ck.Grid(7, 7)).field("heat", 0.0)
    m.always("warm", heat.add(m.param("power", 10.0) * m["plate"].x))
    board = opened(m, 1, tick=0)
    press(board, "branch")
    set_parameter(board, "power", "1")
    press(board, "step")
    (row,), (picture,) = board.scales.rows, board.spaces.maps
    assert sum(bars(row)) == row.side.scene["outlines"]["data"]["top"].sum() == 49
    # The hottest cells are at 6 and at 60.
    assert [chart.scene["image"]["data"]["image"][0].max() for chart in picture.charts] == [25, 254]


def test_a_colour_scale_forgets_a_dropped_branch_and_a_run_that_was_reset():
    m = ck.Model()
    land = m.meso("land", ck.Grid(1, 2))
    m.always("rise", land.field("height", 100.0 * land.x).add(m.param("step", 10)))
    board = opened(m, 1)
    press(board, "branch")
    set_parameter(board, "step", 50)
    press(board, "step")
    assert "10 160" in text_of(board.spaces)
    press(board, "drop")
    assert "20 120" in text_of(board.spaces)
    press(board, "reset")
    assert "0 100" in text_of(board.spaces)


def test_contributions_stack_gains_above_and_losses_below():
    board = opened(tanks(), 1)
    chart = board.contributions.chart
    assert drawn(chart, "areas") == {"fill": [0, 0, 9, 9], "leak": [0, 0, -3, -3]}
    assert drawn(chart) == {"net": [6, 6]}


def test_contributions_to_a_category_count_one_value():
    m = tanks(50)
    m.when("infect", m["tanks.water"] > 20, m["tanks"].field("health", "S", values=["S", "I"]).set("I"))
    board = opened(m, 2, field="tanks.health")
    # At tick 1, tanks 20 to 49 hold more than 20.
    assert bars(board.scales.rows[0]) == [20, 30]
    assert "infect 30" in text_of(board.contributions)
    board.contributions.field.value = "tanks.health = S"
    assert "infect -30" in text_of(settled(board).contributions)


def test_a_long_run_is_averaged_in_fixed_room_and_misses_no_tick(monkeypatch):
    monkeypatch.setattr(traces, "MOST_POINTS", 4)
    board = opened(tanks(1), 16)
    chart = board.scales.rows[0].lines.chart
    assert drawn(chart) == drawn(chart, column="x") == {"0": [1.5, 5.5, 9.5, 13.5, 16]}
    assert "each point is the mean of 4 ticks" in text_of(board.scales)


def test_why_shows_the_condition_tree_of_a_graded_rule():
    m = tanks()
    water = m["tanks.water"]
    heat = m["tanks"].field("heat", 2.0, reference=10)
    m.when("spill", (heat > 0).weight(3) & (heat < 10), water.add(0), threshold=0.9)
    board = opened(m, 3, field="tanks.water")
    text = click(board, board.scales.rows[0].side, 2, 1)
    # Tank 2 held 6 before the step.
    assert "went from 6 to 9" in text and "spill did not fire" in text
    assert "satisfaction weight contribution" in text
    assert "heat > 0 yes 0.20 0.75 0.15" in text and "heat < 10 yes 0.80 0.25 0.20" in text


def test_an_entity_can_be_typed_and_a_mistake_is_explained():
    board = opened(valley(), 2)
    board.why.label.value = "0"
    assert "earn did not fire" in text_of(settled(board).why)
    for typed, words in (("Ann", "'Ann' is not one"), ("77", "77"), ("3", "earn fired")):
        board.why.label.value = typed
        assert words in text_of(settled(board).why)


def island():
    m = ck.Model()
    land = m.meso("land", ck.Grid(2, 3, mask=np.array([[False, True, True], [True, True, True]])))
    m.always("rise", land.field("height", 10 * land.y + land.x, range=(0, 255)).add(1))
    land.field("cover", ck.where(land.x == 2, "wood", "grass"), values=["grass", "wood"])
    land.derived("uphill", land.neighbors().argmax(land["height"]))
    goats = m.micro("goats", 3)
    goats.ref("home", land, [1, 1, 5])
    m.always("age", goats.field("years", 0).add(1))
    return m


def test_a_grid_is_an_image_with_its_agents_on_it_and_either_can_be_clicked():
    board = opened(island(), 4, tick=1)
    chart = board.spaces.maps[0].charts[0]
    assert chart.scene["image"]["data"]["image"][0].tolist() == [[BLANK, 2, 3], [11, 12, 13]]
    x, y = (chart.scene["dots"]["data"][axis] for axis in "xy")
    assert (x.round().tolist(), y.round().tolist()) == ([1, 1, 2], [0, 0, 1])
    assert "went from 10 to 11" in click(board, chart, 0, 1)
    assert "age fired" in click(board, chart, x[2], y[2])
    assert board.stage.entity == ("goats", {"goats": 2})
    choose_everything(board)


def test_a_large_grid_is_reduced_to_block_means():
    m = ck.Model()
    land = m.micro("land", ck.Grid(3, 600))
    land.field("wet", ck.where(land.x % 3 == 0, 255.0, 0.0), range=(0, 255))
    board = opened(m, 0)
    assert board.spaces.maps[0].charts[0].scene["image"]["data"]["image"][0].tolist() == [[85] * 200]
    assert "a pixel is the mean of 3 by 3 cells" in text_of(board.spaces)


def test_agents_in_a_plane_move_and_many_are_sampled():
    m = ck.Model()
    birds = m.micro("birds", 30_000)
    birds.field("north", 1.0 * birds.id)
    m.always("fly", birds.field("east", 0.0).add(2))
    board = opened(m, 3, positions={"birds": ("east", "north")})
    chart = board.spaces.maps[0].charts[0]
    last = chart.scene["dots"]["data"]
    press(board, "seek", 1)
    first = chart.scene["dots"]["data"]
    assert (set(first["x"]), set(last["x"])) == ({2}, {6})
    assert first["y"].tolist() == last["y"].tolist() and 2_500 < len(first["y"]) < 3_500
    assert "of 30,000 birds are drawn" in text_of(board.spaces)


def test_a_network_joins_the_nodes_that_its_edges_name():
    m = ck.Model()
    people = m.micro("people", 4)
    people.field("age", 0)
    people.network("friends", [(0, 1), (1, 3)])
    scene = opened(m, 0).spaces.maps[0].charts[0].scene
    x, edges = scene["dots"]["data"]["x"], scene["edges"]["data"]
    assert (edges["x0"].tolist(), edges["x1"].tolist()) == (x[[0, 1]].tolist(), x[[1, 3]].tolist())
    assert len(set(x)) == 4


def test_a_lattice_is_laid_out_without_a_twist():
    cells = np.arange(64).reshape(8, 8)
    sources, targets = (np.append(cells[:, part], cells[part]) for part in (slice(-1), slice(1, None)))
    points = network_layout.positions(cells.ravel(), sources, targets, {}).reshape(8, 8)
    turns = (np.diff(points, axis=0)[:, :-1] / np.diff(points, axis=1)[:-1]).imag
    assert (turns > 0.5).all() or (turns < -0.5).all()


def mayflies(first, born):
    """Each lives for three ticks."""
    m = ck.Model()
    flies = m.micro("flies", first)
    age = flies.field("age", 0)
    flies.derived("old", age == 2)
    flies.ref("mate", flies, None, optional=True)
    m.always("grow", age.add(1))
    m.when("die", age == 2, flies.remove())
    m.always("hatch", flies.spawn(born))
    return m


def test_a_changing_population_is_counted_and_only_the_living_are_shown():
    board = opened(mayflies(6, 2), 4, field="flies.old")
    assert drawn(board.scales.counts.chart) == {"flies": [6, 8, 10, 6, 6]}
    assert drawn(board.scales.rows[0].lines.chart) == {"True": [0, 0, 6, 2, 2]}
    assert bars(board.scales.rows[0]) == [4, 2]


def test_alarms_events_and_evolution_are_on_the_timeline_at_their_ticks():
    world = ran(ck.models.economy(60, 3), 95)
    board = settled(world.dashboard())
    marks = board.timeline.chart.scene["marks"]["data"]
    ticks, shapes = np.array(marks["x"]), np.array(marks["shape"])
    assert sorted(ticks[shapes == "triangle"]) == sorted(world.alarms["tick"]) != []
    log, told = world.evolution_log, np.array(marks["name"])[shapes == "diamond"]
    are_undone = np.char.find(told, "rolled back") >= 0
    assert sorted(ticks[shapes == "diamond"][~are_undone]) == sorted(log["tick"]) != []
    assert are_undone.sum() == log["rolled_back"].sum() == 1
    assert world.evolution_log["reason"].iloc[-1] in text_of(board.deviations)
    board.timeline.chart.on_click(16.2, 0)
    assert settled(board).controls.inputs.state["tick"] == 16


def test_the_diagram_sees_through_derived_fields():
    m = valley()
    m.always("tax", m["towns"].field("purse", 0).add(m["towns.total"] * m.param("rate", 2)))
    (tax,) = [actor for actor in actors_of(m.snapshot()) if actor.name == "tax"]
    assert (set(tax.reads), tax.writes) == ({"people.cash", "rate"}, ["towns.purse"])
    board = opened(m, 0)
    board.diagram.around.value = "rate"
    assert "tax" in text_of(settled(board).diagram) and "earn" not in text_of(board.diagram)


def every_kind():
    m = tanks(50)
    scale, water = m["tanks"], m["tanks.water"]
    full, health = scale.field("full", False), scale.field("health", "S", values=["S", "I"])
    m.when("top up", water > 20, full.set(True), health.set("I"), ck.emit("topped"))
    scale.field("unwritten", 1e18)
    scale.derived("missing", ck.sqrt(-1.0 - water))
    scale.ref("well", m.meso("wells", [70, 30]), 70)
    m.macro("site").input("weather", ["sun", "rain"] * 3)
    m["site"].input("open", [True, False] * 3)
    m["site"].derived("infinite", 1.0 / ck.sum(water, by=m["site"]))
    return m


def on_coordinates(shape):
    data = xr.DataArray(
        np.ones(shape), {"lat": [50.0, 49.0, 40.0][: shape[0]], "lon": -np.arange(shape[1]) / 10}
    )
    m = ck.Model()
    m.meso("land", ck.Grid.like(data)).field("rain", data)
    return m


ODD_MODELS = {
    "every kind": (every_kind, 6),
    "before any step": (every_kind, 0),
    "empty": (ck.Model, 2),
    "nobody ever": (lambda: mayflies(0, 0), 2),
    "dying out": (lambda: mayflies(5, 0), 5),
    "named and growing": (lambda: mayflies(["Ann", "Bo"], 40), 5),
    "one cell": (lambda: on_coordinates((1, 1)), 1),
    "uneven coordinates": (lambda: on_coordinates((3, 2)), 1),
}


def try_everything(board):
    for item in board.spaces.maps:
        click(board, item.charts[0], 0.4, 0.4)
    for row in board.scales.rows:
        click(board, row.lines.chart if row.is_single else row.side, 0, 0)
    for scale in board.why.scale.values:
        board.why.scale.value = scale
        settled(board)
    choose_everything(board)
    press(board, "seek", 0)
    assert press(board, "branch")["message"] == ""
    assert board.__panel__().get_root().children


@pytest.mark.parametrize("name", ODD_MODELS)
def test_every_choice_in_an_odd_model_is_drawn_without_a_failure(name):
    model, ticks = ODD_MODELS[name]
    try_everything(opened(model(), ticks))


def test_fields_that_an_update_added_changed_or_removed_are_drawn():
    m = tanks()
    scale = m["tanks"]
    scale.field("gone", 1)
    scale.field("recast", "a", values=["a", "b"])
    world = ran(m, 2)
    del m["tanks.gone"], m["tanks.recast"], m["leak"]
    scale.derived("recast", m["tanks.water"] * 0.5)
    wells = m.meso("wells", ["North", "South"])
    level, well = wells.field("level", 900), scale.ref("well", wells)
    m.always("pump", ck.transfer(1, level[well], m["tanks.water"]))
    world.update(m)
    world.run(2, record=[])
    board = settled(world.dashboard(field="tanks.water"))
    assert drawn(board.contributions.chart)["net"] == [6] * 4 + [12] * 4
    choose_everything(board)
    board.scales.rows[1].field.value = "tanks.water"
    press(board, "seek", 1)
    assert bars(board.scales.rows[1]) == [1, 2, 3]
    assert "did not exist at tick 1" in text_of(board.scales)


def test_of_many_scales_the_first_and_the_one_asked_for_are_shown():
    m = ck.Model()
    for place in range(15):
        m.meso(f"s{place}", 2).field("x", 0.0)
    board = opened(m, 1, field="s14.x")
    assert [row.name for row in board.scales.rows] == [*(f"s{place}" for place in range(12)), "s14"]
