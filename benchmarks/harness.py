"""Timing, agreement checks and the report's rows."""

import importlib.metadata
import os
import platform
import time
from typing import NamedTuple

import numpy as np

REPEATS = 5
_PEERS = ("JAX", "NumPy", "Mesa", "Starsim")


class Row(NamedTuple):
    workload: str
    ours: str
    baseline: str
    result: str
    target: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


def hardware():
    import jax
    import llvmlite.binding
    import psutil

    from cwsrkit.jax_kernels.devices import first_device

    first_device("cpu")
    gpus = sorted({device.device_kind for device in jax.devices() if device.platform != "cpu"})
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name.lower()]}" for name in _PEERS if name.lower() in installed)
    return (
        f"Python {platform.python_version()}, {versions}; {platform.system()}, "
        f"{os.cpu_count()} {llvmlite.binding.get_host_cpu_name()} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {', '.join(gpus) or 'no GPU'}."
    )


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def race(*contenders, repeats=REPEATS):
    """The median seconds of each. They take turns, so that a noisy moment does not favour one."""
    return np.median([[seconds(contender) for contender in contenders] for _ in range(repeats)], axis=0)


def duration(value):
    unit, size = next((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if value >= s)
    return f"{value / (size or 1e-9):.3g} {unit}"


def speedup(workload, ours, peer, theirs, target=None):
    ratio = theirs / ours
    verdict = "" if target is None else f"{target:g}×{'' if ratio >= target else ', **missed**'}"
    return Row(workload, duration(ours), f"{peer} {duration(theirs)}", f"{ratio:.1f}×", verdict)


def limit(workload, ours, baseline, ratio, most):
    return Row(
        workload, ours, baseline, f"{ratio:.2f}×", f"under {most:g}×{'' if ratio < most else ', **missed**'}"
    )


def agree(ours, theirs, share=1.0):
    """A baseline rounds in its own way, which can flip a threshold at all but `share` of the entities."""
    close = np.isclose(np.asarray(ours), np.asarray(theirs), rtol=1e-9, atol=1e-12).mean()
    if close < share:
        raise AssertionError(f"only {close:.4%} of the values agree with the baseline")
