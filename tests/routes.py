"""The routes that must give the same bits. The first is the one that the others are compared with."""

import importlib.util
from pathlib import Path

import pytest

# Asking JAX would open the device in every process that only collects tests.
HAS_GPU = importlib.util.find_spec("jax_plugins") is not None and Path("/dev/nvidiactl").exists()
ROUTES = ["numpy", "simd", "threads", "active", "jax", *["gpu"] * HAS_GPU]

on_every_route = pytest.mark.parametrize("route", ROUTES)
