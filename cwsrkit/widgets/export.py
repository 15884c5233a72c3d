"""A dashboard as one HTML file, which needs no Python and no network."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import panel as pn
from bokeh.document import Document
from bokeh.document.events import ColumnDataChangedEvent, ModelChangedEvent
from bokeh.models import CustomJS
from bokeh.models.widgets.sliders import Slider

from cwsrkit.errors import ModelError
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.model.wording import number_text
from cwsrkit.widgets import markup
from cwsrkit.widgets.markup import WIDE
from cwsrkit.widgets.notebooks import inline_styles
from cwsrkit.widgets.stage import Stage

_MARK = "<!-- A cwsrkit dashboard -->"
# Otherwise the page would fetch Panel's.
_NO_ICONS = {"app_favicon": "data:,", "apple_icon": "data:,"}
_SHOW_FRAME = """
changed.forEach(([model, name], place) => { model[name] = values[place][frames[place][cb_obj.value]] })
"""


def check_path(given: str | os.PathLike[str]) -> None:
    path = Path(given)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ModelError(f"{path.name!r} is no name for an export, which is a web page. End it in .html.")
    if not path.parent.is_dir():
        raise ModelError(
            f"there is no folder {os.fspath(path.parent)!r}. Make it first, or export elsewhere."
        )
    if path.exists() and not (path.is_file() and path.read_bytes().rstrip().endswith(_MARK.encode())):
        raise ModelError(
            f"{os.fspath(path)!r} exists, and is not an exported dashboard. Choose another name."
        )


def export(
    stage: Stage, lay_out: Callable[[Any], pn.Column], path: str | os.PathLike[str], frames: int
) -> None:
    """`lay_out` gives the panels of `stage`, under the header that it is given."""
    session, catalogue = stage.session, stage.sight.now.lowered.catalogue
    opening = session.tick
    ticks = (
        np.union1d(np.linspace(0, session.active.tick, frames).round(), [opening]).astype(int)
        if frames > 1
        else [opening]
    )
    moment, slider = markup.text_pane(), Slider(start=0, end=max(len(ticks) - 1, 1), value=0, step=1)
    slider.update(show_value=False, sizing_mode="stretch_width", visible=len(ticks) > 1, margin=(4, 12))
    layout = lay_out(pn.Column(pn.pane.Bokeh(slider), moment, **WIDE))
    bodies = layout.select(pn.Column)
    views = [view for view in stage.views if view.body in bodies]

    def go_to(tick: int) -> None:
        session.seek(tick)
        stage.settle(views)
        lowered, state = stage.sight.moment
        names = [item.name for item in lowered.catalogue.all(ParamDeclaration) if not item.value.ndim]
        params = ", ".join(f"{name} = {number_text(state.fixed[name].item())}" for name in names)
        moment.object = markup.caption(catalogue.clock.describe(tick), f"seed {session.active.seed}", params)

    go_to(opening)
    for widget in layout.select(pn.widgets.Widget):
        widget.disabled = True
    document, changed = Document(), dict[tuple[Any, str], list[Any]]()
    document.add_root(root := layout.get_root(document))

    def remember(event: Any) -> None:
        if isinstance(event, ModelChangedEvent | ColumnDataChangedEvent):
            changed.setdefault((event.model, event.attr), [])

    # One pass finds which properties depend on the tick, and a second takes their values.
    document.on_change(remember)
    for is_taking in (False, True):
        for tick in ticks:
            go_to(int(tick))
            for (model, name), values in changed.items() if is_taking else ():
                values.append(getattr(model, name))
    document.remove_on_change(remember)
    go_to(opening)
    arguments: dict[str, list[Any]] = {"changed": [], "values": [], "frames": []}
    for key, values in changed.items():
        distinct = {id(value): value for value in values}
        arguments["changed"].append(list(key))
        arguments["values"].append(
            [dict(value) if isinstance(value, dict) else value for value in distinct.values()]
        )
        arguments["frames"].append([list(distinct).index(id(value)) for value in values])
    slider.value = list(ticks).index(opening)
    slider.js_on_change("value", CustomJS(args=arguments, code=_SHOW_FRAME))
    document.remove_root(root)
    inline_styles(root)
    page = io.StringIO()
    pn.io.save.save(
        pn.Column(pn.pane.Bokeh(root), **WIDE),
        page,
        title=catalogue.name,
        resources="inline",
        progress=False,
        template_variables=_NO_ICONS,
    )
    Path(path).write_text(f"{page.getvalue()}\n{_MARK}\n", encoding="utf-8")
