"""A run whose records go to a store, in pieces of bounded size."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import xarray as xr

from cwsrkit.errors import StoreError
from cwsrkit.process import uninterrupted
from cwsrkit.runtime.recorder import Probes, Recorder, Segment
from cwsrkit.runtime.timeline import Timeline
from cwsrkit.store import disk
from cwsrkit.store.manifest import (
    RECORDS,
    WORLD,
    Manifest,
    entries,
    is_vacant,
    read_manifest,
    seal,
    store_path,
    write_manifest,
)
from cwsrkit.store.records import lazy_tree
from cwsrkit.store.replacing import whereabouts
from cwsrkit.store.tree_writer import TreeWriter

PIECE_BYTES = 32_000_000
# A piece is copied as it is labelled, joined and compressed.
_COPIES = 8


class RecordStream:
    """The first piece is one row, which shows how many more fit in a piece."""

    def __init__(
        self,
        path: Any,
        timeline: Timeline,
        probes: Probes,
        ticks: range,
        labelled: Callable[[list[Segment]], xr.DataTree],
    ) -> None:
        self._path = store_path(path)
        self._timeline, self._probes, self._labelled = timeline, probes, labelled
        self._writer, self._later = TreeWriter(self._path, len(ticks)), ticks
        self._recorder = self._next_piece(1)
        with self._writing():
            self._claim()

    def _claim(self) -> None:
        path = self._path
        path.parent.mkdir(parents=True, exist_ok=True)
        with disk.locked(path.parent):
            if not is_vacant(whereabouts(path)):
                holds = read_manifest(whereabouts(path), "Give store= a new path.").holds
                what = "a saved world" if holds == WORLD else "the records of an earlier run"
                raise StoreError(f"the store {path} holds {what}. Give store= a new path, or delete it.")
            path.mkdir(exist_ok=True)
            write_manifest(path, Manifest(RECORDS, None))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with uninterrupted():
                yield
        except OSError as error:
            raise StoreError(
                f"records could not be written to {self._path}: {error.strerror or error}. Check the free "
                f"space and the permissions. The world is at tick {self._timeline.state.tick}, and "
                f"world.history gives any tick up to that."
            ) from error

    def _next_piece(self, rows: int) -> Recorder:
        ticks, self._later = self._later[:rows], self._later[rows:]
        return self._timeline.recorder(self._probes, ticks, self._timeline.lowered)

    def _write_piece(self) -> int:
        """Gives how many rows the next one may have."""
        segments = self._recorder.finish(self._timeline.now)
        tree = self._labelled(segments)
        self._writer.append(tree)
        # A tree and its children refer to each other, so the piece would wait for the garbage collector.
        tree.children = {}
        room = min(PIECE_BYTES, int(self._timeline.router.free_bytes()) // _COPIES)
        rows = room // max(1, self._writer.row_bytes)
        if self._timeline.lowered.commit.populations:
            # Each birth widens every row of its piece, so the last piece is a guide only to a little more.
            rows = min(rows, 2 * sum(len(segment.ticks) for segment in segments))
        return max(1, rows)

    def advance(self, end: int, *options: Any) -> bool:
        """As `Timeline.advance`. A piece ends at the next one's first tick, where changes may yet be made."""
        timeline = self._timeline
        while self._later:
            if not timeline.advance(self._later[0], self._recorder, *options):
                return False
            if timeline.state.tick < self._later[0]:
                return True
            with self._writing():
                self._recorder = self._next_piece(self._write_piece())
        return timeline.advance(end, self._recorder, *options)

    def finish(self) -> xr.DataTree:
        with self._writing():
            self._write_piece()
            if self._later and self._timeline.state.tick == self._later[0]:
                # An interrupt came between two pieces.
                self._recorder = self._next_piece(1)
                self._write_piece()
            ours = set(self._writer.top_names)
            seal(self._path, RECORDS, [name for name in entries(self._path) if name.split("/")[0] in ours])
            return lazy_tree(self._path)
