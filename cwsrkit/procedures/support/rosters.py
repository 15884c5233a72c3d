"""Lists of rows, and the orders that they are put in. No order depends on which row an entity has."""

from __future__ import annotations

from typing import Any

BINS = 2**11
_KEY_BITS = 63


def copy(source: Any, target: Any, size: int) -> None:
    for row in range(size):
        target[row] = source[row]


def fill(target: Any, value: int, size: int) -> None:
    for row in range(size):
        target[row] = value


def every_row(found: Any, size: int) -> int:
    for row in range(size):
        found[row] = row
    return size


def marked(found: Any, marks: Any, size: int) -> int:
    count = 0
    for row in range(size):
        # Writing every row and advancing past the marked ones needs no branch.
        found[count] = row
        count += marks[row] != 0
    return count


def keep_marked(found: Any, rows: Any, count: int, marks: Any) -> int:
    kept = 0
    for place in range(count):
        row = rows[place]
        found[kept] = row
        kept += marks[row] != 0
    return kept


def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits


def _distribute(rows: Any, target: Any, count: int, keys: Any, bins: Any, shift: int, bits: int) -> None:
    mask = (1 << bits) - 1
    fill(bins, 0, mask + 1)
    for place in range(count):
        bins[(keys[rows[place]] >> shift) & mask] += 1
    total = 0
    for digit in range(mask + 1):
        size = bins[digit]
        bins[digit] = total
        total += size
    for place in range(count):
        row = rows[place]
        digit = (keys[row] >> shift) & mask
        target[bins[digit]] = row
        bins[digit] += 1


def _radix_sort(rows: Any, spare: Any, count: int, keys: Any, bins: Any, low: int, high: int) -> None:
    """By at least the bits from `low` up to `high`. An even number of passes ends in `rows`."""
    pairs = (high - low + 21) // 22
    bits = (high - low + 2 * pairs - 1) // max(2 * pairs, 1)
    low = max(high - 2 * pairs * bits, 0)
    for _ in range(pairs):
        _distribute(rows, spare, count, keys, bins, low, bits)
        _distribute(spare, rows, count, keys, bins, low + bits, bits)
        low += 2 * bits


def sort_by_id(rows: Any, spare: Any, count: int, ids: Any, bins: Any) -> None:
    largest = 0
    for place in range(count):
        largest = max(largest, ids[rows[place]])
    _radix_sort(rows, spare, count, ids, bins, 0, _bit_length(largest))


def sort_by_luck(rows: Any, spare: Any, count: int, keys: Any, bins: Any) -> None:
    """The keys are uniform over 63 bits, so a few leading bits leave little for insertion to do."""
    _radix_sort(rows, spare, count, keys, bins, _KEY_BITS - _bit_length(count) - 5, _KEY_BITS)
    _insertion_sort(rows, count, keys, 1)


def _insertion_sort(rows: Any, count: int, keys: Any, gap: int) -> None:
    for place in range(gap, count):
        row = rows[place]
        key = keys[row]
        if keys[rows[place - gap]] > key:
            hole = place
            while hole >= gap and keys[rows[hole - gap]] > key:
                rows[hole] = rows[hole - gap]
                hole -= gap
            rows[hole] = row


def sort_few(rows: Any, count: int, keys: Any) -> None:
    """Shell's sort, which needs no room of its own."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap > 0:
        _insertion_sort(rows, count, keys, gap)
        gap //= 3


def row_of(wanted: int, ids: Any, alive: Any, size: int) -> int:
    # Each of the first entities has the row of its id.
    if 0 <= wanted < size and ids[wanted] == wanted and alive[wanted]:
        return wanted
    for row in range(size):
        if ids[row] == wanted and alive[row]:
            return row
    return -1
