"""Each workload under the arms B0 to B7."""

import contextlib
import ctypes
import functools
import gc
import sys
import time
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import psutil

import cwsrkit as ck
from benchmarks.harness import seconds
from benchmarks.routing import fixed_routes
from benchmarks.study.workloads import WORKLOADS
from cwsrkit.route import admission, gates, router

FRAME_S = 1 / 60
# Fixed before measuring: an arm wins or loses by more than this factor, and ties within it.
WIN = 1.1
_REPEATS, _PHASES = 3, 4


def arms():
    return {
        "B0": {"route": "numpy"},
        "B1": {"route": "threads"},
        "B2": {"route": "active"},
        "B3": {"route": "gpu" if "gpu" in fixed_routes() else "jax"},
        "B4": {"forms": False, "switching": False},
        "B5": {"switching": False},
        "B6": {},
        "B7": {},
    }


def private(**settings):
    """With a clock of its own, a router learns nothing from other worlds or from the disk."""
    return ck.Router(clock=lambda: time.perf_counter(), **settings)


@contextlib.contextmanager
def without_gates():
    """The kit has no such setting. A backend still says what it cannot run."""

    def unfit(backend, program, contract):
        return gates.backend(backend.refusal(program)) or gates.precision(backend.traits, program, contract)

    with (
        mock.patch.multiple(gates, unfit=unfit, stale=lambda *_: None, deadline=lambda *_: None),
        mock.patch.object(admission.Admission, "_room", lambda *_: None),
        mock.patch.object(router, "verify", lambda *_: None),
    ):
        yield


class Trace(NamedTuple):
    frames_s: np.ndarray
    peak_bytes: int
    log: pd.DataFrame
    digest: str


def _free_what_earlier_runs_left():
    """Otherwise a run would reuse it, and seem to need no memory."""
    gc.collect()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)


def _traced(workload, models, route):
    """Gives the world's router too, so that the next run starts with what this one learnt."""
    process, frames_s, peak = psutil.Process(), [], 0
    _free_what_earlier_runs_left()
    before = process.memory_info().rss
    world = ck.World(models[0], 1, route=route)
    with workload.surroundings():
        for frame in range(workload.frames):
            if frame == workload.frames // 2 and workload.later:
                world.update(models[1])
            frames_s.append(seconds(functools.partial(world.run, workload.ticks, record=[])))
            peak = max(peak, process.memory_info().rss - before)
    return Trace(np.array(frames_s), peak, world.router.log, world.digest()), world.router.fresh()


def _first_and_settled(workload, models):
    """Arms take turns. NumPy has nothing to learn or compile, and is slow, so it runs once."""
    routers, traces = {arm: private(**given | workload.settings()) for arm, given in arms().items()}, {}
    for turn in range(1 + _REPEATS):
        for arm in list(routers)[bool(turn) :]:
            with without_gates() if arm == "B7" else contextlib.nullcontext():
                trace, routers[arm] = _traced(workload, models, routers[arm])
            traces.setdefault(arm, []).append(trace)
    assert len({trace.digest for runs in traces.values() for trace in runs}) == 1, "the arms disagree"
    by_time = {
        arm: sorted(runs[1:] or runs, key=lambda trace: trace.frames_s.sum()) for arm, runs in traces.items()
    }
    return {arm: (traces[arm][0], runs[len(runs) // 2]) for arm, runs in by_time.items()}


def results(names=()):
    rows = []
    for workload in (item for item in WORKLOADS if not names or item.name in names):
        traces = _first_and_settled(workload, [make() for make in (workload.model, workload.later) if make])
        phases = [
            traces[arm][1].frames_s.reshape(_PHASES, -1).sum(axis=1) for arm in ("B0", "B1", "B2", "B3")
        ]
        for arm, (first, (frames_s, peak, log, _)) in traces.items():
            rows.append(
                {
                    "workload": workload.name,
                    "arm": arm,
                    "route": log.groupby("route")["ticks"].sum().idxmax(),
                    **{f"p{q} ms": 1e3 * np.percentile(frames_s, q) for q in (50, 95, 99)},
                    "ticks/s": log["ticks"].sum() / frames_s.sum(),
                    "misses": int((frames_s > FRAME_S).sum()),
                    "peak MB": peak / 1e6,
                    "moved MB": log["bytes_moved"].sum() / 1e6,
                    "switches": log["switched"].sum(),
                    "overhead %": 100 * log["overhead_s"].sum() / frames_s.sum(),
                    "hindsight %": 100 * np.min(phases, axis=0).sum() / frames_s.sum(),
                    "first run s": first.frames_s.sum(),
                }
            )
    return pd.DataFrame(rows)


def verdicts(table):
    pace, route = (table.pivot(index="workload", columns="arm", values=name) for name in ("ticks/s", "route"))

    def verdict(ours, theirs):
        return [f"{x:.2f}×, {'win' if x > WIN else 'loss' if x < 1 / WIN else 'tie'}" for x in ours / theirs]

    fixed = pace[["B0", "B1", "B2", "B3"]]
    columns = {
        "best fixed": fixed.idxmax(axis=1),
        "B6 took": route["B6"],
        "B6 over the best fixed": verdict(pace["B6"], fixed.max(axis=1)),
        "B6 over B1": verdict(pace["B6"], pace["B1"]),
        "forms: B5 over B4": verdict(pace["B5"], pace["B4"]),
        "switching: B6 over B5": verdict(pace["B6"], pace["B5"]),
        "gates: B6 over B7": verdict(pace["B6"], pace["B7"]),
    }
    return pd.DataFrame(columns, pace.index).loc[table["workload"].unique()].reset_index()
