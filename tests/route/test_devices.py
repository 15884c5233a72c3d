"""The `gpu` route, on a second CPU device and, where there is one, on a GPU."""

import jax
import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.jax_kernels import probe, step
from cwsrkit.jax_kernels.devices import Residence
from tests.routes import HAS_GPU
from tests.worlds import bits, valley, world_of


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def devices(request):
    return (
        jax.devices("cpu")[:2]
        if request.param == "stand-in"
        else [jax.devices("cpu")[0], *jax.devices("gpu")]
    )


def digest_after(model, ticks):
    world = world_of(model)
    world.run(ticks, record=[])
    return world.digest()


def lose_device(world):
    for array in world._timeline.state.moving.arrays.values():
        array.delete()


def drifting(size):
    m = ck.Model()
    x = m.micro("nodes", size).field("x", ck.uniform(0, 1))
    m.always("drift", x.add(m.param("rate", 0.25)))
    m.macro("all").derived("mean", ck.mean(x))
    return m


def test_the_state_moves_between_devices_and_keeps_its_bits(devices):
    world = world_of(valley(), ck.Router("jax", devices=devices))
    for route, device in [("jax", devices[0]), ("gpu", devices[1]), ("jax", devices[0])]:
        world.router.use(route)
        world.run(7, record=[])
        assert world._timeline.state.moving.arrays["people.hunger"].devices() == {device}
    assert world.digest() == digest_after(valley(), 21)
    assert ("standing in" in world.router.log["device"][1]) == (devices[1].platform == "cpu")


@pytest.mark.parametrize(("resident", "copies"), [(True, 0), (False, 2)])
def test_a_resident_state_does_not_cross_again(devices, resident, copies):
    world = world_of(drifting(10_000), ck.Router("gpu", devices=devices, resident=resident))
    world.step()
    before = world.router.log["bytes_moved"].sum()
    for _ in range(5):
        world.step()
    assert world.router.log["bytes_moved"].sum() - before == 5 * copies * 80_000


def test_only_what_is_recorded_comes_back(devices):
    world = world_of(drifting(100_000), ck.Router("gpu", devices=devices, batch_s=100))
    means = world.run(50, record=["all.mean"])["all"]["mean"].values
    np.testing.assert_allclose(np.diff(means), 0.25)
    # The state went up once, and came down once, for the audit of the first tick.
    assert world.router.log["bytes_moved"].sum() < 2.5 * 800_000


@pytest.mark.parametrize("first_use", ["digest", "run"])
def test_a_lost_device_is_rebuilt_from_a_checkpoint_and_the_log(devices, first_use):
    worlds = [world_of(valley(), route) for route in (ck.Router("gpu", devices=devices), "numpy")]
    for world in worlds:
        world.run(5, record=[]), world.set("appetite", 0.25), world.set("people.money", 3, people=2)
        world.step(), world.step()
    lose_device(worlds[0])
    if first_use == "run":
        with pytest.raises(ck.RouteError, match="failed"):
            worlds[0].step()
        assert "device lost" in set(worlds[0].router.failures["failure"])
        worlds[0].router.use("auto")
        for world in worlds:
            world.run(4)
    assert worlds[0].digest() == worlds[1].digest()


def test_a_device_without_room_is_refused_by_the_memory_gate(devices, monkeypatch):
    monkeypatch.setattr(Residence, "free_bytes", lambda self: 2e6)
    world = world_of(drifting(1000), ck.Router("gpu", devices=devices, reserve_mb=1.99))
    with pytest.raises(ck.RouteError, match="memory gate: it needs up to .* on the"):
        world.step()
    assert world.tick == 0


def test_a_device_whose_arithmetic_differs_gets_no_certificate(devices, monkeypatch):
    monkeypatch.setattr(probe, "differing", probe.differing.__wrapped__)
    assert probe.differing(devices[1], step.Dialect(off_cpu=True)) == []
    monkeypatch.setattr(step, "SMALLEST", 1e-200)
    with pytest.raises(ck.RouteError, match="precision gate: .* other bits in add, sub, mul, div"):
        world_of(valley(), ck.Router("gpu", devices=devices)).step()


def test_subnormal_results_are_flushed_as_on_the_cpu(devices):
    m = ck.Model()
    nodes = m.micro("nodes", 64)
    x, y = nodes.field("x", ck.uniform(-1e-300, 1e-300)), nodes.field("y", ck.uniform(-1e-307, 1e-307))
    m.always("fade", x.set(x * 0.01), y.set((y - x) / 1.5 + ck.sum(y) * 0.01))
    found = world_of(m, ck.Router("gpu", devices=devices)).run(12)["nodes"]
    expected = world_of(m).run(12)["nodes"]
    assert not found["x"][-1].any()
    assert [bits(found[name]) for name in "xy"] == [bits(expected[name]) for name in "xy"]


def test_floats_that_meet_through_a_pointer_are_added_in_row_order(devices):
    m, values = ck.Model(), np.random.default_rng(0).normal(size=5000) * 10.0 ** (np.arange(5000) % 12)
    shops, people = m.meso("shops", 3), m.micro("people", 5000)
    shop, total = people.ref("shop", shops, np.arange(5000) % 3), shops.field("total", 0.0)
    m.always("count", total.set(ck.sum(people.field("spent", values), by=shop)))
    world = world_of(m, ck.Router("gpu", devices=devices))
    world.step(), world.step()
    assert world.state["shops"]["total"].values.tolist() == [np.cumsum(values[k::3])[-1] for k in range(3)]


def test_a_procedure_runs_on_the_host_in_the_middle_of_a_tick_on_the_device(devices):
    model = ck.models.mod(procedure=True, residents=200)
    world = world_of(model, ck.Router("gpu", devices=devices))
    world.run(30, record=[])
    assert world.digest() == digest_after(model, 30)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ck.models.__all__)
def test_every_gallery_model_gives_the_same_bits_on_a_gpu(name):
    model = getattr(ck.models, name)()
    world = world_of(model, "gpu")
    world.run(40, record=[])
    assert world.digest() == digest_after(model, 40)


def test_devices_that_the_user_left_out_are_refused():
    with pytest.raises(ck.RouteError, match="authority gate: devices= does not allow the gpu"):
        world_of(valley(), ck.Router("gpu", devices="cpu")).step()


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_without_a_gpu_the_route_says_what_is_missing():
    with pytest.raises(ck.RouteError, match=r"backend gate: JAX (has no GPU plugin|finds no gpu)"):
        world_of(valley(), "gpu").step()
