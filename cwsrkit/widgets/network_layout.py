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


def _hops(count: int, sources: Array, targets: Array) -> Array:
    """Between each pair of nodes. Those with no path are a little further apart than any others."""
    hops = np.full((count, count), np.inf, np.float32)
    hops[sources, targets] = hops[targets, sources] = 1
    np.fill_diagonal(hops, 0)
    for via in range(count):
        np.minimum(hops, hops[:, via, None] + hops[via], out=hops)
    return np.minimum(hops, hops[np.isfinite(hops)].max() + 1)


def _flattened(hops: Array) -> Array:
    """Classical scaling, as a start that has no twists for the rounds to get stuck in."""
    squares = hops.astype(float) ** 2
    sizes, axes = np.linalg.eigh(squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean())
    return axes[:, :2] * np.sqrt(np.abs(sizes[:2]) / 2) @ [1, 1j]


def positions(ids: Array, sources: Array, targets: Array, earlier: dict[int, complex]) -> Array:
    """Points, as complex numbers, whose distances match the hops between them (stress majorisation).

    Edges hold places in `ids`. Nodes start where they were `earlier`, so that a network that changes does not
    jump about.
    """
    count = len(ids)
    if count < 2:
        return np.zeros(count, complex)
    hops = _hops(count, sources, targets)
    is_settled = sum(node in earlier for node in ids.tolist()) > count / 2
    # Without this, nodes that have the same neighbours would lie on one another.
    points = np.random.default_rng(0).uniform(-0.3, 0.3, (count, 2)) @ [1, 1j]
    if is_settled:
        points = np.array([earlier.get(node, new) for node, new in zip(ids.tolist(), points, strict=True)])
    else:
        points = points + _flattened(hops)
    points, weights = points.astype(np.complex64), np.where(hops > 0, hops, np.inf) ** -2
    for _ in range(_ROUNDS_AFTER_A_CHANGE if is_settled else _ROUNDS):
        apart = points[:, None] - points
        wanted = (weights * (points + apart * (hops / (np.abs(apart) + 1e-6)))).sum(axis=1) / weights.sum(
            axis=1
        )
        points = points + 0.8 * (wanted - points)
    return points
