"""The routes that a World has. None of them loads its compiler until it is prepared."""

from __future__ import annotations

from cwsrkit.active_kernels.backend import ActiveBackend
from cwsrkit.errors import RouteError
from cwsrkit.jax_kernels.backend import JaxBackend
from cwsrkit.native_kernels.backend import native_backends
from cwsrkit.numpy_kernels.backend import NumpyBackend
from cwsrkit.program.program import Backend
from cwsrkit.route.router import Router


def router_for(route: str | Router) -> Router:
    if not isinstance(route, str | Router):
        raise RouteError(f"route= takes a name such as 'auto', or a ck.Router, not {route!r}.")
    settings = Router(route) if isinstance(route, str) else route
    device = settings.devices[0] if settings.devices else None
    backends: list[Backend] = [
        NumpyBackend(),
        *native_backends(settings.workers),
        ActiveBackend(),
        JaxBackend("jax", device),
        JaxBackend("gpu"),
    ]
    return settings.fresh({backend.name: backend for backend in backends})
