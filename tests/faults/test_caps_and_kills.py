"""A real cap on memory or on the size of files, and a process that is killed at a random moment."""

import contextlib
import itertools
import random
import time
from pathlib import Path

import psutil
import pytest
import xarray as xr

import cwsrkit as ck
from tests.faults.apart import apart, in_long_campaigns, linux_only, started
from tests.faults.subjects import SCALE, bank, digest_at

pytestmark = linux_only


@contextlib.contextmanager
def capped(name, most):
    import resource

    limit = getattr(resource, name)
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (most, before[1]))
    # The kit looks at the free memory only so often.
    time.sleep(0.06)
    try:
        yield
    finally:
        resource.setrlimit(limit, before)
        time.sleep(0.06)


def run_short_of_memory(route, size, spares_mb):
    model = ck.Model()
    heat = model.micro("cells", size).field("heat", 1.0)
    model.always("warm", heat.add(ck.mean(heat)))
    expected = digest_at(model, 3, route)
    for spare_mb in spares_mb:
        world = ck.World(model, 1, route=route)
        with capped("RLIMIT_AS", psutil.Process().memory_info().vms + spare_mb * 10**6):
            try:
                world.run(3, record=[])
                print("ran")
            except ck.RouteError as error:
                assert "memory" in str(error) and f"still at tick {world.tick}" in str(error)
                print("refused")
        world.run(3 - world.tick, record=[])
        assert world.digest() == expected


@pytest.mark.parametrize(
    "route",
    ["threads", *(pytest.param(name, marks=in_long_campaigns) for name in ("numpy", "active", "auto"))],
)
def test_under_a_memory_cap_a_run_ends_or_is_refused_and_the_world_is_whole(route):
    output = apart(
        run_short_of_memory, route, 2_000_000, [3, 20, 2000], MALLOC_MMAP_THRESHOLD_="131072"
    ).split()
    assert output[0] == "refused" and output[-1] == "ran"


def swept(store):
    return ck.sweep(bank(), 30, params={"fee": [1, 2, 3]}, seeds=10, record="savers.cash", store=store)


def run_on_a_full_disk(folder):
    expected = digest_at(bank(), 12), digest_at(ck.models.schelling(8, 40), 3, "simd")
    with capped("RLIMIT_FSIZE", 2000):
        assert digest_at(bank(), 12, "active") == expected[0]
        digest_at(ck.models.schelling(9, 40, radius=2), 3, "simd")
        with pytest.raises(ck.StoreError):
            swept(Path(folder) / "sweep")
    xr.testing.assert_equal(swept(Path(folder) / "sweep")["savers"]["cash"], swept(None)["savers"]["cash"])


@in_long_campaigns
def test_a_full_disk_stops_no_compile_and_a_sweep_resumes_after_it(tmp_path):
    apart(run_on_a_full_disk, str(tmp_path), NUMBA_CACHE_DIR=str(tmp_path), CWSRKIT_CACHE=str(tmp_path))


def work_until_killed(folder, route):
    world = ck.World(bank(), 1, route=route)
    world.run(1)
    world.save(Path(folder) / "world")
    print("ready", flush=True)
    for turn in itertools.count():
        world.run(5, store=Path(folder) / f"records{turn}")
        world.save(Path(folder) / "world")
        swept(Path(folder) / f"sweep{turn}")


@in_long_campaigns
@pytest.mark.parametrize("seed", range(SCALE))
def test_what_a_killed_process_leaves_is_whole_or_says_that_it_is_not(seed, tmp_path):
    with started(work_until_killed, str(tmp_path), ["auto", "threads", "active"][seed % 3]) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(random.Random(seed).uniform(0, 2))
        process.kill()
    world = ck.load(tmp_path / "world")
    assert world.digest() == digest_at(bank(), world.tick)
    world.save(tmp_path / "world")
    assert not list(tmp_path.glob(".world*"))
    for records in tmp_path.glob("records*"):
        with contextlib.suppress(ck.StoreError):
            cash = ck.open_records(records)["savers"]["cash"]
            world.run(5, record=[])
            assert (cash == world.history("savers.cash", slice(int(cash.tick[0]), int(cash.tick[-1])))).all()
    for store in tmp_path.glob("sweep*"):
        xr.testing.assert_equal(swept(store)["savers"]["cash"], swept(None)["savers"]["cash"])
