"""The dashboard as a person uses it, in headless Chromium."""

import re

import pytest

import cwsrkit as ck
from tests.widgets import browser

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)
pytestmark = [pytest.mark.browser, pytest.mark.skipif(not browser.CHROMIUM, reason="needs Chromium")]

# The names would make elements, or be typeset, if they were not kept as text.
MODEL = """
import threading
import cwsrkit as ck

m = ck.Model("<i class=injected>pond</i>")
cells = m.meso("池塘", ck.Grid(4, 4))
depth = cells.field("depth", 10 * cells.y + cells.x, range=(0, 255))
towns = m.meso("towns", ["<img class=injected src=x>", "$$x^2$$"])
m.always("<b class=injected>grow</b>", towns.field("<u class=injected>", 1.0).add(1))
m.when("下雨", depth < 250, depth.add(m.param("rain", 1, bounds=(0, 9))))
reeds = m.micro("reeds", 12)
m.always("shoot", reeds.field("height", 0).add(reeds.id))
root = m.macro("site").field("root", 0.0)
m.always("measure", root.set(ck.sqrt(m.param("area", 1.0))))
world = ck.World(m, seed=1, route="numpy")
"""
FIRST_PIXEL_IS = """shade => Bokeh.documents.some(
    page => [...page.all_models].some(model => model.data?.image?.[0]?.[0] === shade))"""
TIME_AXES_HAVE_ROOM = """() => [...Bokeh.documents[0].all_models]
    .filter(model => model.type === "Figure" && model.below[0]?.axis_label === "tick")
    .every(figure => figure.x_range.end >= 10)"""


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as running:
        yield running


@pytest.fixture
def page(chromium):
    page, errors = browser.new_page(chromium, height=1600)
    page.excused = []
    yield page
    seen = [error for error in errors if not any(re.search(known, error) for known in page.excused)]
    page.close()
    assert not seen, "\n".join(seen)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_tick(page, pattern):
    expect(page.locator("output.moment")).to_have_text(re.compile(f"^tick {pattern}$"))


def drag(page, label, share):
    slider = page.locator(f"input[type=range][aria-label='{label}']")
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * share, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()


def click_cell(page):
    """The one at y = 1, x = 2, whose depth starts at 12."""
    page.locator(".map").click(position={"x": 42 + 340 * 2.5 / 4, "y": 5 + 340 * 1.5 / 4})


def use(page):
    """Step, drag a slider, play, scrub, and click for why."""
    expect_tick(page, "0")
    press(page, "Step")
    expect_tick(page, "1")
    drag(page, "rain", 1.0)
    expect(page.get_by_role("spinbutton", name="rain")).to_have_value("9")
    press(page, "Play")
    expect_tick(page, r"\d\d+")
    press(page, "Pause")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    drag(page, "tick", 0.0)
    expect_tick(page, r"0 of \d+")
    expect(page.get_by_role("spinbutton", name="rain")).to_have_value("1")
    page.get_by_role("slider", name="tick").fill("3")
    expect_tick(page, r"3 of \d+")
    expect(page.get_by_role("spinbutton", name="rain")).to_have_value("9")
    # A click is about the map as painted. The rain so far was 1, 9 and 9.
    page.wait_for_function(FIRST_PIXEL_IS, arg=19)
    click_cell(page)
    expect(page.locator(".why")).to_contain_text("from 22 to 31")
    expect(page.locator(".why")).to_contain_text("下雨 fired")


def visit_tabs(page):
    for tab, text in (
        ("Rules", "Firings"),
        ("Router", "Candidates at the last decision"),
        ("Diagram", "what is written"),
        ("World", "<img class=injected src=x>"),
    ):
        page.locator(".bk-tab", has_text=tab).click()
        expect(page.get_by_text(text).first).to_be_visible()
        assert page.locator(".injected, mjx-container").count() == 0


def test_under_panel_serve(page, tmp_path):
    with browser.panel_serve(tmp_path, {"app": f"{MODEL}world.dashboard().servable()"}) as address:
        page.goto(f"{address}/app")
        use(page)
        visit_tabs(page)
        press(page, "Branch here")
        expect(page.locator(".status")).to_contain_text("branch from tick 3")
        expect(page.get_by_text("The original", exact=True)).to_be_visible()
        page.get_by_role("spinbutton", name="area").fill("-1")
        page.keyboard.press("Enter")
        press(page, "Play")
        expect(page.get_by_role("alert")).to_contain_text("at tick 3, rule 'measure' gave site.root = nan")
        press(page, "Drop branch")
        press(page, "Reset")
        expect_tick(page, "0")
        expect(page.get_by_role("alert")).to_be_hidden()
        # The reeds' band goes in the message that hides the timeline, which makes Bokeh paint at once.
        expect(page.get_by_text("Timeline", exact=True)).to_be_hidden()
        page.wait_for_function(TIME_AXES_HAVE_ROOM)
        assert "Traceback" not in (tmp_path / "server.log").read_text()


THREADS = """
import time
until = time.monotonic() + 15
ours = lambda: [thread for thread in threading.enumerate() if thread.name.startswith("cwsrkit")]
while ours() and time.monotonic() < until:
    time.sleep(0.05)
print(f"{len(ours())} threads")
"""
PANELS = """
import ipywidgets, panel as pn
board = ck.World(m, seed=1, route="numpy").dashboard()
panels = board.controls, board.parameters, board.spaces, board.why
"""
IPYWIDGETS = f"{PANELS}ipywidgets.VBox([ipywidgets.Label('mine'), *(panel.ipywidget() for panel in panels)])"
IN_PANEL = f"{PANELS}pn.Column(pn.pane.Str('mine'), *panels)"
HVPLOT = "import hvplot.xarray"


@pytest.mark.parametrize("prefix", ["/", "/user/someone/"])
def test_in_jupyterlab(page, tmp_path, prefix):
    with browser.jupyter_lab(tmp_path, prefix) as open_notebook:
        open_notebook(page, "pond", [f"{MODEL}world.dashboard()", THREADS, IN_PANEL, IPYWIDGETS, HVPLOT])
        if prefix != "/":
            # Under a prefix hvPlot asks the internet for Bokeh's and Panel's scripts, and gets none.
            page.excused.append(r"[Ff]ailed to load .*\.min\.js")
            browser.run_cell(page, 4)
        browser.run_cell(page, 0)
        use(page)
        visit_tabs(page)
        press(page, "Now")
        press(page, "Play")
        expect(page.locator(".status")).to_contain_text("ticks/s")
        browser.run_cell(page, 0)
        expect_tick(page, "0")
        browser.run_cell(page, 1)
        expect(page.locator(".jp-OutputArea-output", has_text="threads")).to_have_text("0 threads")
        press(page, "Step")
        expect_tick(page, "1")
        browser.run_cell(page, 2, is_alone=True)
        expect_tick(page, "0")
        press(page, "Step")
        expect_tick(page, "1")
        browser.run_cell(page, 3, is_alone=True)
        use(page)
        page.goto("about:blank")


def test_an_export_scrubs_with_no_python(page, tmp_path):
    exec(MODEL, names := {"ck": ck})
    names["world"].run(8, record=[])
    names["world"].dashboard().export(tmp_path / "pond.html", frames=3)
    page.goto((tmp_path / "pond.html").as_uri())
    expect(page.get_by_text("tick 8", exact=True)).to_be_visible()
    page.locator(".noUi-handle").press("ArrowLeft")
    expect(page.get_by_text("tick 4", exact=True)).to_be_visible()
    visit_tabs(page)
