"""The routes that must give the same bits. The first is the one that the others are compared with."""

import pytest

ROUTES = ["numpy", "simd", "threads", "active", "jax"]

on_every_route = pytest.mark.parametrize("route", ROUTES)
