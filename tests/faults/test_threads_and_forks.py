"""Several worlds on several threads, and children of a process that is in the middle of something."""

import math
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cwsrkit as ck
from tests.faults.apart import apart, forked, in_long_campaigns, linux_only
from tests.faults.subjects import IS_LONG, SCALE, bank, digest_at, plain

pytestmark = [linux_only, pytest.mark.filterwarnings("ignore:.*fork")]


def all_at_once(routes, rounds):
    """In a new process, so that they also race to load the compilers."""
    sys.setswitchinterval(1e-5)
    for size in range(100, 100 + rounds):
        shared, gate = bank(size), threading.Barrier(2 * len(routes))

        def run(route, model, size=size, gate=gate):
            gate.wait()
            return digest_at(model or bank(size), 12, route)

        with ThreadPoolExecutor(gate.parties) as pool:
            found = set(pool.map(run, routes * 2, [shared] * len(routes) + [None] * len(routes)))
        assert found == {digest_at(shared, 12)}


def test_worlds_on_every_route_at_once():
    apart(all_at_once, ["simd", "threads", "active", "auto", *["numpy", "jax"] * IS_LONG], SCALE)


def test_a_fork_waits_for_a_compiler_that_another_thread_is_in():
    from cwsrkit.process import using_llvm, using_numba

    for using in (using_llvm, using_numba):
        is_in = threading.Event()

        def compile_slowly(using=using, is_in=is_in):
            with using():
                is_in.set()
                time.sleep(0.1)

        threading.Thread(target=compile_slowly).start()
        is_in.wait()
        assert forked(compile_in_child) == digest_at(plain(7), 3)


def compile_in_child():
    with ck.process.using_llvm(), ck.process.using_numba():
        return digest_at(plain(7), 3, "simd")


_inherited = []


def branch_inherited():
    world = _inherited[-1].branch()
    world.run(3, record=[])
    return world.tick, world.digest()


@pytest.mark.parametrize("route", ["threads", "active"])
def test_a_child_can_branch_a_world_that_was_playing(route):
    model = plain(20_000)
    _inherited[:] = [world := ck.World(model, 1, route=route)]
    world.step()
    world.play(math.inf)
    try:
        tick, digest = forked(branch_inherited)
    finally:
        world.pause()
    assert digest == digest_at(model, tick, "simd")


def in_child(route):
    return digest_at(bank(), 12, route)


def fork_while_compiling():
    world = ck.World(bank(20_000), 1)
    while not any(thread.name == "cwsrkit compiler" for thread in threading.enumerate()):
        world.step()
    assert forked(in_child, "active") == in_child("numpy")


@in_long_campaigns
def test_a_fork_during_a_background_compile():
    apart(fork_while_compiling)


@in_long_campaigns
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_spawned_child(method):
    routes = ["threads", "active", "jax", "auto"]
    expected = list(map(in_child, routes))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map_async(in_child, routes).get(200) == expected


def exit_while_playing(route):
    world = ck.World(bank(50_000), 1, route=route)
    world.play(math.inf)
    while world.tick < 3:
        time.sleep(0.01)


@in_long_campaigns
@pytest.mark.parametrize("route", ["threads", "active", "jax", "auto"])
def test_python_can_exit_while_a_world_plays(route):
    apart(exit_while_playing, route)


def test_threads_go_on_alone_if_the_system_refuses_helpers(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    model = plain(300_000)
    assert digest_at(model, 2, ck.Router("threads", workers=40)) == digest_at(model, 2, "simd")
