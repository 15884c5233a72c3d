"""How a map turns a field's values into colours."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np
from bokeh.palettes import interp_palette

from cwsrkit.expr.types import Array
from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets import markup
from cwsrkit.widgets.map_chart import BLANK, SHADES
from cwsrkit.widgets.markup import Markup
from cwsrkit.widgets.readings import categories_of, finite, limits

CELL_RAMP = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
# Pale enough for agents to stand out on.
GROUND_RAMP = ("#fbfbf4", "#a5cf94")
DOT_RAMP = ("#1f5fa8", "#8d5bb0", "#ec7014")
_MOST_KEYS = 12


@functools.cache
def _shades(ramp: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(interp_palette(ramp, SHADES))


class Shading:
    """Keeps each field's range so far, so that its colours hold still from frame to frame."""

    def __init__(self, colours: Mapping[str, str]) -> None:
        self._colours, self.may_narrow = colours, True
        self._ranges: dict[str, Array] = {}

    def forget_ranges(self) -> None:
        self._ranges = {}

    def range_of(self, lowered: Lowered, field: str, values: Array) -> tuple[float, float]:
        """The declared range, or else one that covers what has been seen, until the values huddle in it."""
        (least, most), known = lowered.quantities[field].range, finite(values)
        if least is not None and most is not None and least < most:
            return least, most
        now = np.array([known.min(), known.max()] if known.size else [], float)
        seen = np.append(self._ranges.get(field, []), now)
        is_huddled = self.may_narrow and now.size and 0 < np.ptp(now) < np.ptp(seen) / 4
        self._ranges[field] = now if is_huddled or not seen.size else np.array([seen.min(), seen.max()])
        return limits(self._ranges[field])

    def coloured(
        self, lowered: Lowered, field: str, values: Array, ramp: tuple[str, ...], is_coded: bool
    ) -> tuple[Array, tuple[str, ...], Markup]:
        """A byte for each value, the colours that they stand for, and a legend."""
        values = values.astype(float, copy=False)
        names, title = categories_of(lowered, field), lowered.quantities[field].short_name
        if names and is_coded:
            is_ground = ramp is GROUND_RAMP and len(names) == 2
            colours = (
                markup.colours_of(names, ramp, self._colours)
                if is_ground
                else markup.category_colours(names[:SHADES], self._colours)
            )
            keys = markup.legend(dict(list(colours.items())[:_MOST_KEYS]))
            codes, palette, legend = values, tuple(colours.values()), markup.html(f"{title}: ", keys)
        else:
            low, high = (0.0, 1.0) if names else self.range_of(lowered, field, values)
            codes, palette = (values - low) * (SHADES / (high - low)), _shades(ramp)
            legend = markup.ramp(f"{title}, share of cells" if names else title, ramp, low, high)
        return (
            np.where(np.isfinite(values), codes.clip(0, SHADES - 1), BLANK).astype(np.uint8),
            palette,
            legend,
        )
