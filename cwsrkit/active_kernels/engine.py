"""The loop over ticks of the `active` route. It is the same code for every model, and numba caches it.

A step runs for the rows that are marked. A value that comes out different marks the rows that read it, and a
row whose value depends on time sets a timer. When nothing is marked, the tick jumps to the next timer.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cwsrkit.active_kernels.addresses import call_piece, copy, int8s, int32s, int64s, lowest_bit, prefetch
from cwsrkit.active_kernels.listing import LISTED
from cwsrkit.active_kernels.tables import BLOCKS, CHUNK, LIST, SCALARS, TO_ALL, TO_LISTS, TO_OFFSETS, WHEEL
from cwsrkit.host_kernels.compiling import cached_jit, helper
from cwsrkit.native_kernels.memory import LINE, STRIDE

_LISTED = LISTED.size
_NEVER = 2**63 - 1


@helper
def _read(address: int, row: int, itemsize: int) -> int:
    if itemsize == 8:
        return int64s(address)[row]
    return int32s(address)[row] if itemsize == 4 else int8s(address)[row]


@helper
def _write(output: Any, home: int, row: int, value: int) -> None:
    if output.itemsize == 8:
        int64s(home)[row] = value
    elif output.itemsize == 4:
        int32s(home)[row] = value
    else:
        int8s(home)[row] = value
    if output.lines:
        line = (home + row * output.itemsize - output.origin) // LINE
        int64s(output.lines)[line >> 6] |= 1 << (line & 63)


@helper
def _mark(marks: int, summary: int, row: int) -> None:
    int64s(marks)[row >> 6] |= 1 << (row & 63)
    int64s(summary)[row >> 12] |= 1 << (row >> 6 & 63)


@helper
def _disturb(steps: Any, edge: Any, changed: int, differences: int, count: int) -> None:
    step, rows, targets = steps[edge.step], int32s(changed), int32s(edge.targets)
    marks, summary, size = step.marks, step.summary, step.rows
    if edge.kind == TO_ALL:
        step.is_all_marked = 1
    elif step.is_all_marked and not edge.totals:
        return
    elif edge.kind == TO_OFFSETS:
        for offset in range(edge.count):
            for place in range(count):
                row = rows[place] + targets[offset]
                _mark(marks, summary, row - size if row >= size else row)
    elif edge.kind == TO_LISTS:
        starts = int32s(edge.starts)
        # The lists' lengths cannot be predicted, so the processor would wait for each in turn.
        for place in range(count):
            prefetch(edge.targets + 4 * starts[rows[place]])
        for place in range(count):
            for entry in range(starts[rows[place]], starts[rows[place] + 1]):
                _mark(marks, summary, targets[entry])
    else:
        for place in range(count):
            row = targets[rows[place]]
            if 0 <= row < size:
                _mark(marks, summary, row)
                if edge.totals:
                    int64s(edge.totals)[row] += int64s(differences)[place]


@helper
def _compare(control: Any, steps: Any, output: Any, edges: Any, count: int) -> None:
    """An output's new values at the listed rows take the place of the old, or wait for the commit."""
    listed, itemsize, values, is_listed = (
        int32s(control.listed),
        output.itemsize,
        output.values,
        output.is_listed,
    )
    home = output.home + (control.tick % output.slots * output.slot_bytes if output.slots else 0)
    if output.journal_rows:
        changed = output.journal_rows + 4 * output.journalled
        fresh = output.journal_values + 8 * output.journalled
    else:
        changed, fresh = control.changed, control.differences
    found = 0
    for place in range(count):
        row = listed[place]
        value = _read(values, place if is_listed else row, itemsize)
        int32s(changed)[found], int64s(fresh)[found] = row, value
        found += value != _read(home, row, itemsize)
    if output.journal_rows:
        output.journalled += found
    elif found:
        for place in range(found):
            row, value = int32s(changed)[place], int64s(fresh)[place]
            int64s(fresh)[place] = value - _read(home, row, itemsize)
            _write(output, home, row, value)
        for edge in range(output.first_edge, output.end_edge):
            _disturb(steps, edges[edge], changed, fresh, found)


@helper
def _clear_timers(step: Any) -> None:
    for bucket in range(WHEEL):
        int32s(step.wheel)[bucket] = 0
    step.chunks_used = step.free_chunk = step.waiting = 0


