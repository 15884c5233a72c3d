"""Keeps Ctrl-C, other threads and forks out of work that cannot be left half done."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C waits for the end of the block. Only the main thread ever receives it."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    received: list[Any] = []
    try:
        signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(*received[0])


def at_fork(**hooks: Callable[[], Any]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def lock_that_forks_wait_for() -> threading.RLock:
    """A child would otherwise inherit it held, with nobody to release it."""
    lock = threading.RLock()
    at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def _turns() -> Callable[[], contextlib._GeneratorContextManager[None]]:
    lock = lock_that_forks_wait_for()

    @contextlib.contextmanager
    def turn() -> Iterator[None]:
        with uninterrupted(), lock:
            yield

    return turn


# A compiler that is cut off as it loads or works stays broken for the life of the process. Hooks run before a
# fork in the reverse of their order, so those of modules that import this one can still wait for a compiler.
using_llvm, using_numba = _turns(), _turns()

_renewals: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()


def in_each_process[T](owner: T, make_locks: Callable[[T], None]) -> None:
    """Call it now, and again in a forked child, where the threads that held the locks are gone."""
    make_locks(owner)
    _renewals[owner] = make_locks


def _renew() -> None:
    for owner, make_locks in list(_renewals.items()):
        make_locks(owner)


at_fork(after_in_child=_renew)
