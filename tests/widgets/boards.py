"""Small worlds, and a dashboard driven by the messages that a page sends."""

import html
import re
import time

import numpy as np
import panel as pn

import cwsrkit as ck


def tanks(size=3):
    """At the default flow, tank i holds (i + 1) * tick."""
    m = ck.Model("tanks")
    scale = m.micro("tanks", size)
    water = scale.field("water", 0)
    m.always("fill", water.add(scale.id + 2))
    m.always("leak", water.add(-m.param("flow", 1, bounds=(0, 9))))
    return m


def ran(model, ticks, route="numpy"):
    world = ck.World(model, seed=1, route=route)
    world.run(ticks, record=[])
    return world


def settled(board):
    """Every panel is up to date, and none has failed."""
    board.stage.settle(board.stage.views, patience_s=60)
    assert [view._problem.object for view in board.stage.views if view._problem.visible] == []
    return board


def opened(model, ticks, **options):
    board = settled(ran(model, ticks).dashboard(**options))
    assert board.session.message == ""
    return board


def send(panel, *message):
    panel.inputs._handle_msg([panel.inputs.heard + 1, *message])


def press(board, *message):
    send(board.controls, *message)
    return settled(board).controls.inputs.state


def set_parameter(board, label, value):
    labels = [item["label"] for item in board.parameters.inputs.state["items"]]
    send(board.parameters, "set", labels.index(label), value)
    return settled(board).parameters.inputs.state["values"][labels.index(label)]


def watch_until(board, is_done):
    deadline = time.monotonic() + 30
    while not is_done():
        assert time.monotonic() < deadline
        board.stage.frame(board.stage.views, 0.01)
        time.sleep(0.002)


def click(board, chart, x, y):
    chart.on_click(x, y)
    return text_of(settled(board).why)


def html_of(view):
    return " ".join(pane.object for pane in view.body.select(pn.pane.HTML))


def text_of(view):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", html_of(view))).split())


def drawn(chart, part="lines", column="y"):
    data = chart.scene[part]["data"]
    return {
        name: np.asarray(values).tolist() for name, values in zip(data["name"], data[column], strict=True)
    }


def bars(row):
    return row.side.scene["bars"]["data"]["top"].tolist()


def choose_everything(board):
    for view in board.stage.views:
        for chooser in view.choosers:
            for value in chooser.values:
                chooser.value = value
                settled(board)
    assert board.session.message == ""