@helper
def _set_timer(step: Any, row: int, wake: int, tick: int) -> None:
    """Timers are never taken out: one that rings for nothing costs a visit."""
    if wake >= tick + WHEEL:
        step.due = min(step.due, wake)
        return
    wheel, chunks, bucket = int32s(step.wheel), int32s(step.chunks), wake % WHEEL
    chunk = np.int64(wheel[bucket])
    if not chunk or chunks[chunk * CHUNK + 1] == CHUNK - 2:
        if step.free_chunk:
            fresh, step.free_chunk = step.free_chunk, chunks[step.free_chunk * CHUNK]
        elif step.chunks_used + 1 < step.chunk_count:
            step.chunks_used += 1
            fresh = step.chunks_used
        else:
            # Old timers have filled the wheel. Every row sets its own again in the next tick.
            step.due = tick + 1
            return
        chunks[fresh * CHUNK], chunks[fresh * CHUNK + 1] = chunk, 0
        wheel[bucket] = chunk = fresh
    chunks[chunk * CHUNK + 2 + chunks[chunk * CHUNK + 1]] = row
    chunks[chunk * CHUNK + 1] += 1
    step.waiting += 1


@helper
def _ring_timers(step: Any, tick: int) -> None:
    wheel, chunks = int32s(step.wheel), int32s(step.chunks)
    chunk, wheel[tick % WHEEL] = np.int64(wheel[tick % WHEEL]), 0
    while chunk:
        for entry in range(chunks[chunk * CHUNK + 1]):
            _mark(step.marks, step.summary, chunks[chunk * CHUNK + 2 + entry])
        step.waiting -= chunks[chunk * CHUNK + 1]
        following, chunks[chunk * CHUNK] = np.int64(chunks[chunk * CHUNK]), step.free_chunk
        step.free_chunk, chunk = chunk, following


@helper
def _call_pieces(control: Any, step: Any) -> int:
    pieces, halt = int64s(step.pieces), 0
    for piece in range(step.piece_count):
        halt |= call_piece(
            pieces[2 * piece], pieces[2 * piece + 1], control.bases, control.tile, control.scratch
        )
    return halt


