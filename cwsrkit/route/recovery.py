"""What the router does about each of the fourteen failures. None of them loses work: it stays due."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from cwsrkit.program.backend import Failure
from cwsrkit.program.program import Program
from cwsrkit.route.admission import Admission
from cwsrkit.route.executor import Executor
from cwsrkit.route.planner import Planner
from cwsrkit.route.proposal import Phase


class Scene(NamedTuple):
    """The router's roles, and what failed: no `route`, if none was found."""

    planner: Planner
    admission: Admission
    executor: Executor
    program: Program
    route: str | None
    why: str


def _bar_for_program(scene: Scene) -> None:
    if scene.route:
        scene.admission.barred[scene.route, scene.program] = scene.why


def _bar(scene: Scene) -> None:
    if scene.route:
        scene.admission.barred[scene.route, None] = scene.why
        scene.executor.drop(scene.route)


def _bar_device(scene: Scene) -> None:
    backends = scene.admission.backends
    device = backends[scene.route].traits.device if scene.route else None
    for route, backend in backends.items():
        if route == scene.route or (device is not None and backend.traits.device is device):
            _bar(scene._replace(route=route))


def _shrink(scene: Scene) -> None:
    """The second time, the route goes."""
    if scene.admission.is_cramped:
        _bar_for_program(scene)
    scene.admission.is_cramped = True
    scene.executor.drop()


def _stay(scene: Scene) -> None:
    scene.planner.switching.take_back()


def _start_afresh(scene: Scene) -> None:
    scene.admission.barred.clear()
    scene.executor.drop()


def _revoke_preparing(scene: Scene) -> None:
    scene.executor.preparing = None


class Recovery(NamedTuple):
    """`exit` is how the proposal leaves its life cycle."""

    exit: Phase
    words: str
    act: Callable[[Scene], object] = lambda scene: None


RECOVERIES = {
    Failure.WORLD_STALE: Recovery(Phase.STALE, "propose again from the present state"),
    Failure.RULE_CHANGED: Recovery(
        Phase.STALE, "revoke what is being prepared, and plan for the new rules", _revoke_preparing
    ),
    Failure.CAUSAL_UNKNOWN: Recovery(Phase.REJECTED, "run this program on another route", _bar_for_program),
    Failure.DEADLINE_INFEASIBLE: Recovery(Phase.REJECTED, "plan again, with the latest timings"),
    Failure.PRECISION_VIOLATION: Recovery(Phase.REFUSED_AT_COMMIT, "withdraw the route's certificate", _bar),
    Failure.AUTHORITY_DENIED: Recovery(Phase.REFUSED_AT_COMMIT, "bar the route and its device", _bar_device),
    Failure.CAPACITY_CHANGED: Recovery(
        Phase.RECOVERING, "free every kernel, and take one tick at a time", _shrink
    ),
    Failure.KERNEL_UNSUPPORTED: Recovery(Phase.REJECTED, "do without this kernel", _bar_for_program),
    Failure.INVALID_REPLICA: Recovery(
        Phase.RECOVERING,
        "put the kernel and the state on the device again",
        lambda scene: scene.executor.drop(scene.route),
    ),
    Failure.DEVICE_LOST: Recovery(
        Phase.RECOVERING, "bar the device, and rebuild the state from a checkpoint", _bar_device
    ),
    Failure.SWITCH_UNPROVEN: Recovery(
        Phase.CANCELLED, "stay on the earlier route, and widen the margin", _stay
    ),
    Failure.NO_ADMISSIBLE_ROUTE: Recovery(
        Phase.REJECTED, "free every kernel, and look once more", lambda scene: scene.executor.drop()
    ),
    Failure.COMMIT_REJECTED: Recovery(
        Phase.REFUSED_AT_COMMIT, "discard the result, and take the ticks on another route", _bar_for_program
    ),
    Failure.FALLBACK_UNAVAILABLE: Recovery(
        Phase.RECOVERING, "give the barred routes another chance", _start_afresh
    ),
}
