import subprocess
import sys

import numpy as np
import panel as pn
import param
import pytest
import xarray as xr
from bokeh.models import ColumnDataSource
from cwsrkit.widgets.frames import field_frames, summed_contributions, thinned, with_last

import cwsrkit as ck


@pytest.fixture(autouse=True)
def drawing_raises_its_warnings(monkeypatch):
    monkeypatch.setattr(param.parameterized, "warnings_as_exceptions", True)


def ran(model, ticks):
    world = ck.World(model, seed=1, route="numpy")
    world.run(ticks, record=[])
    return world


def tanks(size=3):
    """Tank i holds (i + 1) * tick."""
    m = ck.Model("tanks")
    scale = m.micro("tanks", size)
    water = scale.field("water", 0)
    m.always("fill", water.add(scale.id + 2))
    m.always("leak", water.add(-1))
    return m


def every_kind():
    m = tanks(50)
    scale, water = m["tanks"], m["tanks.water"]
    full = scale.field("full", False)
    health = scale.field("health", "S", values=["S", "I"])
    m.when("top up", water > 20, full.set(True), health.set("I"))
    scale.field("unwritten", 1e18)
    scale.derived("missing", ck.sqrt(-1.0 - water))
    m.macro("site").input("weather", ["sun", "rain"] * 3)
    m["site"].input("open", [True, False] * 3)
    m["site"].derived("infinite", 1.0 / ck.sum(water, by=m["site"]))
    return m


def slider_of(view):
    return view.select(pn.widgets.IntSlider)[0]


def text_of(view):
    return " ".join(pane.object for pane in view.select(pn.pane.HTML))


def bars(root, names):
    sources = [source.data for source in root.select({"type": ColumnDataSource})]
    (found,) = [data for data in sources if list(data.get("name", ())) == names and "top" not in data]
    return list(found["value"])


def test_the_slider_redraws_the_field_and_its_causes_without_a_replay(monkeypatch):
    view = ran(tanks(), 10).dashboard()
    root = view.get_root()
    assert bars(root, ["0", "1", "2"]) == [10, 20, 30]
    monkeypatch.delattr(ck.World, "history")
    monkeypatch.delattr(ck.World, "contributions")
    slider_of(view).value = 4
    assert bars(root, ["0", "1", "2"]) == [4, 8, 12]
    assert bars(root, ["fill", "leak"]) == [2 + 3 + 4, -3]
    assert ">tick 4<" in text_of(view)


@pytest.mark.parametrize("ticks", [0, 6])
def test_every_kind_of_field_is_drawn_and_the_run_is_unchanged(ticks):
    world = ran(every_kind(), ticks)
    digest, log = world.digest(), world.router.log
    view = world.dashboard()
    view.get_root()
    chooser = view.select(pn.widgets.Select)[0]
    for name in chooser.options:
        chooser.value = name
        slider_of(view).value = 1 - slider_of(view).value % 2
        assert f">{name}<" in text_of(view)
    assert world.digest() == digest
    assert world.router.log.equals(log)


def test_a_category_shows_shares_and_the_causes_of_one_value():
    view = ran(every_kind(), 2).dashboard(field="tanks.health")
    root = view.get_root()
    # At tick 1, tanks 20 to 49 hold more than 20.
    assert bars(root, ["S", "I"]) == [0.4, 0.6]
    assert bars(root, ["top up"]) == [-30]
    view.select(pn.widgets.Select)[1].value = "I"
    assert bars(root, ["top up"]) == [30]


def test_a_model_with_nothing_in_it_has_a_dashboard():
    view = ran(ck.Model(), 2).dashboard()
    view.get_root()
    assert "The model has none" in text_of(view)


@pytest.mark.parametrize("last", [0, 1, 1_499, 1_500, 999_983])
def test_thinning_keeps_both_ends_within_its_budget(last):
    ticks = with_last(thinned(range(last + 1), 1_500))
    assert (ticks[0], ticks[-1]) == (0, last)
    assert min(last + 1, 750) <= len(ticks) <= 1_500


