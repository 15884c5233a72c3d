"""The dashboard of a large world at full speed. `served` and `lab` need Chromium and the `dev` extra."""

import gc
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import cwsrkit as ck
from benchmarks import scales
from benchmarks.harness import Row, duration

_SPELL_S = 3.0
_SIZE = "1,000,000 people and a 256² grid"
_APP = f"""
import math, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from benchmarks.dashboard import large_world
board = large_world().dashboard(ticks_per_second=math.inf)
"""
# Bokeh puts an image's pixels on a canvas of that size each time that they change.
_COUNT_PICTURES = """() => {
window.pictures = 0
const put = CanvasRenderingContext2D.prototype.putImageData
CanvasRenderingContext2D.prototype.putImageData = function (image, ...rest) {
    window.pictures += image.width == 256
    return put.call(this, image, ...rest)
}}"""
# From the click until the frame that shows Python's answer is being painted.
_TIME_CLICK = """async button => {
    const [label, began] = [button.textContent, performance.now()]
    button.click()
    while (button.textContent == label) await new Promise(requestAnimationFrame)
    return (performance.now() - began) / 1000
}"""
# Python sends a number back in its own spelling, once the world has taken it.
_TIME_PARAMETER = """async (box, value) => {
    const began = performance.now()
    box.value = `${value}0`
    box.dispatchEvent(new Event("change"))
    while (box.value != `${value}`) await new Promise(requestAnimationFrame)
    return (performance.now() - began) / 1000
}"""


def model(people, side):
    m = scales.model(people, 100)
    plate = m.micro("plate", ck.Grid(side, side, wrap=True))
    heat, rate = plate.field("heat", ck.uniform(0, 1)), m.param("rate", 0.2, bounds=(0, 0.25))
    m.always("conduct", heat.add(rate * (plate.neighbors().mean(heat) - heat) + ck.uniform(-0.05, 0.05)))
    return m


def large_world():
    world = ck.World(model(1_000_000, 256), seed=0)
    world.run(200, record=[])
    return world


def _verdict(workload, ours, is_met, target, baseline="", result=""):
    return Row(workload, ours, baseline, result, f"{target}{'' if is_met else ', **missed**'}")


def _in_page(place, page):
    button = page.locator("button.main")
    button.click()
    page.wait_for_timeout(_SPELL_S * 1000)
    page.evaluate(_COUNT_PICTURES)
    began = time.perf_counter()
    page.wait_for_timeout(2 * _SPELL_S * 1000)
    rate = page.evaluate("window.pictures") / (time.perf_counter() - began)
    yield _verdict(f"{place}, {_SIZE} playing: pictures a second", f"{rate:.1f}", rate >= 6, "6")
    answers = {"a parameter": [], "Pause": []}
    for turn in range(9):
        box = page.get_by_role("spinbutton", name="rate")
        answers["a parameter"].append(box.evaluate(_TIME_PARAMETER, (101 + 10 * turn) / 1000))
        page.wait_for_timeout(130 + 17 * turn)
        answers["Pause"].append(button.evaluate(_TIME_CLICK))
        button.evaluate(_TIME_CLICK)
        page.wait_for_timeout(400 + 17 * turn)
    for control, times in answers.items():
        median = np.median(times)
        yield _verdict(
            f"{place}: {control} is answered",
            f"{duration(median)}, at worst {duration(max(times))}",
            median < 0.2,
            "200 ms",
        )


def served():
    from tests.widgets import browser

    with tempfile.TemporaryDirectory() as folder, browser.chromium() as chromium:
        page, _ = browser.new_page(chromium)
        with browser.panel_serve(Path(folder), {"app": f"{_APP}board.servable()"}) as address:
            page.goto(f"{address}/app")
            yield from _in_page("`panel serve`", page)


def lab():
    from tests.widgets import browser

    with tempfile.TemporaryDirectory() as folder, browser.chromium() as chromium:
        page, _ = browser.new_page(chromium)
        with browser.jupyter_lab(Path(folder)) as open_notebook:
            open_notebook(page, "large", [f"{_APP}board"])
            browser.run_cell(page, 0)
            yield from _in_page("JupyterLab", page)


def _without_a_browser(board):
    """Gives a function that asks for a frame as a page does, and says how many seconds to wait for the next.

    Each change is made into the message that a browser would be sent.
    """
    from bokeh.document import Document
    from bokeh.protocol import Protocol

    document, layout = Document(), board.__panel__()
    document.add_root(layout.get_root(document))
    document.on_change(lambda event: Protocol().create("PATCH-DOC", [event]).content_json)
    pulse = layout[-1]

    def frame():
        asked = time.perf_counter()
        pulse._handle_msg("frame")
        return max(asked + pulse.answer[1] / 1000 - time.perf_counter(), 0)

    return frame


def watched():
    world = large_world()
    board = world.dashboard(ticks_per_second=math.inf)
    frame = _without_a_browser(board)

    def speed(wait):
        settled = time.perf_counter() + 1
        while time.perf_counter() < settled:
            time.sleep(wait())
        first, began = world.tick, time.perf_counter()
        while time.perf_counter() < began + _SPELL_S:
            time.sleep(wait())
        return (world.tick - first) / (time.perf_counter() - began)

    speeds = []
    for _ in range(5):
        world.play(math.inf)
        alone = speed(lambda: 0.1)
        board.session.play()
        speeds.append((speed(frame), alone))
        board.session.pause()
        board.stage.settle([])
    ours, alone = np.median(speeds, axis=0)
    yield _verdict(
        f"{_SIZE}, watched, with no browser on the machine",
        f"{ours:,.0f} ticks/s",
        ours >= 0.8 * alone,
        "80%",
        f"unwatched {alone:,.0f} ticks/s",
        f"{ours / alone:.0%}",
    )


def frames():
    """The world compiles nothing and holds 1 MB of checkpoints, so that any growth is the dashboard's."""
    world = ck.World(ck.models.diffusion(32, rate=0.01), seed=0, route="numpy", history_mb=1)
    frame, sizes = _without_a_browser(world.dashboard()), {}
    for count in range(1, 11_001):
        world.step()
        frame()
        if count in (1_000, 11_000):
            gc.collect()
            sizes[count] = psutil.Process().memory_info().rss / 1e6
    before, after = sizes.values()
    yield _verdict(
        "Memory after 10,000 more frames, each of a new tick",
        f"{after:.0f} MB",
        after < 1.02 * before,
        "flat",
        f"before them {before:.0f} MB",
        f"{after - before:+.1f} MB",
    )
