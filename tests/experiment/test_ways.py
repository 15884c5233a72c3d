"""However runs are batched, each is the single run."""

import _thread
import threading

import jax
import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.experiment import ways
from cwsrkit.jax_kernels.batch import MappedKernel
from tests.experiment.cases import (
    APPETITES,
    assert_equals_single_runs,
    assert_holds,
    colony,
    decay,
    draining,
    outbreak,
)
from tests.random_models.builder import random_model
from tests.random_models.generator import seeds
from tests.worlds import box, counter, valley, world_of

in_every_way = pytest.mark.parametrize("route", ["numpy", "simd", "threads", "jax"])


@in_every_way
def test_each_run_is_the_single_run_with_that_seed_and_those_parameters(route):
    out = ck.sweep(valley(), 20, params=APPETITES, seeds=[7, 3, -1], route=route)
    assert out["people"]["hunger"].dims == ("appetite", "seed", "tick", "people")
    assert out["people"]["money"].dtype == np.int64
    assert out["towns"]["price"].attrs["units"] == "GBP"
    assert_equals_single_runs(out, valley(), 20, APPETITES, [7, 3, -1])


@pytest.mark.parametrize("route", ["simd", "threads", "jax"])
def test_a_named_route_batches_the_runs_itself(route):
    out = ck.sweep(valley(), 20, seeds=5, route=ck.Router(route, workers=2))
    assert out.attrs["batching"] == f"{route}: 5"


@pytest.mark.gpu
def test_runs_side_by_side_on_a_gpu_are_the_single_runs():
    for m, params in ((valley(), APPETITES), (outbreak(), {"beta": [0.3, 0.9]})):
        out = ck.sweep(m, 20, params=params, seeds=8, route="gpu")
        assert out.attrs["batching"] == f"gpu: {8 * len(*params.values())}"
        assert_equals_single_runs(out, m, 20, params, range(8))


def test_runs_are_the_same_when_the_way_is_chosen_as_they_go():
    betas = {"beta": np.linspace(0.1, 1, 10)}
    out = ck.sweep(outbreak(50), 15, params=betas, seeds=450, record=["town"])
    assert_equals_single_runs(out, outbreak(50), 15, betas, [0, 271, 449], record=["town"])


@pytest.mark.parametrize("route", ["numpy", "threads"])
def test_populations_that_grow_differently_keep_every_id_with_gaps_for_the_absent(route):
    births, record = {"births": [0.0, 0.55]}, ["mice", "box"]
    out = ck.sweep(colony(), 8, params=births, seeds=2, record=record, route=route)
    assert out["box"]["count"].max() > 16
    assert_equals_single_runs(out, colony(), 8, births, [0, 1], record=record)


def test_a_model_that_evolves_does_so_afresh_in_each_run():
    m = decay()
    m.always("feed", m["box.x"].add(ck.uniform(0, 2)))
    m.evolve(m["rate"], minimize=(m["box.x"] - 8) ** 2, step=0.1, window=5)
    firsts = {"first": [1.0, 20.0]}
    assert_equals_single_runs(ck.sweep(m, 30, params=firsts, seeds=2), m, 30, firsts, [0, 1])
    assert world_of(m).run(30)["box"]["x"][-1] > 3


@in_every_way
def test_every_and_until_are_those_of_a_single_run(route):
    m, steps = counter(), {"step": [1, 2, 5]}
    for options in ({"every": 3}, {"every": 2, "until": m["box.n"] >= 12}):
        assert_equals_single_runs(
            ck.sweep(m, 10, params=steps, route=route, **options), m, 10, steps, [0], **options
        )


def test_one_compilation_serves_every_run(monkeypatch):
    from cwsrkit.native_kernels import compiler

    compiled, compile_module = [], compiler.llvm.parse_assembly
    monkeypatch.setattr(compiler.llvm, "parse_assembly", lambda *a: compiled.append(a) or compile_module(*a))
    m, node = box()
    x = node.field("x", 1.0)
    m.always("odd", x.set(abs(x * x - m.param("a", 1.0)) / (ck.floor(x) * x + 7) - ck.sqrt(abs(x)) * x))
    ck.sweep(m, 3, route="simd")
    assert compiled
    compiled.clear()
    ck.sweep(m, 3, params={"a": np.arange(50.0)}, seeds=4, route="simd")
    assert not compiled


