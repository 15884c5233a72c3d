"""Where to draw the nodes of a network that has no coordinates, and which of a large one's to draw."""

from __future__ import annotations

import numpy as np

from cwsrkit.expr.types import Array

MOST_NODES = 250
_ROUNDS, _ROUNDS_AFTER_A_CHANGE = 120, 12


def neighbourhood(sources: Array, targets: Array, present: Array, first: int | None) -> Array:
    """The rows of all the nodes if they are few, or else of those nearest to `first`."""
    rows = np.flatnonzero(present)
    if len(rows) <= MOST_NODES:
        return rows
    chosen = np.zeros(len(present), bool)
    chosen[first if first is not None and present[first] else (sources[0] if len(sources) else rows[0])] = (
        True
    )
    while (room := MOST_NODES - int(chosen.sum())) > 0:
        crossing = np.flatnonzero(chosen[sources] != chosen[targets])
        if not len(crossing):
            # This component is used up. The rest are the ends of the first other edges, and then anyone.
            apart = np.flatnonzero(~chosen[sources])[:room]
            others = np.column_stack([sources[apart], targets[apart]]).ravel()
            others = np.concatenate([others, rows[~chosen[rows]][:room]])
            chosen[others[np.sort(np.unique(others, return_index=True)[1])][:room]] = True
            break
        outer = np.where(chosen[sources[crossing]], targets[crossing], sources[crossing])
        chosen[np.unique(outer)[:room]] = True
    return np.flatnonzero(chosen)


def positions(ids: Array, sources: Array, targets: Array, earlier: dict[int, complex]) -> Array:
    """Fruchterman and Reingold's forces, with points as complex numbers. Edges hold places in `ids`.

    Nodes start where they were `earlier`, so that a network that changes does not jump about.
    """
    count = len(ids)
    fresh = np.random.default_rng(0).uniform(-1, 1, (count, 2)) @ [1, 1j]
    points = np.array(
        [earlier.get(node, new) for node, new in zip(ids.tolist(), fresh, strict=True)], np.complex64
    )
    is_settled = sum(node in earlier for node in ids.tolist()) > count / 2
    rounds, reach = (_ROUNDS_AFTER_A_CHANGE, 0.02) if is_settled else (_ROUNDS, 0.25)
    spacing = 1 / np.sqrt(max(count, 1))
    for stride in np.linspace(reach, 0.002, rounds):
        apart = points[:, None] - points
        force = (apart / (apart.real**2 + apart.imag**2 + 1e-6)).sum(axis=1) * spacing**2
        pull = (points[targets] - points[sources]) * np.abs(points[targets] - points[sources]) / spacing
        np.add.at(force, sources, pull)
        np.add.at(force, targets, -pull)
        # Without a pull to the middle, components would drift apart for ever.
        force -= points
        points = (points + force * np.minimum(1, stride / (np.abs(force) + 1e-12))).astype(np.complex64)
    return points
