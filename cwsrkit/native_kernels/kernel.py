"""A Program, laid out in memory and linked to its pieces."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.types import INT, Array
from cwsrkit.native_kernels.compiler import host
from cwsrkit.native_kernels.driver import HEADER, WORDS, WORDS_PER_WORKER
from cwsrkit.native_kernels.helpers import HELPERS
from cwsrkit.native_kernels.linker import Linker
from cwsrkit.native_kernels.loops import loops_of
from cwsrkit.native_kernels.memory import (
    LINE,
    Slab,
    SlabColumns,
    StateLayout,
    aligned,
)
from cwsrkit.native_kernels.pieces import coast, pieces_of
from cwsrkit.native_kernels.tiles import STEPS, Tiling, tiling
from cwsrkit.native_kernels.wavefront import is_local, wavefront
from cwsrkit.program.program import Program, Records, State, nbytes

_HEADER = struct.Struct(f"{len(HEADER)}q")


class Schedule(NamedTuple):
    """The passes that the driver repeats, and how many ticks each round takes."""

    passes: int
    length: int
    most_chunks: int
    ticks: int


class Linked(Linker):
    """The part of a kernel that never changes, which all worlds of a model share."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        loops = loops_of(program)
        coasts = [coast(loop) for loop in loops]
        written = [
            [pieces_of(loop, self.places, inland) for inland in (False, True)[: 1 + (rim is not None)]]
            for loop, rim in zip(loops, coasts, strict=True)
        ]
        self.compile(piece for forms in written for pieces, _ in forms for piece in pieces)
        self.scratch_bytes, cuts = LINE, []
        for loop, rim, forms in zip(loops, coasts, written, strict=True):
            cut = tiling(loop, *forms[-1])
            cut.tiles[:, STEPS] = self.steps(forms[0][0], cut.slot_bytes)
            if rim is not None:
                inland = (cut.tiles[:, 0] >= rim) & (cut.tiles[:, 1] <= loop.domain.size - rim)
                cut.tiles[inland, STEPS] = self.steps(forms[1][0], cut.slot_bytes)
            self.scratch_bytes = max(
                self.scratch_bytes, (max(slots for _, slots in forms) * cut.slot_bytes // LINE + 2) * LINE
            )
            cuts.append(cut)
        self.tick = self._schedule(cuts, 1)
        front = wavefront(program, cuts[-1]) if is_local(program, loops) else None
        self.deep = front and self._schedule([*cuts[:-1], *front.passes], front.depth)
        self.records = np.array(
            [(*self.of_node(node), nbytes(node), 0) for node in program.probes], INT
        ).reshape(-1, 4)
        self.fixed = program.fixed_columns

    def _schedule(self, cuts: list[Tiling], ticks: int) -> Schedule:
        passes = [(self.keep(cut.tiles), len(cut.tiles), cut.chunk, cut.chunks) for cut in cuts]
        return Schedule(self.keep(passes), len(passes), max((cut.chunks for cut in cuts), default=1), ticks)


class Workspace:
    """The memory in which one world runs a program, on any number of workers up to `workers`."""

    def __init__(self, linked: Linked, layout: StateLayout, workers: int) -> None:
        self._linked, self._layout = linked, layout
        self._local, self._scratch = linked.local_block(), aligned(workers * linked.scratch_bytes)
        self._records = linked.records.copy()
        self._addresses = self._local.ctypes.data, self._scratch.ctypes.data, self._records.ctypes.data
        self._fixed: Mapping[str, Array] = {}
        self._control_type = ctypes.c_int64 * (WORDS["LEFT"] + WORDS_PER_WORKER * workers)

    def _load_fixed(self, fixed: Mapping[str, Array]) -> None:
        # If this is interrupted, what has been loaded is unknown.
        loaded, self._fixed = self._fixed, {}
        for node in self._linked.fixed:
            if fixed[node.attr] is not loaded.get(node.attr):
                self._linked.local.view(self._local, node)[...] = fixed[node.attr]
        self._fixed = fixed

    def _aim_records(self, arrays: Sequence[Array]) -> None:
        self._records[:, 3] = [array.ctypes.data for array in arrays]

    def _lead(
        self,
        schedule: Schedule,
        slabs: tuple[Slab, ...],
        tick: int,
        rounds: int,
        records: Records,
        workers: int,
    ) -> int:
        """How many rounds were taken. `slabs` are the source, target, rings, old rings and spare."""
        source, target, *others = [slab.address for slab in slabs]
        workers = min(workers, schedule.most_chunks)
        # A helper may come after the batch has ended, so each batch has a control block of its own.
        control, (local, scratch, table) = self._control_type(), self._addresses
        work = tick, rounds, workers, schedule.passes, schedule.length, scratch, self._linked.scratch_bytes
        _HEADER.pack_into(
            control, 0, source, target, local, *others, *work, table, len(records.arrays), *records[1:]
        )
        try:
            if workers > 1:
                HELPERS.invite(host().help, control, workers)
            with FlushToZero():
                return host().lead(control)
        finally:
            control[WORDS["ENDED"]] = 1

    def run(
        self, state: State, ticks: int, records: Records, workers: int, may_go_deep: bool = True
    ) -> State:
        linked, layout, moving = self._linked, self._layout, state.moving
        if state.fixed is not self._fixed:
            self._load_fixed(state.fixed)
        if records.arrays:
            self._aim_records(records.arrays)
        target = layout.slab()
        rings = layout.ring_slab() if layout.rings.size else target
        if type(moving) is SlabColumns and moving.layout.updates is layout.updates:
            source, spare, old_rings = moving.slab, layout.slab() if ticks > 1 else target, moving.rings
        else:
            source = spare = layout.slab()
            old_rings = rings
            for name, column in SlabColumns(layout, source, rings).items():
                column[...] = moving[name]
        # A wavefront writes over what it reads, so it cannot take the first tick from the committed state.
        deep = linked.deep if may_go_deep else None
        rounds = (ticks - 1) // deep.ticks if deep else 0
        single = 1 if rounds else ticks
        taken = self._lead(
            linked.tick, (source, target, rings, old_rings, spare), state.tick, single, records, workers
        )
        if not taken:
            return state
        if layout.rings.size and old_rings is not rings:
            layout.copy_older_slots(old_rings, rings, state.tick, taken)
        result, other = (target, spare) if taken % 2 else (spare, target)
        if deep and rounds and taken == single:
            if (
                self._lead(deep, (result, other, rings, rings, result), state.tick, rounds, records, workers)
                < rounds
            ):
                return self.run(state, ticks, records, workers, may_go_deep=False)
            result, taken = other if rounds % 2 else result, 1 + rounds * deep.ticks
        return State(
            state.tick + taken,
            SlabColumns(layout, result, rings if layout.rings.size else result),
            state.fixed,
        )
