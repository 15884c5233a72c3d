"""The real-time clock: a thread that takes each tick when it falls due."""

from __future__ import annotations

import math
import numbers
import threading
import time
from collections.abc import Callable

from cwsrkit.errors import ModelError


class Player:
    """`take(n)` runs at most n ticks, for no longer than a batch, and says how many it ran."""

    def __init__(self, take: Callable[[int], int], dt: float) -> None:
        self._take, self._dt = take, dt
        self._speed, self._left = 1.0, math.inf
        self._wanted = False
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._error: BaseException | None = None
        self._lease_ends = math.inf
        # Whether it takes ticks as fast as it can, and whether it stopped because its lease ran out.
        self.is_flat_out = self.has_lapsed = False

    @property
    def speed(self) -> float:
        return self._speed

    @speed.setter
    def speed(self, speed: float) -> None:
        if isinstance(speed, bool) or not isinstance(speed, numbers.Real) or not speed > 0:
            raise ModelError(
                f"speed= must be more than 0, or math.inf for as fast as possible, not {speed!r}."
            )
        self._speed = float(speed)
        self._wake.set()

    @property
    def is_playing(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def is_stopping(self) -> bool:
        return self.is_playing and not self._wanted

    @property
    def error(self) -> BaseException | None:
        """The failure that `wait` has yet to raise."""
        return self._error

    def play(self, ticks: float | None, lease_s: float = math.inf) -> None:
        """Without `ticks`, it goes on with those that a pause left. It stops by itself after `lease_s`
        seconds, unless renewed, so that a world does not play on for a watcher who has gone.
        """
        self.pause()
        self._lease_ends, self.has_lapsed = time.monotonic() + lease_s, False
        self._left, self._wanted = self._left if ticks is None else ticks, True
        self._thread = threading.Thread(target=self._keep_time, name="cwsrkit clock", daemon=True)
        self._thread.start()

    def renew(self, lease_s: float) -> None:
        self._lease_ends = max(self._lease_ends, time.monotonic() + lease_s)

    def stop(self) -> None:
        """As `pause`, without waiting for the batch to end."""
        self._wanted = self.has_lapsed = False
        self._wake.set()

    def pause(self) -> None:
        self.stop()
        self.wait()

    def wait(self, timeout: float | None = None) -> None:
        """A failure of the clock's thread is raised here, once."""
        if self._thread is not None:
            self._thread.join(timeout)
        error, self._error = self._error, None
        if error is not None:
            raise error

    def _keep_time(self) -> None:
        owed, last = 0.0, time.monotonic()
        try:
            while self._wanted and self._left > 0:
                self._wake.clear()
                now, rate = time.monotonic(), self._speed / self._dt
                if now > self._lease_ends:
                    self.has_lapsed = True
                    return
                # A world that cannot keep up slows down. It does not race later to make up for it.
                owed, last = 2.0**40 if rate == math.inf else min(owed + (now - last) * rate, rate + 1), now
                self.is_flat_out = owed > rate / 2 + 1 or rate == math.inf
                if owed >= 1:
                    taken = self._take(int(min(owed, self._left)))
                    owed, self._left = (
                        (0.0 if rate == math.inf else owed - taken),
                        self._left - taken,
                    )
                    self._wanted &= taken > 0
                elif self._wanted:
                    self._wake.wait(min((1 - owed) / rate, 60))
        except Exception as error:
            self._error = error