@in_every_way
def test_a_run_that_fails_is_reported_with_its_parameters_and_loses_no_other(route):
    m = draining()
    with pytest.warns(UserWarning, match="(?s)1 of 3 runs failed.*drain=1.0, seed=5.*tick 4, rule 'fall'"):
        out = ck.sweep(m, 6, params={"drain": [0.0, 1.0, 0.5]}, seeds=[5], route=route)
    assert out.failures[["drain", "seed"]].values.tolist() == [[1, 5]]
    assert out["box"]["x"].sel(drain=1.0).isnull().all()
    assert_equals_single_runs(out, m, 6, {"drain": [0.0, 0.5]}, [5])


@pytest.mark.parametrize(("family", "seed"), [(family, n) for family in ("basic", "all") for n in seeds(2)])
def test_random_models_give_the_records_and_failures_of_single_runs(family, seed, monkeypatch, recwarn):
    # A run is then taken two ticks at a time, as a long one would be in longer slices.
    monkeypatch.setattr(ways, "_LONGEST", 2)
    recipe, m = random_model(seed, family=family)
    options = {"record": list(recipe.scales), "every": 1 + seed % 3}
    try:
        out = ck.sweep(m, recipe.ticks, seeds=3, route=ck.Router("threads", workers=2), **options)
    except ck.TickError as error:
        out = error.partial
    errors = out.failures.set_index("seed")["error"]
    for own in range(3):
        try:
            single = world_of(m, seed=own).run(recipe.ticks, **options)
        except (ck.TickError, ck.ModelError) as error:
            assert errors[own] == str(error)
        else:
            assert_holds(out.sel(seed=own), single)


def test_a_way_that_was_timed_on_a_few_runs_is_tried_again_on_many(monkeypatch):
    now = [0.0]

    def charge(way, batch_s, run_s):
        def timed(self, block, columns, runs):
            now[0] += bool(runs) * batch_s + len(runs) * run_s
            block.finish(list(runs), 3)
            return []

        monkeypatch.setattr(way, "run", timed)
        monkeypatch.setattr(way, "prepare", lambda self: None)
        monkeypatch.setattr(way, "predicted", lambda self, runs: ways.Cost(0, run_s))

    charge(ways.Native, 1e-3, 1e-6)
    charge(ways.OneAtATime, 0, 1e-4)
    charge(ways.Mapped, 0, 1)
    m, router = decay(), ck.Router(workers=1, clock=lambda: now[0])
    few = [ck.sweep(m, 3, seeds=2, route=router).attrs["batching"] for _ in range(3)]
    assert few == ["simd: 2", "simd: 2", "one at a time: 2"]
    assert ck.sweep(m, 3, seeds=2000, route=router).attrs["batching"] == "simd: 2,000"


def test_an_interrupt_stops_runs_that_would_take_days():
    def interrupted(*arguments):
        threading.Timer(0.05, _thread.interrupt_main).start()
        return share(*arguments)

    share = ways.Native._share
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ways.Native, "_share", interrupted)
        ck.sweep(counter(), 10**14, every=10**13, route="simd")
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("cwsrkit sweep")]


def test_a_device_makes_runs_side_by_side_and_none_is_lost_if_it_runs_out_of_memory(monkeypatch):
    def exhausted(*_):
        raise RuntimeError("RESOURCE_EXHAUSTED")

    # A second CPU device stands in for a GPU.
    router, rates = ck.Router("gpu", devices=jax.devices("cpu")[:2]), {"rate": [0.1, 0.7]}
    for batching in ("gpu: 2", "one at a time: 2"):
        out = ck.sweep(decay(), 5, params=rates, route=router)
        assert out.attrs["batching"] == batching
        assert_equals_single_runs(out, decay(), 5, rates, [0])
        monkeypatch.setattr(MappedKernel, "run", exhausted)