def test_thinned_frames_are_true_values_and_contributions_miss_no_step():
    world, ticks = ran(tanks(500), 23), thinned(range(24), 6)
    frames = field_frames(world, "tanks.water", ticks, 40)
    assert frames.ticks.tolist() == [0, 5, 10, 15, 20, 23]
    assert frames.values.shape == (6, 40)
    np.testing.assert_array_equal(frames.values, np.outer(frames.ticks, np.array(frames.labels, int) + 1))
    assert summed_contributions(world, "tanks.water", ticks)["leak"].tolist() == [-2500] * 4 + [-1500]
    assert ">tick 23<" in text_of(world.dashboard(most_frames=6))


def test_it_opens_at_a_tick_or_shows_a_slice():
    world = ran(tanks(), 10)
    assert slider_of(world.dashboard(tick=3)).value == 3
    slider = slider_of(world.dashboard(tick=slice(2, 5)))
    assert (slider.start, slider.end) == (2, 5)


def test_names_stay_text():
    m = ck.Model("<img src=x>")
    field = m.meso("<img a>", ["<img b>"]).field("<img {c}>", 0.0, unit="<img d>")
    m.always("<img {e}>", field.add(1))
    view = ran(m, 2).dashboard()
    view.get_root()
    assert "<img" not in text_of(view)
    assert "&lt;img src=x&gt;" in text_of(view)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"field": "tanks.watr"}, "tanks.water"),
        ({"tick": 9}, "ticks 0 to 2"),
        ({"tick": slice(5, 9)}, "0 to 2"),
        ({"most_frames": 1}, "2 or more"),
    ],
)
def test_a_wrong_option_says_what_is_allowed(options, message):
    with pytest.raises(ck.ModelError, match=message):
        ran(tanks(), 2).dashboard(**options)


def test_importing_the_kit_does_not_import_panel():
    subprocess.run(
        [sys.executable, "-c", "import cwsrkit, sys; assert 'panel' not in sys.modules"], check=True
    )


def show_each_field(world):
    view = world.dashboard()
    view.get_root()
    chooser = view.select(pn.widgets.Select)[0]
    for name in chooser.options:
        chooser.value = name
        for tick in (0, world.tick):
            slider_of(view).value = tick
        assert f">{name}<" in text_of(view)


@pytest.mark.parametrize("wells", [["North", "South"], [70, 30]])
def test_a_pointer_shows_the_share_that_leads_to_each_target(wells):
    m = tanks(4)
    well = m["tanks"].ref("well", m.meso("wells", wells), wells[0])
    m.when("move", m["tanks"].id == 0, well.set(wells[1]))
    view = ran(m, 2).dashboard(field="tanks.well")
    assert bars(view.get_root(), [str(label) for label in wells]) == [0.75, 0.25]
    assert "is a pointer" in text_of(view)


def test_pointers_to_many_targets_and_derived_ones_are_drawn_but_not_opened_on():
    m = ck.Model()
    people = m.micro("people", 3_000, within=m.meso("towns", ["Ayr", "Bath"]))
    friend = people.ref("friend", people)
    people.derived("home", people.parent)
    people.ref("capital", m.macro("country"))
    m.always("mingle", friend.set(friend[friend]))
    m.always("age", people.field("years", 0).add(1))
    world = ran(m, 3)
    show_each_field(world)
    assert world.dashboard().select(pn.widgets.Select)[0].value == "people.years"


def test_a_constraint_is_a_cause():
    m = ck.Model()
    mood = m.macro("country").field("mood", 1.0, range=(0, 1))
    hope = m.micro("people", 4).field("hope", 0.0, range=(0, 10))
    m.constrain(hope, mood, name="cheer")
    view = ran(m, 2).dashboard(field="people.hope")
    # Each of four people gains (1 - 0.5) * 0.1 of a range of 10.
    assert bars(view.get_root(), ["cheer", "(clamp)"]) == pytest.approx([2, 0])


