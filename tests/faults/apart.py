"""Runs a function of a test module in a new interpreter, which a fault may damage, hang or kill."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.subjects import IS_LONG, SCALE

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, limits and /proc")
in_long_campaigns = pytest.mark.skipif(not IS_LONG, reason="set CWSRKIT_FAULTS")
_ROOT = Path(__file__).parents[2]


def started(function, *args, **environment):
    code = f"import {function.__module__} as module; module.{function.__name__}(*{args!r})"
    return subprocess.Popen(
        [sys.executable, "-X", "faulthandler", "-c", code],
        cwd=_ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def apart(function, *args, **environment):
    """What it printed. It must end normally."""
    with started(function, *args, **environment) as process:
        try:
            output = process.communicate(timeout=200 * SCALE)[0]
        finally:
            process.kill()
    assert process.returncode == 0, output
    return output


def forked(function, *args):
    """What it returns in a forked child."""
    import multiprocessing

    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, args).get(timeout=60)
