"""Takes whole runs, one after another, in a single call to native code.

Python between two runs would cost more than a small run does, and threads would queue for the GIL.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Mapping, Sequence
from string import Template
from typing import Any

import numpy as np

from cwsrkit.expr.graph import Node, literal, spread
from cwsrkit.expr.rings import pushed
from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.types import INT, Array
from cwsrkit.native_kernels.backend import linked_for
from cwsrkit.native_kernels.compiler import host
from cwsrkit.native_kernels.driver import WORDS
from cwsrkit.native_kernels.memory import Arrangement, StateLayout, aligned
from cwsrkit.program.program import Program, kept_with_program

# A copy is: where to, where from for the first run, how much further on for each next, and how many bytes.
_TEXT = Template("""
declare i64 @llvm.smin.i64(i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal void @put(ptr %control, i64 %word, i64 %value) nounwind {
  %at = getelementptr i64, ptr %control, i64 %word
  store i64 %value, ptr %at
  ret void
}

define void @runs(
  ptr %lead, ptr %control, ptr %closing, ptr %copies, ptr %ends, ptr %stop,
  i64 %count, i64 %copy_count, i64 %end, i64 %every, i64 %slice
) nounwind {
entry:
  br label %begin
begin:
  %run = phi i64 [0, %entry], [%run1, %close]
  br label %copy
copy:
  %c = phi i64 [0, %begin], [%c1, %copy]
  %at = getelementptr {ptr, ptr, i64, i64}, ptr %copies, i64 %c
  %item = load {ptr, ptr, i64, i64}, ptr %at
  %to = extractvalue {ptr, ptr, i64, i64} %item, 0
  %first = extractvalue {ptr, ptr, i64, i64} %item, 1
  %stride = extractvalue {ptr, ptr, i64, i64} %item, 2
  %bytes = extractvalue {ptr, ptr, i64, i64} %item, 3
  %along = mul i64 %run, %stride
  %from = getelementptr i8, ptr %first, i64 %along
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  %c1 = add i64 %c, 1
  %copies_left = icmp slt i64 %c1, %copy_count
  br i1 %copies_left, label %copy, label %look
look:
  %tick = phi i64 [0, %copy], [%tick1, %advance]
  %is_stopped = load atomic i8, ptr %stop monotonic, align 1
  %goes_on = icmp eq i8 %is_stopped, 0
  br i1 %goes_on, label %test, label %done
test:
  %left = sub i64 %end, %tick
  %ticks_left = icmp sgt i64 %left, 0
  br i1 %ticks_left, label %advance, label %close
advance:
  %ticks = call i64 @llvm.smin.i64(i64 %left, i64 %slice)
  %past = add i64 %tick, %every
  %latest = sub i64 %past, 1
  %row = udiv i64 %latest, %every
  %due = mul i64 %row, %every
  %skip = sub i64 %due, %tick
  call void @put(ptr %control, i64 $TICK, i64 %tick)
  call void @put(ptr %control, i64 $TICKS, i64 %ticks)
  call void @put(ptr %control, i64 $ROW, i64 %row)
  call void @put(ptr %control, i64 $SKIP, i64 %skip)
  %taken = call i64 %lead(ptr %control)
  %tick1 = add i64 %tick, %taken
  %is_whole = icmp eq i64 %taken, %ticks
  br i1 %is_whole, label %look, label %close
close:
  %last = phi i64 [%tick, %test], [%tick1, %advance]
  %source_at = getelementptr i64, ptr %control, i64 $SOURCE
  %source = load i64, ptr %source_at
  call void @put(ptr %closing, i64 $SOURCE, i64 %source)
  call void @put(ptr %closing, i64 $TICK, i64 %last)
  %unused = call i64 %lead(ptr %closing)
  call void @put(ptr %ends, i64 %run, i64 %last)
  %run1 = add i64 %run, 1
  %runs_left = icmp slt i64 %run1, %count
  br i1 %runs_left, label %begin, label %done
done:
  ret void
}
""")
Copy = tuple[int, Array]


@functools.cache
def _loop() -> tuple[Any, Any]:
    """The function, and what keeps its code loaded."""
    (code,) = host().link(_TEXT.substitute(WORDS), ["runs"])
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6, *[ctypes.c_int64] * 5)(code.address), code


@kept_with_program
def _closings(program: Program) -> dict[tuple[Node, ...], Program]:
    return {}


def _closing(program: Program, asked: tuple[Node, ...]) -> Program:
    """It only probes a last state. Its updates are zeros, there to give that state the same layout."""

    def zeroed(node: Node) -> Node:
        zero = literal(np.zeros((), node.dtype).item(), node.dtype)
        return pushed(node.args[0], zero) if node.op == "push" else spread(zero, node.domain)

    if asked not in (known := _closings(program)):
        known[asked] = Program({name: zeroed(node) for name, node in program.updates.items()}, (), asked)
    return known[asked]


def _own_copy(memory: Array, places: Arrangement, key: Any, values: Array) -> Copy:
    view = places.view(memory, key)
    return view.ctypes.data, np.ascontiguousarray(values.reshape(len(values), *view.shape), view.dtype)


class _Seat:
    """A program's own memory, and the control block with which each run starts it."""

    def __init__(self, program: Program, every: int, slabs: Mapping[str, Array]) -> None:
        linked = self._linked = linked_for(program)
        self._local, self._records = linked.local_block(), linked.records.copy()
        self._memory = {**slabs, "LOCAL": self._local, "RECORDS": self._records}
        self._memory["SCRATCH"] = aligned(linked.scratch_bytes)
        words = {name: memory.ctypes.data for name, memory in self._memory.items()}
        words |= {"PASSES": linked.tick.passes, "PASS_COUNT": linked.tick.length, "TICKS": 1, "WORKERS": 1}
        words |= {"RECORD_COUNT": len(program.probes), "EVERY": every}
        self.control, self._first = np.zeros(WORDS["LEFT"], INT), np.zeros((1, WORDS["LEFT"]), INT)
        self._first[0, [WORDS[name] for name in words]] = list(words.values())
        self._loaded: dict[Node, Array | None] = {}

    def copies(
        self, shared: Mapping[str, Array], own: Mapping[str, Array], arrays: Sequence[Array], rows: Array
    ) -> list[Copy]:
        """What each run needs. Each records into its one of the `rows` of `arrays`."""
        tables = np.tile(self._records, (len(rows), 1, 1))
        for place, array in enumerate(arrays):
            tables[:, place, -1] = array.ctypes.data + rows * array.strides[0]
        found = [(self.control.ctypes.data, self._first), (self._records.ctypes.data, tables)]
        for node in self._linked.fixed:
            if node.attr in own:
                found.append(_own_copy(self._local, self._linked.local, node, own[node.attr]))
                self._loaded[node] = None
            elif self._loaded.get(node) is not shared[node.attr]:
                self._linked.local.view(self._local, node)[...] = self._loaded[node] = shared[node.attr]
        return found


class NativeBatch:
    """For one thread. It works out `asked` at a run's last tick, and can be stopped each `longest` ticks."""

    def __init__(self, program: Program, asked: tuple[Node, ...], span: range, longest: int) -> None:
        self._layout, self._asked, self._function = StateLayout(program.updates), asked, _loop()[0]
        # After an even number of ticks, the state is back in the slab where it began.
        self._timing = span.stop - 1, span.step, longest + longest % 2
        self._state, other, unread = (aligned(self._layout.columns.size) for _ in range(3))
        self._rings = aligned(self._layout.rings.size)
        slabs = {"SOURCE": self._state, "SPARE": self._state, "RINGS": self._rings, "OLD_RINGS": self._rings}
        self._running = _Seat(program, span.step, slabs | {"TARGET": other})
        self._closing = _Seat(_closing(program, asked), 1, slabs | {"TARGET": unread})

    def _first_state(self, shared: Mapping[str, Array], own: Mapping[str, Array]) -> list[Copy]:
        found = []
        for memory, places in ((self._state, self._layout.columns), (self._rings, self._layout.rings)):
            image = np.zeros_like(memory)
            for name in places.places.keys() - own.keys():
                places.view(image, name)[...] = shared[name]
            found.append((memory.ctypes.data, image[None]))
            found += [
                _own_copy(memory, places, name, own[name]) for name in places.places.keys() & own.keys()
            ]
        return found

    def run(
        self,
        shared: Mapping[str, Array],
        own: Mapping[str, Array],
        arrays: Sequence[Array],
        runs: Array,
        stop: Array,
    ) -> tuple[Array, list[Array]]:
        """Record into these `runs` of `arrays`, and give the tick that each reached and what was asked there.

        `own` columns have a row for each run. If `stop` is set meanwhile, the results mean nothing.
        """
        ends = np.zeros(len(runs), INT)
        answers = [np.zeros((len(runs), *node.domain.shape), node.dtype) for node in self._asked]
        copies = [
            *self._first_state(shared, own),
            *self._running.copies(shared, own, arrays, runs),
            *self._closing.copies(shared, own, answers, np.arange(len(runs))),
        ]
        table = np.array(
            [(to, rows.ctypes.data, rows[0].nbytes * (len(rows) > 1), rows[0].nbytes) for to, rows in copies]
        )
        blocks = self._running.control, self._closing.control, table, ends, stop
        with FlushToZero():
            self._function(
                host().lead, *(block.ctypes.data for block in blocks), len(runs), len(table), *self._timing
            )
        return ends, answers
