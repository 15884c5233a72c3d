"""Flush-to-zero. XLA flushes subnormal floats on a CPU, so every route must, to give the same bits."""

from __future__ import annotations

import ctypes
import platform
import sys

import numpy as np

from cwsrkit.expr.bounds import SMALLEST
from cwsrkit.expr.types import FLOAT, Array

_X86_FLUSH, _ARM_FLUSH = 0x8040, 1 << 24
# The 32-bit word of C's fenv_t that holds MXCSR or FPCR, and the bits to set in it.
_CONTROL = {
    ("linux", "x86_64"): (7, _X86_FLUSH),
    ("linux", "aarch64"): (0, _ARM_FLUSH),
    ("darwin", "x86_64"): (1, _X86_FLUSH),
    ("darwin", "arm64"): (2, _ARM_FLUSH),
}.get((sys.platform, platform.machine()))
_Environment = ctypes.c_uint32 * 16

CAN_FLUSH = _CONTROL is not None
CANNOT_FLUSH = "on this platform NumPy cannot be made to flush subnormal numbers, so its bits would differ"
_libm = ctypes.PyDLL("libm.so.6" if sys.platform == "linux" else None) if CAN_FLUSH else None


class FlushToZero:
    """A context in which this thread's arithmetic flushes subnormals. It does nothing unless `CAN_FLUSH`."""

    __slots__ = ("_saved",)

    def __enter__(self) -> None:
        if _CONTROL and _libm:
            self._saved = _Environment()
            _libm.fegetenv(self._saved)
            flushing = _Environment.from_buffer_copy(self._saved)
            flushing[_CONTROL[0]] |= _CONTROL[1]
            try:
                _libm.fesetenv(flushing)
            except KeyboardInterrupt:
                # Python raises it as the call returns, and would then skip __exit__.
                _libm.fesetenv(self._saved)
                raise

    def __exit__(self, *_: object) -> None:
        if _libm:
            _libm.fesetenv(self._saved)


def flushed(values: Array) -> Array:
    """Incoming data, as the kernels would see it."""
    if values.dtype != FLOAT:
        return values
    tiny = np.abs(values) < SMALLEST
    return np.where(tiny, np.copysign(0.0, values), values) if tiny.any() else values
