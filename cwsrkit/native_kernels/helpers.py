"""The threads that join a batch. They are started once, and sleep between batches."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Any

from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.process import in_each_process


class _Helpers:
    def forget(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[..., None], Any, int]] = queue.SimpleQueue()
        self._started = 0

    def _serve(self) -> None:
        with FlushToZero():
            while True:
                help_with, control, worker = self._calls.get()
                help_with(control, worker)

    def invite(self, help_with: Callable[..., None], control: Any, workers: int) -> None:
        """Worker 0 is the caller, which takes the share of any helper that does not come."""
        # Under a limit on memory or on threads, the system may refuse another.
        with contextlib.suppress(RuntimeError):
            while self._started < workers - 1:
                threading.Thread(target=self._serve, name="cwsrkit worker", daemon=True).start()
                self._started += 1
        for worker in range(1, min(workers, self._started + 1)):
            self._calls.put((help_with, control, worker))


HELPERS = _Helpers()
# A forked child has none of its parent's threads.
in_each_process(HELPERS, _Helpers.forget)
