"""The routes that a World has. None of them loads its compiler until it is prepared."""

from __future__ import annotations

import dataclasses

from cwsrkit.active_kernels.backend import ActiveBackend
from cwsrkit.errors import RouteError
from cwsrkit.jax_kernels.backend import jax_backends
from cwsrkit.native_kernels.backend import native_backends
from cwsrkit.numpy_kernels.backend import NumpyBackend
from cwsrkit.program.backend import Backend
from cwsrkit.route.router import Router
from cwsrkit.route.settings import Settings

_AUTO = Router()


def _backends(settings: Settings) -> dict[str, Backend]:
    """The reference comes first, and then the others by the time that they take to prepare."""
    backends: list[Backend] = [
        NumpyBackend(),
        *native_backends(settings.workers),
        ActiveBackend(),
        *jax_backends(settings.devices, settings.resident),
    ]
    return {backend.name: backend for backend in backends}


def router_for(route: str | Router) -> Router:
    if not isinstance(route, str | Router):
        raise RouteError(f"route= takes a name such as 'auto', or a ck.Router, not {route!r}.")
    if isinstance(route, str):
        return _AUTO.fresh(_backends, route=route)
    # Its settings may have been assigned to since it was made.
    Settings(**{field.name: getattr(route, field.name) for field in dataclasses.fields(Settings)})
    return route.fresh(_backends)
