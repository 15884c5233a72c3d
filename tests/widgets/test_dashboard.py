import ipywidgets
import panel as pn
import pytest

import cwsrkit as ck
from tests.widgets.boards import bars, click, html_of, opened, ran, settled, tanks, text_of

PANELS = "controls parameters spaces scales contributions firings timeline deviations why diagram router"


def test_it_opens_on_a_field_at_a_date():
    m = ck.Model(start="2020-01-30", dt="1D")
    m.always("grow", m.meso("beds", 2).field("height", 0).add(1), m["beds"].field("weeds", 0).add(2))
    board = opened(m, 5, field="beds.weeds", tick="2020-02-01")
    assert bars(board.scales.rows[0]) == [4, 4]
    assert board.controls.inputs.state["moment"] == "tick 2 of 5 (2020-02-01)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"field": "tanks.watr"}, "tanks.water"),
        ({"tick": 9}, "ticks 0 to 2"),
        ({"ticks_per_second": 0}, "more than 0"),
        ({"positions": {"tanks": "water"}}, "two fields"),
        ({"positions": {"tanks": ("water", "depth")}}, "tanks.depth"),
        ({"colours": {"tanks": "red; position: fixed"}}, "CSS name"),
    ],
)
def test_a_wrong_option_says_what_is_allowed(options, message):
    with pytest.raises(ck.ModelError, match=message):
        ran(tanks(), 2).dashboard(**options)


def test_names_stay_text():
    m = ck.Model("<img src=x>")
    scale = m.meso("<img a>", ["<img b>"])
    field = scale.field("<img {c}>", 0.0, unit="<img d>")
    state = scale.field("<img f>", "<img g>", values=["<img g>", "<img h>"])
    m.when("<img {e}>", state == "<img g>", field.add(m.param("<img i>", 1.0)), ck.emit("<img j>"))
    m.watch("<img k>", field, 9.0, tolerance=0.1)
    board = opened(m, 2)
    assert "<img {e}> fired" in click(board, board.scales.rows[0].side, 0, 1)
    for view in board.stage.views:
        assert "<img" not in html_of(view)
    assert "<img k>" in text_of(board.deviations) and "<img i>" in text_of(board.diagram)


def test_each_panel_stands_alone_in_panel_and_in_ipywidgets():
    board = ran(tanks(), 2).dashboard()
    assert pn.Column(board.scales, pn.pane.Str("mine")).get_root().children
    assert [view for view in board.stage.views if view.is_shown] == [board.scales]
    assert bars(board.scales.rows[0]) == [2, 4, 6]
    board.world.step()
    board.stage.wake()
    board.scales.lane.wait(float("inf"))
    board.stage.wake()
    assert bars(board.scales.rows[0]) == [3, 6, 9]
    ipywidgets.VBox([getattr(board, name).ipywidget() for name in PANELS.split()])
    assert all(view.is_shown for view in board.stage.views)


def test_an_export_replaces_only_an_export(tmp_path):
    board, path = opened(tanks(), 4, tick=3), tmp_path / "tanks.html"
    digest = board.world.digest()
    path.write_text("my notes")
    with pytest.raises(ck.ModelError, match="not an exported dashboard"):
        board.export(path)
    assert path.read_text() == "my notes"
    with pytest.raises(ck.ModelError, match="no folder"):
        board.export(tmp_path / "none" / "tanks.html")
    with pytest.raises(ck.ModelError, match="End it in .html"):
        board.export(tmp_path / "tanks.png")
    path.unlink()
    board.export(path, frames=1)
    assert "tick 4" not in path.read_text(encoding="utf-8")
    board.export(path, frames=2)
    assert "tick 4" in path.read_text(encoding="utf-8")
    assert (board.world.digest(), settled(board).session.tick) == (digest, 3)
