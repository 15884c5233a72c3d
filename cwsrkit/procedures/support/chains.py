"""Who is in each place, as doubly linked lists, and which places are empty.

`chains` is the first row of each place, each row's next and prior, each place's count, and a flag that is
set once two have shared a place. `vacancies` is the empty places, where each lies among them, and how many.
"""

from __future__ import annotations

from typing import Any

from cwsrkit.procedures.support.primitives import PADDING
from cwsrkit.procedures.support.rosters import fill


def clear(chains: Any, places: int) -> None:
    heads, _, _, counts, shared = chains
    fill(heads, -1, places + PADDING)
    fill(counts, 0, places)
    shared[0] = 0


def link(chains: Any, row: int, place: int) -> None:
    heads, nexts, priors, counts, shared = chains
    head = heads[place]
    # Priors lie one place on, so that the end of a list, -1, needs no branch.
    nexts[row], priors[row + 1], priors[head + 1] = head, -1, row
    heads[place] = row
    counts[place] += 1
    shared[0] |= head >= 0


def unlink(chains: Any, row: int, place: int) -> None:
    heads, nexts, priors, counts, _ = chains
    following, prior = nexts[row], priors[row + 1]
    priors[following + 1] = prior
    if prior < 0:
        heads[place] = following
    else:
        nexts[prior] = following
    counts[place] -= 1


def build(chains: Any, places: int, pointers: Any, rows: Any, count: int) -> None:
    clear(chains, places)
    for turn in range(count):
        row = rows[count - 1 - turn]
        if 0 <= pointers[row] < places:
            link(chains, row, pointers[row])


def members(found: Any, count: int, chains: Any, place: int, skipped: int) -> int:
    heads, nexts, _, _, _ = chains
    row = heads[place]
    while row >= 0:
        found[count] = row
        count += row != skipped
        row = nexts[row]
    return count


def follow(found: Any, count: int, chains: Any, node: int, ends: Any, nodes: int, skipped: int) -> int:
    """Append the far end of each edge in a node's chain."""
    heads, nexts, _, _, _ = chains
    edge = heads[node]
    while edge >= 0:
        end = ends[edge]
        found[count] = end
        count += 0 <= end < nodes and end != skipped
        edge = nexts[edge]
    return count


def listed(found: Any, count: int, starts: Any, rows: Any, node: int, skipped: int) -> int:
    """Append a node's stretch of a fixed listing."""
    for place in range(starts[node], starts[node + 1]):
        found[count] = rows[place]
        count += rows[place] != skipped
    return count


def find_vacancies(vacancies: Any, counts: Any, places: Any, count: int) -> None:
    empty, slots, total = vacancies
    found = 0
    for turn in range(count):
        place = places[turn]
        empty[found], slots[place] = place, found
        found += counts[place] == 0
    total[0] = found


def vacate(vacancies: Any, place: int) -> None:
    empty, slots, total = vacancies
    empty[total[0]], slots[place] = place, total[0]
    total[0] += 1


def occupy(vacancies: Any, place: int) -> None:
    empty, slots, total = vacancies
    total[0] -= 1
    last, slot = empty[total[0]], slots[place]
    empty[slot], slots[last] = last, slot
