"""Colours, and the bits of HTML that panels share. Every name is escaped here, on its way in."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd
import panel as pn

INK, FAINT, RULE, ALARM = "#22272e", "#59626c", "#dfe3e8", "#c8352f"
SERIES = (
    *("#3b75af", "#e8883a", "#4f9d69", "#c8524f", "#8d6bb8"),
    *("#4fb0c0", "#d9b13b", "#d47fb0", "#8a6a55", "#8b939c"),
)
# A field's first category is usually its background: empty, dead or susceptible.
CATEGORIES = ("#c3cad2", "#e2572b", "#3f9660", "#3d4654", *SERIES[:1], *SERIES[4:9])
BOOLS = {"False": "#dde2e7", "True": "#3f9660"}
CROWDS = (SERIES[0], "#b3261e", *SERIES[4:])
COMPACT = ".bk-input { min-height: 26px; padding-top: 0; padding-bottom: 0 }"
WIDE: dict[str, Any] = {"sizing_mode": "stretch_width"}
LANE_HEIGHT = 24
_LONGEST, _MOST_ROWS = 60, 12
_CSS = f"""
:host {{ color: {INK}; font-size: 13px; overflow-wrap: anywhere }}
b.title {{ font-size: 14px; margin-right: 8px }}
.note {{ color: {FAINT} }}
.key {{ display: inline-block; margin-right: 12px }}
:host(.lanes) td {{ height: {LANE_HEIGHT}px; box-sizing: border-box; padding-block: 0;
  vertical-align: middle }}
.swatch {{ display: inline-block; width: 10px; height: 10px; border-radius: 2px; margin-right: 5px;
  box-shadow: inset 0 0 0 1px #0002 }}
.ramp {{ display: inline-block; width: 90px; height: 10px; margin: 0 5px; border: 1px solid {RULE} }}
.error {{ color: {ALARM}; white-space: pre-wrap }}
.meter {{ display: inline-block; width: 56px; height: 8px; margin-right: 6px; background: #eceff2 }}
.meter > span {{ display: block; height: 8px; background: {SERIES[0]} }}
.yes {{ color: #26734a; font-weight: 600 }}
.no {{ color: {ALARM}; font-weight: 600 }}
table {{ border-collapse: collapse; margin: 2px 0 8px; font-variant-numeric: tabular-nums }}
th {{ color: {FAINT}; font-weight: 400; border-bottom: 1px solid {RULE} }}
th, td {{ text-align: left; padding: 1px 14px 1px 0; vertical-align: top; overflow-wrap: break-word }}
"""


class Markup(str):
    """Text that is HTML already."""


def html(*parts: object) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else escape(str(part)) for part in parts))


def tag(name: str, *parts: object, css: str = "", style: str = "") -> Markup:
    attributes = f' class="{escape(css)}"' * bool(css) + f' style="{escape(style)}"' * bool(style)
    return Markup(f"<{name}{attributes}>{html(*parts)}</{name}>")


def note(*notes: str) -> Markup:
    return tag("span", "; ".join(filter(None, notes)), css="note")


def caption(title: str, *notes: str) -> Markup:
    return html(tag("b", title, css="title"), " ", note(*notes))


def error(text: str) -> Markup:
    return tag("div", text, css="error")


def shortened(name: str, most: int = _LONGEST) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def number(value: Any) -> str:
    if not math.isfinite(value):
        return "none" if math.isnan(value) else f"{value}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def colours_of(
    names: Iterable[str], palette: Sequence[str] = SERIES, chosen: Mapping[str, str] | None = None
) -> dict[str, str]:
    return {name: (chosen or {}).get(name, usual) for name, usual in zip(names, itertools.cycle(palette))}


def category_colours(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    return colours_of(names, list(BOOLS.values()) if list(names) == list(BOOLS) else CATEGORIES, chosen)


def key(name: str, colour: str) -> Markup:
    return tag("span", tag("span", css="swatch", style=f"background:{colour}"), shortened(name), css="key")


def legend(colours: Mapping[str, str]) -> Markup:
    return html(*itertools.starmap(key, colours.items()))


def ramp(name: str, colours: Sequence[str], low: float, high: float) -> Markup:
    strip = tag("span", css="ramp", style=f"background:linear-gradient(to right,{','.join(colours)})")
    return tag("span", f"{shortened(name)}: ", number(low), strip, number(high), css="key")


def meter(share: float | None) -> Markup:
    if share is None or math.isnan(share):
        return Markup()
    filled = tag("span", style=f"width:{min(max(share, 0), 1):.0%}")
    return tag("span", tag("span", filled, css="meter"), f"{share:.2f}", style="white-space:nowrap")


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Markup:
    """Without the columns that are empty."""
    used = [place for place in range(len(header)) if any(row[place] != "" for row in rows)]
    lines = [tag("tr", *(tag("th", header[place]) for place in used))] * any(header)
    lines += [tag("tr", *(tag("td", row[place]) for place in used)) for row in rows]
    return tag("table", *lines) if rows else Markup()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else number(value)
    return "" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)


def listed(title: str, which: str, frame: pd.DataFrame, most: int = _MOST_ROWS) -> Markup:
    """A frame's first rows under a title. `which` says what those are, if some are left out."""
    rows = [[_cell(value) for value in row] for row in frame.head(most).astype(object).to_numpy()]
    count = f"{which} {most} of {len(frame):,}" if len(frame) > most else "none" * frame.empty
    header = [name.replace("_", " ") for name in frame.columns]
    return html(tag("div", caption(title, count), style="margin-top:6px"), table(header, rows))


def text_pane(content: Markup | None = None, **layout: Any) -> pn.pane.HTML:
    # Jupyter would typeset anything between two dollar signs.
    untypeset = ["tex2jax_ignore", "mathjax_ignore"]
    options = {"margin": (2, 8), **({} if "width" in layout else WIDE), **layout}
    options["css_classes"] = [*untypeset, *layout.get("css_classes", [])]
    options["stylesheets"] = [_CSS, *layout.get("stylesheets", [])]
    return pn.pane.HTML(content or "", disable_math=True, **options)


def chooser(options: Any, value: Any, width: int = 170) -> pn.widgets.Select:
    return pn.widgets.Select(options=options, value=value, width=width, margin=(0, 8), stylesheets=[COMPACT])


def heading(title: str | Markup, *controls: Any) -> pn.Row:
    text = text_pane(title if isinstance(title, Markup) else caption(title), width=None, sizing_mode=None)
    return pn.Row(text, *controls, margin=(6, 0, 2, 0), **WIDE)


def flexible(grow: float, least: int) -> dict[str, Any]:
    """For a part of a `wrapping` row."""
    return {"styles": {"flex": f"{grow} 1 {least}px", "min-width": "0"}, **WIDE}


def stacked(*parts: Any) -> pn.Column:
    return pn.Column(*parts, **WIDE)


def wrapping(*parts: Any) -> pn.Row:
    return pn.Row(*parts, styles={"flex-wrap": "wrap"}, **WIDE)
