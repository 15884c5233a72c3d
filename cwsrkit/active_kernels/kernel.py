"""One world's memory on the `active` route, and the tables that point the engine into it."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from cwsrkit.active_kernels import tables
from cwsrkit.active_kernels.linking import ActiveLinker, Linked
from cwsrkit.active_kernels.listing import LISTED, ROWS
from cwsrkit.active_kernels.steps import Read
from cwsrkit.expr.graph import Node
from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.substitution import columns_read
from cwsrkit.expr.types import INDEX, INT, ONE, Array
from cwsrkit.native_kernels.driver import HEADER
from cwsrkit.native_kernels.memory import RINGS, SOURCE, SlabColumns, StateLayout, aligned, padded_bytes
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.process import using_numba
from cwsrkit.program.program import Program, Records, State, nbytes
from cwsrkit.program.waking import NEVER, calm_column

with using_numba():
    from cwsrkit.active_kernels import engine
    from cwsrkit.active_kernels.mirrors import Mirrors

# In visits to a row: some tens of milliseconds, and the fewest for which a tick can count as dense.
_MOST_WORK, _LEAST_DENSE_WORK = 4_000_000, 100_000


def _filled(dtype: np.dtype, rows: list[dict[str, int]]) -> Array:
    return np.array([tuple(row.get(name, 0) for name in dtype.names or ()) for row in rows], dtype)


@functools.cache
@using_numba()
def _load_engine() -> None:
    """Numba would wait for the first tick, and so hold it up. These calls have nothing to do."""
    rows = [np.zeros(0, dtype) for dtype in (tables.STEP, tables.OUTPUT, tables.EDGE, tables.RECORD)]
    engine.run(np.zeros(1, tables.CONTROL), *rows)
    engine.invert(np.zeros(0, INDEX), np.zeros(2, INDEX), np.zeros(0, INDEX))
    engine.copy_lines(np.zeros(0, INT), 0, 0)


class _Workspace:
    """It is made for one state's pointers, which decide who reads whom."""

    def __init__(self, program: Program, linker: ActiveLinker, state: State) -> None:
        self._linker, self._state, self._kept = linker, state, list[Any]()
        self.layout = layout = StateLayout(program.updates)
        self.columns = Mirrors(layout.columns.size, layout.slab)
        self.rings = Mirrors(layout.rings.size, layout.ring_slab)
        self.local = linker.local_block()
        # Pieces find their bases where the native driver keeps them.
        blocks = {"SOURCE": self.columns.address, "LOCAL": self.local.ctypes.data}
        blocks |= dict.fromkeys(["RINGS", "OLD_RINGS"], self.rings.address)
        self._bases = [blocks.get(name, 0) for name in HEADER]
        self.pointers: dict[str, Array] = {}

        self._edges_from: dict[Node, list[dict[str, int]]] = defaultdict(list)
        for number, item in enumerate(linker.linked):
            for source, edge in self._edges_to(item):
                self._edges_from[source].append({"step": number, **edge})
        self._edges, self._outputs = list[dict[str, int]](), list[dict[str, int]]()
        self.steps = _filled(tables.STEP, [self._step(item) for item in linker.linked])
        self.outputs, self.edges = _filled(tables.OUTPUT, self._outputs), _filled(tables.EDGE, self._edges)
        records = [{"values": self._address(node), "row_bytes": nbytes(node)} for node in program.probes]
        self.records = _filled(tables.RECORD, records)
        control = {
            "bases": self._keep(np.array(self._bases, INT)),
            "tile": self._room(64),
            "scratch": self._room(linker.scratch_bytes),
            "listed": self._address(ROWS),
            "changed": self._room(4 * (LISTED.size + 1)),
            "differences": self._room(8 * (LISTED.size + 1)),
            "local": blocks["LOCAL"],
            "most_work": _MOST_WORK,
            "dense_work": max(_LEAST_DENSE_WORK, int(self.steps["rows"].sum()) // 8),
        }
        self.control = _filled(tables.CONTROL, [control])
        del self._state

    def _keep(self, array: Array) -> int:
        self._kept.append(array)
        return array.ctypes.data

    def _room(self, size: int) -> int:
        return self._keep(aligned(size))

    def _address(self, node: Node) -> int:
        base, offset = self._linker.of_node(node)
        return self._bases[base] + offset

    def _pointer(self, index: Node) -> Array:
        self.pointers |= {name: self._state.fixed[name] for name in columns_read([index])}
        return evaluate([index], self._state)[0]

    def _edge(self, read: Read, rows: int) -> dict[str, int]:
        if read.offsets:
            offsets = np.array(read.offsets) % rows
            return {
                "kind": tables.TO_OFFSETS,
                "targets": self._keep(offsets.astype(INDEX)),
                "count": len(offsets),
            }
        if read.pointer is None:
            return {"kind": tables.TO_ALL}
        size = read.source.domain.size
        index = self._pointer(read.pointer).clip(0, size - 1).astype(INDEX)
        starts, readers = np.zeros(size + 2, INDEX), np.empty(rows, INDEX)
        engine.invert(index, starts, readers)
        return {"kind": tables.TO_LISTS, "starts": self._keep(starts), "targets": self._keep(readers)}

    def _edges_to(self, item: Linked) -> list[tuple[Node, dict[str, int]]]:
        step, node = item.step, item.step.primitive
        if item.kind != tables.BLOCKS or node is None:
            return [(read.source, self._edge(read, step.domain.size)) for read in step.reads]
        if node.op == "reduce":
            groups = np.repeat(np.arange(node.domain.size, dtype=INDEX), np.diff(node.attr[1].edges))
        else:
            groups = np.array(self._pointer(node.args[1]))
        totals = self._address(node) if step.member else 0
        return [
            (
                step.member or node.args[0],
                {"kind": tables.TO_ONE, "targets": self._keep(groups), "totals": totals},
            )
        ]

    def _add_output(self, target: Node, value: Node, home: int, **more: int) -> None:
        first = len(self._edges)
        self._edges += self._edges_from[target]
        self._outputs.append(
            {
                "values": self._address(value),
                "is_listed": value.domain is LISTED,
                "home": home,
                "itemsize": target.dtype.itemsize,
                "rows": target.domain.size,
                "first_edge": first,
                "end_edge": len(self._edges),
                **more,
            }
        )

    def _add_update(self, target: Node, value: Node) -> None:
        mirrors = {SOURCE: self.columns, RINGS: self.rings}.get(self._linker.of_node(target)[0])
        more = {"lines": mirrors.lines.ctypes.data, "origin": mirrors.address} if mirrors else {}
        if target.op == "ring":
            more |= {"slots": target.attr.slots, "slot_bytes": padded_bytes(target.dtype, target.domain)}
        else:
            rows = target.domain.size + 1
            more |= {"journal_rows": self._room(4 * rows), "journal_values": self._room(8 * rows)}
        self._add_output(target, value, self._address(target), **more)

    def _step(self, item: Linked) -> dict[str, int]:
        step, kind, values, (pieces, count) = item
        first, rows = len(self._outputs), step.domain.size
        for node in step.watched:
            if kind == tables.LIST:
                self._add_output(node, values[node], self._address(node))
            elif self._edges_from[node]:
                self._add_output(node, node, self._room(nbytes(node)))
        for target, value in step.updates:
            self._add_update(target, values[value])
        row = {"kind": kind, "rows": rows, "pieces": pieces, "piece_count": count}
        row |= {"first_output": first, "end_output": len(self._outputs)}
        row |= {"marks": self._room(rows // 8 + 8), "summary": self._room(rows // 512 + 8)}
        if step.wake.domain is ONE:
            return row | {"alarm": 0 if step.wake is NEVER else self._address(step.wake)}
        # Room for a timer of each row twice over, and for a chunk that is not full in each bucket.
        chunks = 2 * rows // (tables.CHUNK - 2) + min(tables.WHEEL, 2 * rows) + 2
        row |= {"wheel": self._room(4 * tables.WHEEL), "chunks": self._room(4 * tables.CHUNK * chunks)}
        return row | {"wakes": self._address(values[step.wake]), "chunk_count": chunks}


class ActiveKernel:
    def __init__(self, program: Program, linker: ActiveLinker) -> None:
        self._program, self._linker = program, linker
        self._space: _Workspace | None = None
        self._fixed: Mapping[str, Array] = {}
        self._last: State | None = None
        _load_engine()

    def _load(self, state: State) -> _Workspace:
        """Nothing is known of a state that this kernel did not make, so its first tick visits every row."""
        space, local = self._space, self._linker.local
        loaded, self._fixed = self._fixed, {}
        if space is None or any(state.fixed[name] is not known for name, known in space.pointers.items()):
            self._space = None
            space, loaded = _Workspace(self._program, self._linker, state), {}
        for node in self._program.fixed_columns:
            if state.fixed[node.attr] is not loaded.get(node.attr):
                local.view(space.local, node)[...] = state.fixed[node.attr]
        for name, node in self._program.updates.items():
            if node.op == "push":
                space.layout.rings.view(space.rings.working, name)[...] = state.moving[name]
                local.view(space.local, calm_column(node.args[0]))[...] = state.tick + node.attr.slots
            else:
                space.layout.columns.view(space.columns.working, name)[...] = state.moving[name]
        space.steps["is_all_marked"], space.outputs["journalled"] = 1, 0
        space.columns.forget()
        space.rings.forget()
        self._space, self._fixed = space, state.fixed
        return space

    def run(self, state: State, ticks: int, records: Records) -> State:
        last, self._last = self._last, None
        space = self._space if state is last and self._space else self._load(state)
        control = space.control[0]
        control["tick"], control["end"], control["work"] = state.tick, state.tick + ticks, 0
        if records.arrays:
            space.records["array"] = [array.ctypes.data for array in records.arrays]
            control["row"], control["every"] = records.row, records.every
            control["record_at"] = state.tick + records.skip
        with FlushToZero():
            is_whole = engine.run(
                space.control, space.steps, space.outputs, space.edges, space.records[: len(records.arrays)]
            )
        tick = int(control["tick"])
        if tick == state.tick:
            return state
        columns = space.columns.publish()
        rings = space.rings.publish() if space.layout.rings.size else columns
        result = State(tick, SlabColumns(space.layout, columns, rings), state.fixed)
        self._last = result if is_whole else None
        return result
