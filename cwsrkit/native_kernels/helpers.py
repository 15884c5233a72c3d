"""The threads that join a batch. They are started once, and sleep between batches."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from typing import Any

from cwsrkit.expr.subnormals import FlushToZero


class _Helpers:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[..., None], Any, int]] = queue.SimpleQueue()
        self._started = 0

    def _serve(self) -> None:
        with FlushToZero():
            while True:
                help_with, control, worker = self._calls.get()
                help_with(control, worker)

    def invite(self, help_with: Callable[..., None], control: Any, workers: int) -> None:
        """Worker 0 is the caller."""
        while self._started < workers - 1:
            self._started += 1
            threading.Thread(target=self._serve, name="cwsrkit worker", daemon=True).start()
        for worker in range(1, workers):
            self._calls.put((help_with, control, worker))


HELPERS = _Helpers()
# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=HELPERS.forget)