@pytest.mark.parametrize("later", [0, 3])
def test_fields_that_an_update_added_changed_or_removed_are_drawn(later):
    m = every_kind()
    scale = m["tanks"]
    scale.field("gone", 1)
    scale.field("recast", "a", values=["a", "b"])
    world = ran(m, 2)
    del m["tanks.gone"], m["tanks.recast"], m["leak"]
    scale.derived("recast", m["tanks.water"] * 0.5)
    scale.field("health", "S", values=["R", "S", "I"])
    rusty, grade = scale.field("rusty", False), scale.field("grade", "x", values=["x", "y"])
    wells = m.meso("wells", ["North", "South"])
    level, well = wells.field("level", 900), scale.ref("well", wells)
    m.always("pump", ck.transfer(1, level[well], m["tanks.water"]))
    m.always("wear", rusty.set(True), grade.set("y"))
    world.update(m)
    world.run(later, record=[])
    show_each_field(world)


def test_causes_from_before_and_after_an_update_are_shown_together(monkeypatch):
    monkeypatch.setattr("cwsrkit.widgets.frames._STEPS_AT_ONCE", 2)
    m = tanks()
    world = ran(m, 4)
    del m["leak"]
    m.always("rain", m["tanks.water"].add(5))
    world.update(m)
    world.run(4, record=[])
    sums = summed_contributions(world, "tanks.water", range(9))
    assert sums["leak"].tolist() == [-3] * 4 + [0] * 4
    assert sums["rain"].tolist() == [0] * 4 + [15] * 4


def image_in(root):
    sources = [source.data for source in root.select({"type": ColumnDataSource})]
    (found,) = [data["image"][0] for data in sources if "image" in data]
    return found


def island():
    m = ck.Model()
    land = m.meso("land", ck.Grid(2, 3, mask=np.array([[False, True, True], [True, True, True]])))
    m.always("rise", land.field("height", 10 * land.y + land.x).add(1))
    land.field("cover", ck.where(land.x == 2, "wood", "grass"), values=["grass", "wood"])
    land.derived("uphill", land.neighbors().argmax(land["height"]))
    m.micro("goats", 3).ref("home", land, [1, 1, 5])
    return m


def test_a_grid_is_an_image_that_follows_the_slider_and_leaves_masked_cells_out():
    world = ran(island(), 4)
    view = world.dashboard(field="land.height")
    root = view.get_root()
    slider_of(view).value = 1
    np.testing.assert_array_equal(image_in(root), [[np.nan, 2, 3], [11, 12, 13]])
    assert field_frames(world, "land.cover", range(5), 10).shares().iloc[0].tolist() == [0.6, 0.4]
    show_each_field(world)


def test_a_pointer_to_a_grid_shows_how_many_are_at_each_cell():
    root = ran(island(), 1).dashboard(field="goats.home").get_root()
    np.testing.assert_array_equal(image_in(root), [[np.nan, 2, 0], [0, 0, 1]])


def test_a_large_grid_is_thinned_and_says_so():
    view = ran(ck.models.life(600), 2).dashboard()
    assert image_in(view.get_root()).shape == (200, 200)
    assert "one row and one column in 3" in text_of(view)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (3, 2)])
def test_a_grid_of_any_shape_and_coordinates_is_drawn(shape):
    coordinates = {"lat": [50.0, 49.0, 40.0][: shape[0]], "lon": -np.arange(shape[1]) / 10}
    data = xr.DataArray(np.ones(shape), coordinates)
    m = ck.Model()
    m.meso("land", ck.Grid.like(data)).field("rain", data)
    show_each_field(ran(m, 1))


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


def test_shares_of_a_changing_population_are_of_the_living():
    frames = field_frames(ran(mayflies(6, 2), 4), "flies.old", range(5), 100)
    assert frames.living.tolist() == [6, 8, 10, 6, 6]
    assert frames.shares()["True"].tolist() == pytest.approx([0, 0, 0.6, 1 / 3, 1 / 3])


@pytest.mark.parametrize(("first", "born"), [(0, 0), (0, 2), (5, 0), (["Ann", "Bo"], 1), (3_000, 900)])
def test_a_population_that_grows_dies_out_or_never_starts_is_drawn(first, born):
    show_each_field(ran(mayflies(first, born), 6))


def test_a_network_is_drawn():
    show_each_field(ran(ck.models.sir(50), 3))