@helper
def _visit(control: Any, steps: Any, step: Any, outputs: Any, edges: Any, count: int) -> int:
    """Runs a step for the listed rows. Nonzero if the tick must halt."""
    listed, tile, halt = int32s(control.listed), int64s(control.tile), 0
    control.work += count
    if step.kind == BLOCKS:
        for place in range(count if step.piece_count else 0):
            tile[2], tile[3] = listed[place], listed[place] + 1
            _call_pieces(control, step)
    else:
        tile[1], tile[4] = -(-count // STRIDE) * STRIDE, count
        for place in range(count, tile[1]):
            listed[place] = listed[0]
        halt = _call_pieces(control, step)
    for output in range(step.first_output, step.end_output):
        _compare(control, steps, outputs[output], edges, count)
    for place in range(count if step.wakes else 0):
        wake = int64s(step.wakes)[place]
        if wake <= control.tick + 1:
            _mark(step.marks, step.summary, listed[place])
            control.is_busy = 1
        elif wake < _NEVER:
            _set_timer(step, listed[place], wake, control.tick)
    return halt


@helper
def _take_whole(control: Any, steps: Any, step: Any, outputs: Any, edges: Any) -> None:
    _call_pieces(control, step)
    for output in range(step.first_output, step.end_output):
        rows = outputs[output].rows
        control.work += rows
        for first in range(0, rows, _LISTED):
            for place in range(_LISTED):
                int32s(control.listed)[place] = first + place
            _compare(control, steps, outputs[output], edges, min(_LISTED, rows - first))


@helper
def _take_marked(control: Any, steps: Any, step: Any, outputs: Any, edges: Any) -> int:
    """Words are cleared as they are listed, so a row that marks itself waits for the next tick."""
    listed, marks, summary = int32s(control.listed), int64s(step.marks), int64s(step.summary)
    count = halt = 0
    for group in range((step.rows + 4095) >> 12):
        words, summary[group] = summary[group], 0
        while words:
            word, words = group * 64 + lowest_bit(words), words & (words - 1)
            bits, marks[word] = marks[word], 0
            while bits:
                listed[count], count, bits = word * 64 + lowest_bit(bits), count + 1, bits & (bits - 1)
            if count > _LISTED - 64:
                halt, count = halt | _visit(control, steps, step, outputs, edges, count), 0
    return halt | _visit(control, steps, step, outputs, edges, count) if count else halt


@helper
def _take_all(control: Any, steps: Any, step: Any, outputs: Any, edges: Any) -> int:
    if step.waiting:
        _clear_timers(step)
    for word in range((step.rows + 63) >> 6):
        int64s(step.marks)[word] = int64s(step.summary)[word >> 6] = 0
    halt = 0
    for first in range(0, step.rows, _LISTED):
        count = min(_LISTED, step.rows - first)
        for place in range(count):
            int32s(control.listed)[place] = first + place
        halt |= _visit(control, steps, step, outputs, edges, count)
    return halt


@helper
def _take_steps(control: Any, steps: Any, outputs: Any, edges: Any) -> int:
    for number in range(len(steps)):
        step, halt = steps[number], 0
        if step.is_all_marked or step.due <= control.tick or step.kind == SCALARS:
            step.is_all_marked, step.due = 0, _NEVER
            if step.kind in (LIST, SCALARS, BLOCKS):
                halt = _take_all(control, steps, step, outputs, edges)
            else:
                _take_whole(control, steps, step, outputs, edges)
            if step.alarm:
                step.due = int64s(step.alarm)[0]
        elif step.kind in (LIST, BLOCKS):
            if step.waiting:
                _ring_timers(step, control.tick)
            halt = _take_marked(control, steps, step, outputs, edges)
        if halt:
            return halt
    return 0


@helper
def _commit(control: Any, steps: Any, outputs: Any, edges: Any) -> None:
    for number in range(len(outputs)):
        output = outputs[number]
        count, output.journalled = output.journalled, 0
        if count:
            control.is_busy = 1
            for place in range(count):
                _write(
                    output,
                    output.home,
                    int32s(output.journal_rows)[place],
                    int64s(output.journal_values)[place],
                )
            for edge in range(output.first_edge, output.end_edge):
                _disturb(steps, edges[edge], output.journal_rows, 0, count)


@helper
def _next_wake(control: Any, steps: Any) -> int:
    soon, wake = control.tick + 1, control.end
    for number in range(len(steps)):
        wake = min(wake, steps[number].due)
    for number in range(len(steps)):
        if steps[number].waiting:
            tick = soon
            while tick < wake and not int32s(steps[number].wheel)[tick % WHEEL]:
                tick += 1
            wake = tick
    return max(soon, wake)


@helper
def _record_before(control: Any, records: Any, end: int) -> None:
    while len(records) and control.record_at < end:
        int64s(control.local)[0] = control.record_at
        for number in range(len(records)):
            record = records[number]
            copy(record.array + control.row * record.row_bytes, record.values, record.row_bytes)
        control.row, control.record_at = control.row + 1, control.record_at + control.every


@cached_jit
def run(controls: Any, steps: Any, outputs: Any, edges: Any, records: Any) -> bool:
    """Takes ticks until `end`, or until they have been much work. False if one halted."""
    control = controls[0]
    while control.tick < control.end:
        int64s(control.local)[0], control.is_busy, before = control.tick, 0, control.work
        if _take_steps(control, steps, outputs, edges):
            return False
        _record_before(control, records, control.tick + 1)
        _commit(control, steps, outputs, edges)
        control.tick = control.tick + 1 if control.is_busy else _next_wake(control, steps)
        _record_before(control, records, control.tick)
        # A batch was sized for the activity that went before it.
        if control.work > control.most_work or control.work - before > control.dense_work:
            break
    return True


@cached_jit
def copy_lines(lines: Any, source: int, target: int) -> None:
    """Brings a copy of the state up to date, and clears the bits that said where it was not."""
    for word in range(len(lines)):
        bits = lines[word]
        while bits:
            offset, bits = (word * 64 + lowest_bit(bits)) * LINE, bits & (bits - 1)
            copy(target + offset, source + offset, LINE)
        lines[word] = 0


@cached_jit
def invert(index: Any, starts: Any, readers: Any) -> None:
    """Lists the rows that name each target, by counting. `starts` has two entries more than the targets."""
    for row in range(len(index)):
        starts[index[row] + 2] += 1
    for target in range(2, len(starts)):
        starts[target] += starts[target - 1]
    for row in range(len(index)):
        readers[starts[index[row] + 1]] = row
        starts[index[row] + 1] += 1
