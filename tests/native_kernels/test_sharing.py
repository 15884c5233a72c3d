import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.native_kernels.compiler import host


def counting(size=300_000, step=1):
    m = ck.Model()
    cells = m.micro("cells", size)
    count = cells.field("count", cells.id)
    m.when("count", ck.sum(count) >= 0, count.add(step))
    return m


def last_count(ticks, route="threads"):
    world = ck.World(counting(), seed=0, route=route)
    world.run(ticks, record=[])
    return int(world.state["cells"]["count"][-1])


def test_worlds_on_several_threads_share_the_workers_and_keep_their_own_results():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(last_count, range(20, 28))) == [299_999 + ticks for ticks in range(20, 28)]


def test_more_workers_than_cores_give_the_same_result():
    assert last_count(20, ck.Router("threads", workers=7)) == 300_019


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_workers_of_its_own():
    assert last_count(5) == 300_004
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(last_count, (7,)).get(timeout=60) == 300_006


def test_a_snapshot_outlives_the_memory_that_later_ticks_reuse():
    world = ck.World(counting(1000), seed=0, route="simd")
    world.run(3, record=[])
    snapshot = world.state["cells"]["count"].values
    for _ in range(10):
        world.run(2, record=[])
    np.testing.assert_array_equal(snapshot, np.arange(1000) + 3)


def test_a_model_that_differs_only_in_its_numbers_compiles_nothing():
    ck.World(counting(1000, step=2), seed=0, route="simd").step()
    shapes = set(host().shapes)
    other = ck.World(counting(1000, step=5), seed=0, route="simd")
    other.step()
    assert set(host().shapes) == shapes
    assert other.state["cells"]["count"][0] == 5
