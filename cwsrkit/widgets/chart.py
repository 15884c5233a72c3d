"""A Bokeh figure whose data is replaced in place, in every page that shows it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import param
from bokeh.models import ColumnDataSource, CustomJS, CustomJSTickFormatter, HoverTool, Plot
from panel.reactive import Reactive

from cwsrkit.widgets.markup import FAINT

# The properties of a figure's named parts.
Scene = dict[str, dict[str, Any]]
Parts = dict[str, Any]

_SHORT = 64
_AXIS = {
    **dict.fromkeys(["axis_line_color", "major_tick_line_color"], "#c5cbd2"),
    **dict.fromkeys(["major_label_text_color", "axis_label_text_color"], FAINT),
    "minor_tick_line_color": None,
    "axis_label_text_font_style": "normal",
    "axis_label_text_font_size": "11px",
    "axis_label_standoff": 1,
}
# Names reach an axis only by this way, since Bokeh would read other labels as TeX.
_LABEL = """
if (names.length) return names[tick] ?? ""
const size = Math.max(...ticks.map(Math.abs))
if (Math.abs(tick) <= size * 1e-12) return "0"
const notation = size < 1e-3 || size >= 1e15 ? "scientific" : size < 1e5 ? "standard" : "compact"
return tick.toLocaleString("en", {notation, maximumSignificantDigits: 9})
"""


def labels() -> CustomJSTickFormatter:
    """Short numbers, or the `names` in its `args` at 0, 1, 2 and so on."""
    return CustomJSTickFormatter(code=_LABEL, args={"names": []}, syncable=False)


def source(*columns: str) -> ColumnDataSource:
    return ColumnDataSource({name: [] for name in columns}, syncable=False)


def hover(figure: Plot, renderer: Any, text: str, **options: Any) -> None:
    """Bokeh writes the columns that `text` names as text."""
    figure.add_tools(HoverTool(renderers=[renderer], tooltips=text, **options))


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_is_same, a, b))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a.shape == b.shape and a.tobytes() == b.tobytes()
    return type(a) is type(b) and a == b


def _for_sending(value: Any) -> Any:
    """In Jupyter each array costs two messages of its own, so short ones travel as lists."""
    if isinstance(value, dict):
        return {key: _for_sending(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_sending(item) for item in value]
    return (
        value.tolist()
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.size <= _SHORT
        else value
    )


class Chart(Reactive):
    """Panel carries each `revision` to the browser, whether by Jupyter, ipywidgets or its server.

    Replacing a source's data takes a fraction of the time that HoloViews needs to redraw.
    """

    revision = param.Integer(default=0)
    _rename: ClassVar[Mapping[str, str | None]] = {"revision": None, "name": None}

    def __init__(self, on_click: Callable[[float, float], None] | None = None, **layout: Any) -> None:
        super().__init__(**{"margin": 0, **layout})
        self.on_click = on_click
        self.scene: Scene = {}
        self.is_unsent = False
        self._drawn: dict[str, tuple[Parts, Scene]] = {}

    def _figure(self) -> tuple[Plot, Parts]:
        raise NotImplementedError

    def _fitted(self, part: Any, properties: dict[str, Any]) -> dict[str, Any]:
        """The new properties of a part, given what one page has in it now."""
        return properties

    def draw(self, **scene: dict[str, Any]) -> None:
        changed = {name: new for name, new in scene.items() if not _is_same(self.scene.get(name), new)}
        if changed:
            self.scene, self.is_unsent = self.scene | changed, True

    def send(self) -> None:
        """Pages see nothing of `draw` until this."""
        self.is_unsent = False
        self.revision += 1

    def _catch_up(self, ref: str) -> None:
        (parts, drawn), scene = self._drawn[ref], self.scene
        self._drawn[ref] = parts, scene
        for name, properties in scene.items():
            if drawn.get(name) is not properties:
                parts[name].update(**_for_sending(self._fitted(parts[name], properties)))

    def _get_model(self, doc: Any, root: Any = None, parent: Any = None, comm: Any = None) -> Any:
        figure, parts = self._figure()
        figure.update(toolbar_location=None, outline_line_color=None)
        figure.update(margin=self.margin, styles=self.styles, css_classes=self.css_classes)
        figure.grid.grid_line_color = "#eceff2"
        for axis in figure.axis:
            axis.update(**_AXIS)
        figure.js_on_event("doubletap", CustomJS(args={"figure": figure}, code="figure.reset.emit()"))
        ref = (root or figure).ref["id"]
        self._drawn[ref], self._models[ref] = ({"figure": figure, **parts}, {}), (figure, parent)
        self._catch_up(ref)
        self._register_events("tap", model=figure, doc=doc, comm=comm)
        return figure

    @property
    def _synced_params(self) -> list[str]:
        return ["revision"]

    def _update_properties(self, *events: Any, doc: Any) -> dict[str, Any]:
        return {"revision": self.revision}

    def _update_model(self, events: Any, msg: Any, root: Any, model: Any, doc: Any, comm: Any) -> None:
        if root.ref["id"] in self._drawn:
            self._catch_up(root.ref["id"])

    def _process_event(self, event: Any) -> None:
        if self.on_click and event.x is not None and event.y is not None:
            self.on_click(event.x, event.y)

    def _cleanup(self, root: Any = None) -> None:
        super()._cleanup(root)
        if root is not None:
            self._drawn.pop(root.ref["id"], None)
