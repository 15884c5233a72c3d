"""Tests see two JAX CPU devices, and keep their measured costs out of the user's cache."""

import os
import tempfile

import pytest

from tests.routes import HAS_GPU

os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
_cache = tempfile.TemporaryDirectory(prefix="cwsrkit-cache-", ignore_cleanup_errors=True)
os.environ.setdefault("CWSRKIT_CACHE", _cache.name)


def pytest_itemcollected(item):
    if hasattr(item, "callspec") and str(item.callspec.params.get("route")) == "gpu":
        item.add_marker(pytest.mark.gpu)
    if item.get_closest_marker("gpu") and not HAS_GPU:
        item.add_marker(pytest.mark.skip(reason="there is no GPU"))
