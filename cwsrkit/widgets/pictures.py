"""A picture of a grid, a plane or a network at one moment."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cwsrkit.expr.types import Array
from cwsrkit.fields.layout import Layout
from cwsrkit.model.networks import ENDS
from cwsrkit.runtime.moment import Moment
from cwsrkit.widgets import markup, network_layout
from cwsrkit.widgets.map_chart import BLANK, SHADES, SIDE, Picture
from cwsrkit.widgets.markup import CROWDS
from cwsrkit.widgets.readings import block_side, limits, pixels_of, values_of
from cwsrkit.widgets.shading import CELL_RAMP, DOT_RAMP, GROUND_RAMP, Shading
from cwsrkit.widgets.subjects import Space

MOST_DOTS, MOST_EDGES = 3_000, 3_000


def _scattered(ids: Array) -> Array:
    """A number from 0 to 1 that is always the same for one entity, and unlike its neighbours'."""
    mixed = (ids.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(40)) / 2**24


def _dot_size(count: int) -> float:
    return round(float(np.clip(0.4 * SIDE / np.sqrt(count + 1), 3, 10)))


class Painter:
    """Keeps what should hold still from frame to frame: the ranges so far, and a network's layout."""

    def __init__(self, space: Space, colours: Mapping[str, str]) -> None:
        self.space, self._colours = space, colours
        self.shading = Shading(colours)
        self._samples: dict[tuple[str, int], Array] = {}
        self._laid_out: dict[int, complex] = {}
        self._network: tuple[Any, tuple[Array, Array, Array, Array]] | None = None

    def _sample(self, moment: Moment, scale: Layout, most: int) -> tuple[Array, str]:
        """The same entities from frame to frame, as far as they live."""
        rows = self._samples.get((scale.name, scale.size))
        count = scale.size
        if rows is None:
            rows = np.flatnonzero(scale.present(moment.state))
            count = len(rows)
            rows = rows[_scattered(scale.ids_at(rows, moment.state)) < most / max(count, 1)]
            if not (scale.is_dynamic or scale.grid):
                self._samples[scale.name, scale.size] = rows
        return rows, f"{len(rows):,} of {count:,} {scale.name} are drawn" if len(rows) < count else ""

    def _with_dots(
        self,
        picture: Picture,
        moment: Moment,
        crowds: Sequence[tuple[Layout, Array, Array]],
        field: str | None,
    ) -> Picture:
        """Each crowd is a scale, some of its rows and their points. `field` colours the one that has it."""
        lowered, legends, codes = moment.lowered, [picture.legend], []
        plain = markup.colours_of([scale.name for scale, _, _ in crowds], CROWDS, self._colours)
        palette = list(plain.values())
        for place, (scale, rows, _) in enumerate(crowds):
            if field is not None and field.partition(".")[0] == scale.name:
                found, shades, legend = self.shading.coloured(
                    lowered, field, values_of(moment, field)[rows], DOT_RAMP, True
                )
                # The plain colours take the first few places of the palette.
                room = SHADES - len(plain)
                thinning = 1 if len(shades) <= room else 2
                palette += shades[::thinning]
                codes.append(np.where(found == BLANK, place, found // thinning + len(plain)))
                legends.append(markup.tag("div", f"{scale.name} by ", legend))
            else:
                codes.append(np.full(len(rows), place))
                legends.append(markup.key(scale.name, plain[scale.name]))
        owners = [
            np.column_stack([np.full(len(rows), place), rows]) for place, (_, rows, _) in enumerate(crowds)
        ]
        return dataclasses.replace(
            picture,
            legend=markup.html(*legends),
            dots=np.concatenate([points for _, _, points in crowds]),
            dot_codes=np.concatenate(codes).astype(np.uint8),
            dot_palette=tuple(palette),
            scales=tuple(plain),
            owners=np.concatenate(owners),
        )

    def _grid(self, moment: Moment, ground: str | None, dots: str | None) -> Picture:
        lowered, state = moment
        land, agents = lowered.reader.layout(self.space.name), self.space.agents
        (height, width), side = land.shape, block_side(land.shape)
        picture, notes = Picture((-0.5, width - 0.5, height - 0.5, -0.5)), []
        if ground is not None:
            kind, ramp = lowered.reader.named(ground).kind, GROUND_RAMP if agents else CELL_RAMP
            is_coded = side == 1 or bool(kind.values or kind.target)
            image, palette, legend = self.shading.coloured(
                lowered, ground, pixels_of(moment, ground), ramp, is_coded
            )
            picture = dataclasses.replace(
                picture, image=image, pixel=side, image_palette=palette, legend=legend
            )
            notes += [f"a pixel is {'one' if is_coded else 'the mean'} of {side} by {side} cells"] * (
                side > 1
            )
        crowds: list[tuple[Layout, Array, Array]] = []
        for name, pointer in agents:
            scale = lowered.reader.layout(name)
            rows, note = self._sample(moment, scale, MOST_DOTS // len(agents))
            cells = (values_of(moment, pointer) if pointer else scale.rows_in(land, state))[rows]
            rows, cells = rows[np.isfinite(cells)], cells[np.isfinite(cells)]
            points = cells % width + 1j * (cells // width)
            is_alone = (
                pointer
                and len(agents) == 1
                and getattr(lowered.quantities[pointer], "capacity", None) is not None
                and len(np.unique(cells)) == len(cells)
            )
            if not is_alone:
                # Each has its own spot in a cell, so that those who share one can all be seen.
                ids = scale.ids_at(rows, state) * len(agents) + len(crowds)
                points = points + 0.28 * np.exp(2j * np.pi * _scattered(ids))
            crowds.append((scale, rows, points))
            notes.append(note)
            size = round(float(np.clip(SIDE / max(land.shape) * (0.85 if is_alone else 0.5), 3, 14)))
            picture = dataclasses.replace(picture, dot_size=size)
        picture = dataclasses.replace(picture, notes=tuple(notes))
        return self._with_dots(picture, moment, crowds, dots) if crowds else picture

    def _located(self, moment: Moment, rows: Array) -> tuple[Array, tuple[float, float, float, float]]:
        assert self.space.coordinates is not None
        x, y = (values_of(moment, name)[rows] for name in self.space.coordinates)
        box = [
            end + side * 0.02 * (high - low)
            for name, values in zip(self.space.coordinates, (x, y), strict=True)
            for low, high in [self.shading.range_of(moment.lowered, name, values)]
            for end, side in ((low, -1), (high, 1))
        ]
        return x + 1j * y, (box[0], box[1], box[2], box[3])

    def _plane(self, moment: Moment, dots: str | None) -> Picture:
        scale = moment.lowered.reader.layout(self.space.name)
        rows, note = self._sample(moment, scale, MOST_DOTS)
        points, box = self._located(moment, rows)
        picture = Picture(box, notes=(note,), dot_size=_dot_size(len(rows)))
        return self._with_dots(picture, moment, [(scale, rows, points)], dots)

    def _part(self, moment: Moment, nodes: Layout, centre: int | None) -> tuple[Array, Array, Array, Array]:
        """The rows of the nodes to draw, their edges as places among those rows, and a layout."""
        (lowered, state), edges = moment, moment.lowered.reader.layout(self.space.name)
        names = [f"{edges.name}.{end}" for end in ENDS]
        is_still = not (
            edges.is_dynamic or nodes.is_dynamic or any(name in lowered.plain.updates for name in names)
        )
        known = self._network
        if known and is_still and known[0][0] is lowered and (centre is None or centre in known[1][0]):
            return known[1]
        sources, targets = (values_of(moment, name)[edges.present(state)].astype(np.intp) for name in names)
        present = nodes.present(state)
        if self.space.coordinates:
            rows = self._sample(moment, nodes, MOST_DOTS)[0]
        else:
            rows = network_layout.neighbourhood(sources, targets, present, centre)
        places = np.full(nodes.size, -1)
        places[rows] = np.arange(len(rows))
        sources, targets = places[sources], places[targets]
        drawn = np.flatnonzero((sources >= 0) & (targets >= 0))[:MOST_EDGES]
        sources, targets, ids = sources[drawn], targets[drawn], nodes.ids_at(rows, state)
        shape = lowered, ids.tobytes(), sources.tobytes(), targets.tobytes()
        if self._network is None or self._network[0] != shape:
            points = (
                np.zeros(0)
                if self.space.coordinates
                else network_layout.positions(ids, sources, targets, self._laid_out)
            )
            self._laid_out = dict(zip(ids.tolist(), points.tolist(), strict=False))
            self._network = shape, (rows, sources, targets, points)
        return self._network[1]

    def _network_picture(self, moment: Moment, dots: str | None, centre: int | None) -> Picture:
        nodes, edges = (
            moment.lowered.reader.layout(name) for name in (self.space.agents[0][0], self.space.name)
        )
        rows, sources, targets, points = self._part(moment, nodes, centre)
        if self.space.coordinates:
            points, box = self._located(moment, rows)
        else:
            (left, right), (bottom, top) = limits(points.real), limits(points.imag)
            points = (points - complex(left + right, bottom + top) / 2) / max(right - left, top - bottom)
            box = (-0.54, 0.54, -0.54, 0.54)
        notes = [
            f"{len(drawn):,} of {total:,} {noun}"
            for drawn, scale, noun in ((rows, nodes, nodes.name), (sources, edges, "edges"))
            if len(drawn)
            < (total := int(scale.present(moment.state).sum()) if scale.is_dynamic else scale.size)
        ]
        picture = Picture(
            box,
            notes=(f"{' and '.join(notes)} are drawn" * bool(notes),),
            has_axes=bool(self.space.coordinates),
            dot_size=_dot_size(len(rows)),
            edges=(points[sources], points[targets]),
        )
        return self._with_dots(picture, moment, [(nodes, rows, points)], dots)

    def pictures(
        self,
        moments: Sequence[Moment],
        ground: str | None,
        dots: str | None,
        marked: Sequence[tuple[str, int] | None],
    ) -> list[Picture]:
        """Of a world, and of its original if it has one. They share their ranges, and so one legend."""
        pictures: dict[int, Picture] = {}
        for turn, place in enumerate([0] if len(moments) == 1 else [0, 1, 0]):
            self.shading.may_narrow = not turn
            pictures[place] = self._picture(moments[place], ground, dots, marked[place])
        return list(pictures.values())

    def _picture(
        self, moment: Moment, ground: str | None, dots: str | None, marked: tuple[str, int] | None
    ) -> Picture:
        """`ground` colours a grid's cells and `dots` the agents. `marked` is a scale and a row to ring."""
        name, row = marked or ("", None)
        if self.space.kind == "grid":
            picture = self._grid(moment, ground, dots)
        elif self.space.kind == "plane":
            picture = self._plane(moment, dots)
        else:
            picture = self._network_picture(moment, dots, row if name == self.space.agents[0][0] else None)
        if name in picture.scales:
            is_marked = (picture.owners == [picture.scales.index(name), row]).all(axis=1)
            return dataclasses.replace(picture, ring=picture.dots[is_marked])
        if name == self.space.name and row is not None and self.space.kind == "grid":
            y, x = divmod(row, moment.lowered.reader.layout(name).shape[1])
            return dataclasses.replace(picture, ring=np.array([complex(x, y)]))
        return picture
