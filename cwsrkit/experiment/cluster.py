"""Makes a job's pieces on a Dask cluster."""

from __future__ import annotations

import pickle
import threading
import uuid
from collections import deque
from collections.abc import Generator, Sequence
from typing import Any

from cwsrkit.errors import Error, ModelError
from cwsrkit.experiment.extras import imported
from cwsrkit.experiment.job import Job, Maker, Piece, failed_piece

# A task is long beside the scheduler's cost of a millisecond or so, and short enough to share out evenly.
_TASK_S, _TASKS_AHEAD = 0.5, 2
_FIRST_RUNS, _GROWTH = 2, 8

# Each process makes one piece at a time, and shares its runs among the worker's threads itself.
_turn = threading.Lock()
_makers: dict[str, Maker] = {}


def _make(name: str, job: bytes, runs: range) -> Piece:
    from distributed import get_worker

    with _turn:
        if name not in _makers:
            _makers.clear()
            _makers[name] = Maker(pickle.loads(job), get_worker().state.nthreads)
        return _makers[name].piece(runs, 4 * _TASK_S)


def cluster_pieces(client: Any, job: Job, missing: Sequence[range]) -> Generator[Piece]:
    distributed = imported("distributed", "dask", "client=")
    from cwsrkit.experiment.shipping import packed

    if not isinstance(client, distributed.Client) or client.asynchronous:
        raise ModelError(f"client= takes a dask.distributed.Client, not {repr(client)[:60]}.")
    if client.status != "running":
        raise ModelError("the Dask client is closed. Make a new one, or leave client= out.")
    return _pieces(distributed, client, packed(job), job.design.runs_of_a_model, deque(missing))


def _pieces(
    distributed: Any, client: Any, job: bytes, together: int, waiting: deque[range]
) -> Generator[Piece]:
    name, size = uuid.uuid4().hex, _FIRST_RUNS
    # The result of a task, unlike scattered data, comes back if the worker that held it is lost.
    shared = client.submit(bytes, job, key=f"cwsrkit-model-{name}") if waiting else None
    flying: dict[Any, range] = {}
    arrivals = distributed.as_completed(loop=client.loop)
    # Runs that were on a worker each time that it died. One of them may be the cause.
    suspects: deque[range] = deque()

    def send(runs: range) -> None:
        future = client.submit(_make, name, shared, runs, key=f"cwsrkit-runs-{uuid.uuid4().hex}")
        flying[future] = runs
        arrivals.add(future)

    try:
        while waiting or flying or suspects:
            # Workers may still be waiting in a batch queue, and an adaptive cluster grows with its tasks.
            room = _TASKS_AHEAD * max(2, sum(client.nthreads().values()))
            while waiting and len(flying) < room:
                share = max(1, sum(map(len, waiting)) * _TASKS_AHEAD // room)
                runs = waiting.popleft()
                taken = runs[: min(size, share, together - runs.start % together)]
                waiting.extendleft([runs[len(taken) :]] if len(taken) < len(runs) else [])
                send(taken)
            if is_alone := not flying:
                send(suspects.popleft())
            future = next(arrivals)
            runs = flying.pop(future)
            try:
                piece: Piece = future.result()
            except distributed.KilledWorker:
                if is_alone and len(runs) == 1:
                    yield failed_piece(
                        runs, Error("each worker that took this run died, perhaps for lack of memory.")
                    )
                else:
                    suspects.extend(half for half in (runs[: len(runs) // 2], runs[len(runs) // 2 :]) if half)
                continue
            if len(piece.runs) < len(runs):
                (suspects if is_alone else waiting).appendleft(runs[len(piece.runs) :])
            affordable = int(_TASK_S * len(piece.runs) / max(piece.seconds, 1e-6))
            size = max(1, min(affordable, _GROWTH * size))
            yield piece
    finally:
        if client.status == "running":
            client.cancel([*flying, *([shared] if shared else [])])
