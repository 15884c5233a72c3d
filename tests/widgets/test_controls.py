import math
import threading

import pytest

import cwsrkit as ck
from cwsrkit.widgets import session
from tests.widgets.boards import (
    bars,
    click,
    drawn,
    opened,
    press,
    ran,
    send,
    set_parameter,
    settled,
    tanks,
    text_of,
    watch_until,
)


def our_threads():
    """Those that are still there after a little while."""
    ours = [
        thread for thread in threading.enumerate() if thread.name in ("cwsrkit clock", "cwsrkit dashboard")
    ]
    for thread in ours:
        thread.join(5)
    return [thread for thread in ours if thread.is_alive()]


def test_step_scrub_and_now():
    board = opened(tanks(), 4)
    (row,) = board.scales.rows
    assert (press(board, "step")["moment"], bars(row)) == ("tick 5", [5, 10, 15])
    assert (press(board, "seek", 2)["moment"], bars(row)) == ("tick 2 of 5", [2, 4, 6])
    assert press(board, "step")["moment"] == "tick 3 of 5"
    assert (press(board, "now")["moment"], board.world.tick) == ("tick 5", 5)


def test_a_parameter_changes_the_present_and_shows_its_past():
    board = opened(tanks(), 2)
    assert set_parameter(board, "flow", "3") == ["3", ""]
    press(board, "step")
    assert bars(board.scales.rows[0]) == [1, 4, 7]
    assert drawn(board.timeline.chart, "marks", "x") == {"tick 2: flow was set to 3": 2}
    press(board, "seek", 1)
    assert board.parameters.inputs.state["values"] == [["1", ""]]


@pytest.mark.parametrize(("given", "words"), [("12", "flow"), ("", "flow needs a number"), ("1.5", "flow")])
def test_a_refused_parameter_says_why_and_goes_back(given, words):
    board = opened(tanks(), 2)
    assert set_parameter(board, "flow", given) == ["1", ""]
    assert words in board.controls.inputs.state["message"]
    assert board.world.params == {"flow": 1}


def test_bools_and_short_lists_have_inputs():
    m = tanks()
    m.param("open", True)
    m.param("shares", {"north": 0.25, "south": 0.75}, bounds=(0, 1))
    board = opened(m, 1)
    set_parameter(board, "open", False)
    set_parameter(board, "shares[south]", "0.5")
    assert board.world.params == {"flow": 1, "open": False, "shares": {"north": 0.25, "south": 0.5}}


def test_reset_keeps_the_parameters_and_applies_one_that_only_first_values_read():
    m = tanks()
    m["tanks"].field("rust", m.param("first", 1.0, bounds=(0, 9)))
    board = opened(m, 3)
    set_parameter(board, "flow", "2")
    assert set_parameter(board, "first", "70") == ["1", "at reset"]
    assert set_parameter(board, "first", "7") == ["7", "press Reset"]
    assert press(board, "reset")["moment"] == "tick 0"
    assert board.world.state["tanks"]["rust"].values.tolist() == [7, 7, 7]
    press(board, "step")
    assert drawn(board.scales.rows[0].lines.chart) == {"0": [0, 0], "1": [0, 1], "2": [0, 2]}


def test_a_branch_is_plotted_with_its_original_which_stays_as_it_was():
    board = opened(tanks(1), 4)
    press(board, "seek", 2)
    assert press(board, "branch")["branched"]
    set_parameter(board, "flow", "0")
    for _ in range(3):
        press(board, "step")
    chart = board.scales.rows[0].lines.chart
    assert drawn(chart) == {"0": [0, 1, 2, 4, 6, 8]}
    assert drawn(chart, "dashes") == {"0 (original)": [0, 1, 2, 3, 4, 5]}
    assert board.world.digest() == ran(tanks(1), 5).digest()
    press(board, "drop")
    assert (board.branch, drawn(chart, "dashes")) == (None, {})
    press(board, "reset")
    assert board.world.params == {"flow": 1}


@pytest.mark.parametrize("name", ["economy", "wolf_sheep"])
def test_watching_never_changes_the_digest(name):
    model = {"economy": lambda: ck.models.economy(60, 3), "wolf_sheep": ck.models.wolf_sheep}[name]
    board = opened(model(), 0, ticks_per_second=200)
    send(board.controls, "play")
    watch_until(board, lambda: board.world.tick > 65)
    press(board, "pause")
    log = board.world.router.log
    press(board, "seek", 9)
    assert "fire" in click(board, board.firings.chart, 5, 0)
    assert board.world.router.log[["tick", "ticks"]].equals(log[["tick", "ticks"]])
    assert board.world.digest() == ran(model(), board.world.tick).digest()
    assert our_threads() == []


