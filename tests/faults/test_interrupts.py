"""Ctrl-C, wherever it lands."""

import contextlib
import random
import signal
import sys
import time
from pathlib import Path

import pytest

import cwsrkit as ck
from tests.faults.apart import apart, in_long_campaigns, linux_only
from tests.faults.subjects import IS_LONG, SCALE, bank, digest_at, plain
from tests.routes import ROUTES

pytestmark = linux_only


def press_ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def at_a_terminal():
    """A shell starts background jobs with Ctrl-C ignored."""
    before = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.signal(signal.SIGALRM, press_ctrl_c),
    )
    yield
    signal.signal(signal.SIGINT, before[0])
    signal.signal(signal.SIGALRM, before[1])


def interrupted(act, seconds):
    """The interrupt, unless `act` was over first."""
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-6))
            act()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt as interrupt:
        return interrupt


def steps(world, path):
    for _ in range(6):
        world.step()


def save(world, path):
    world.step()
    world.save(path.with_name("world"))


ACTS = {
    "run": lambda world, path: world.run(6),
    "steps": steps,
    "replay": lambda world, path: (world.step(), world.branch(tick=world.tick // 2)),
    "stream": lambda world, path: world.run(3, store=path),
    "save": save,
}
MODELS = {"bank": bank, "evolving": lambda: ck.models.economy(40, 3), "births": ck.models.wolf_sheep}
ON_DISK = ("stream", "save")
CASES = [
    (model, route, act)
    for model in (MODELS if IS_LONG else ["bank"])
    for route in [*ROUTES, "auto"]
    for act in ACTS
    if IS_LONG or route == "auto" or (route != "jax" and act not in ON_DISK)
]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore:coroutine")
@pytest.mark.parametrize(("name", "route", "act"), CASES)
def test_after_any_interrupt_a_world_goes_on_as_if_there_had_been_none(name, route, act, tmp_path):
    model, luck = MODELS[name](), random.Random(0)
    world = ck.World(model, 1, route=route)
    for warm_up in "ab":
        began = time.perf_counter()
        ACTS[act](world, tmp_path / warm_up)
        length = time.perf_counter() - began
    for turn in range(SCALE * (2 if act in ON_DISK else 10)):
        start, path = world.tick, tmp_path / str(turn)
        interrupt = interrupted(lambda path=path: ACTS[act](world, path), luck.random() * length)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if hasattr(interrupt, "partial"):
            for scale in interrupt.partial.children.values():
                assert "tick" not in scale.dims or list(scale.tick) == list(range(start, world.tick + 1))
        if act == "save":
            assert ck.load(path.with_name("world")).tick <= world.tick
    assert world.digest() == digest_at(model, world.tick)
    assert world.branch(tick=world.tick // 2).digest() == digest_at(model, world.tick // 2)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_an_interrupt_after_the_last_tick_still_gives_the_records(is_streamed, tmp_path, monkeypatch):
    world, record_tree = ck.World(plain(), 1, route="numpy"), ck.runtime.results.record_tree

    def labelled(*args):
        if world.tick == 5:
            press_ctrl_c()
        return record_tree(*args)

    monkeypatch.setattr(ck.runtime.results, "record_tree", labelled)
    with pytest.raises(KeyboardInterrupt) as caught:
        world.run(5, store=tmp_path / "records" if is_streamed else None)
    assert list(caught.value.partial["cells"].tick) == list(range(6))


@pytest.mark.parametrize("route", ["simd", "active"])
def test_a_step_runs_no_finaliser_in_which_an_interrupt_would_be_dropped(route):
    world, called = ck.World(plain(), 1, route=route), set()
    steps(world, None)
    sys.setprofile(
        lambda frame, *_: called.add(
            (Path(ck.__file__).parent in Path(frame.f_code.co_filename).parents, frame.f_code.co_name)
        )
    )
    try:
        steps(world, None)
    finally:
        sys.setprofile(None)
    assert (True, "step") in called and (True, "__del__") not in called


class _InterruptAtImport:
    def __init__(self, names):
        self.names = set(names)

    def find_spec(self, name, *_):
        if name in self.names:
            self.names.remove(name)
            press_ctrl_c()


def load_under_interrupts(route, modules, folder):
    path = Path(folder) / "last"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    world, importer = ck.World(bank(), 1, route=route), _InterruptAtImport(modules)
    sys.meta_path.insert(0, importer)
    for _ in modules:
        with contextlib.suppress(KeyboardInterrupt):
            save(world, path)
    assert not importer.names
    world.run(10 - world.tick)
    world.save(path)
    assert ck.load(path).digest() == digest_at(bank(), 10)


@pytest.mark.parametrize("route", ["simd", pytest.param("active", marks=in_long_campaigns)])
def test_an_interrupt_while_a_library_loads_does_not_break_it(route, tmp_path):
    modules = ["llvmlite.binding.module", "numba.core.types.misc", "numba.np.arraymath", "zarr.core.group"]
    apart(load_under_interrupts, route, modules, str(tmp_path))
