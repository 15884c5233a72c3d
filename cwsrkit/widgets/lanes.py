"""Work that must not hold up the controls."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable

from cwsrkit.errors import Error


def wording(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


class Lane:
    """Does jobs in order, on a thread that exists only while there are any.

    `share` is the part of a processor that its jobs may take from a world that is running.
    """

    def __init__(self, on_error: Callable[[str], None], share: float = 1.0, least_gap_s: float = 0.0) -> None:
        self._on_error, self._share, self._least_gap_s = on_error, share, least_gap_s
        self._jobs: dict[Hashable, Callable[[], object]] = {}
        self._lock, self._idle = threading.Lock(), threading.Event()
        self._idle.set()
        self._rested_at = 0.0

    @property
    def is_idle(self) -> bool:
        return self._idle.is_set()

    @property
    def is_rested(self) -> bool:
        return self.is_idle and time.monotonic() >= self._rested_at

    def submit(self, job: Callable[[], object], key: Hashable = None) -> None:
        """A job that is still waiting gives way to a later one with the same key."""
        with self._lock:
            self._jobs.pop(key, None)
            self._jobs[object() if key is None else key] = job
            if self.is_idle:
                self._idle.clear()
                threading.Thread(target=self._work, name="cwsrkit dashboard", daemon=True).start()

    def wait(self, until: float) -> None:
        """`until` is a reading of `time.monotonic`."""
        self._idle.wait(min(max(until - time.monotonic(), 0), threading.TIMEOUT_MAX))

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._idle.set()
                    return
                job = self._jobs.pop(next(iter(self._jobs)))
            began, used = time.monotonic(), time.thread_time()
            try:
                job()
            except Exception as error:
                self._on_error(wording(error))
            self._rested_at = began + max((time.thread_time() - used) / self._share, self._least_gap_s)