def test_play_in_the_past_replays_it_and_then_goes_on():
    board = opened(tanks(), 20, tick=0, ticks_per_second=100)
    seen = set()
    send(board.controls, "play")
    watch_until(board, lambda: seen.add(board.stage.sight.tick) or board.world.tick > 20)
    press(board, "pause")
    assert any(0 < tick < 20 for tick in seen)


def test_a_failed_tick_shows_its_message_and_can_be_mended():
    m = tanks()
    m.always("gauge", m["tanks"].field("root", 0.0).set(ck.sqrt(m.param("top", 9.0) - m["tanks.water"])))
    board = opened(m, 0, ticks_per_second=math.inf)
    send(board.controls, "play")
    watch_until(board, lambda: not board.session.is_playing)
    state = settled(board).controls.inputs.state
    assert (state["moment"], state["playing"]) == ("tick 4", False)
    assert "at tick 4, rule 'gauge' gave tanks.root = nan" in state["message"]
    assert "rule 'gauge'" in press(board, "step")["message"]
    set_parameter(board, "top", "99")
    state = press(board, "step")
    assert (state["moment"], state["message"]) == ("tick 5", "")


def test_play_stops_at_the_end_of_the_inputs_and_says_so():
    m = tanks()
    m.macro("site").input("rain", [1.0, 2.0, 3.0])
    board = opened(m, 0, ticks_per_second=math.inf)
    send(board.controls, "play")
    watch_until(board, lambda: not board.session.is_playing)
    assert board.world.tick == 3
    assert "site.rain" in settled(board).controls.inputs.state["message"]


def test_a_world_stops_when_its_page_stops_asking_for_frames(monkeypatch):
    monkeypatch.setattr(session, "LEASE_S", 0.1)
    board = opened(tanks(), 0)
    send(board.controls, "play")
    watch_until(board, lambda: board.world.tick > 0)
    assert our_threads() == []
    # A hidden tab that comes back finds it playing.
    tick = board.world.tick
    watch_until(board, lambda: board.world.tick > tick)
    press(board, "pause")


def test_closing_the_page_stops_its_own_play_but_not_a_play_from_python():
    board = opened(tanks(), 0)
    for start, plays_on in ((lambda: send(board.controls, "play"), False), (board.world.play, True)):
        layout = board.controls.__panel__()
        root = layout.get_root()
        start()
        watch_until(board, lambda: board.world.playing)
        layout._cleanup(root)
        board.world.wait(0.2 if plays_on else 2)
        assert board.world.playing == plays_on
        settled(board)
    board.world.pause()
    assert our_threads() == []


def test_it_follows_what_python_does_to_the_world():
    m = tanks(1)
    board = opened(m, 1)
    board.world.run(2, record=[])
    assert drawn(settled(board).scales.rows[0].lines.chart) == {"0": [0, 1, 2, 3]}
    m.always("rain", m["tanks.water"].add(m.param("shower", 5)))
    board.world.update(m)
    board.world.step()
    assert drawn(settled(board).scales.rows[0].lines.chart) == {"0": [0, 1, 2, 3, 9]}
    assert [item["label"] for item in board.parameters.inputs.state["items"]] == ["flow", "shower"]
    board.world.reset()
    assert drawn(settled(board).scales.rows[0].lines.chart) == {"0": [0]}


def test_the_router_panel_switches_routes_and_shows_the_cost():
    board = opened(tanks(), 3)
    panel = board.router
    panel.route.value, panel.policy.value = "simd", "energy"
    press(board, "step")
    assert (board.world.router.route, board.world.router.policy) == ("simd", "energy")
    assert panel.lanes.scene["names"]["args"]["names"] == ["numpy", "simd"]
    ((told, tick),) = drawn(panel.lanes, "marks", "x").items()
    assert told.startswith("switched to simd, which cost") and tick == 3
    assert "3 to 4 simd energy" in text_of(panel) and "0 to 3 numpy latency" in text_of(panel)
    board.world.router.use("numpy")
    assert settled(board).router.route.value == "numpy"
    assert board.world.digest() == ran(tanks(), 4).digest()


def test_a_route_that_cannot_run_says_why_and_another_can_be_chosen():
    board = settled(ran(tanks(), 2, route=ck.Router("numpy", devices=["cpu"])).dashboard())
    board.router.route.value = "gpu"
    assert "no permitted route can run this model" in press(board, "step")["message"]
    board.router.route.value = "numpy"
    assert press(board, "step")["moment"] == "tick 3"


def test_the_router_panel_names_the_gate_that_refused_a_route():
    board = settled(ran(tanks(), 2, route="auto").dashboard())
    refused = board.world.router.candidates.query("gate != ''")
    assert len(refused)
    for row in refused.itertuples():
        assert " ".join(f"{row.route} {row.gate} {row.refusal}".split()) in text_of(board.router)
