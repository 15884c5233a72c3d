import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.store import disk
from tests.store.stored_worlds import contents, printed
from tests.worlds import counter, now, valley, world_of

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, limits or links")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "world.zarr"


def at_tick(tick):
    world = world_of(counter())
    world.run(tick)
    return world


# Each child is forked before Zarr has started a thread, and is killed at its n-th use of the file system.
KILL_AT_EVERY_STEP = """
import itertools, os, shutil, signal, sys
import zarr
import cwsrkit as ck
from cwsrkit.store import disk
from tests.worlds import counter, world_of

CHANGES = ("os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir", "os.chmod")
earlier, parent, can_exchange = sys.argv[1:]
if can_exchange == "False":
    disk.exchange = lambda a, b: False
world = world_of(counter())
world.run(2)
for last in itertools.count():
    path = shutil.copytree(earlier, f"{parent}/{last}/world.zarr")
    if not (child := os.fork()):
        steps = itertools.count()

        def step(event, arguments):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (is_write or event in CHANGES) and next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(step)
        world.save(path)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != -signal.SIGKILL:
        print(last)
        sys.exit(status)
"""


@posix_only
@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_kill_at_any_step_of_a_save_leaves_a_whole_store(can_exchange, path, tmp_path):
    at_tick(1).save(path)
    (path / "notes.txt").write_text("mine")
    (steps,) = map(int, printed(KILL_AT_EVERY_STEP, path, tmp_path / "tries", can_exchange))
    found, later = [], at_tick(3)
    for step in range(steps + 1):
        tried = tmp_path / "tries" / str(step) / "world.zarr"
        found.append(now(ck.load(tried), "box.n"))
        if tried.exists():
            assert xr.open_datatree(tried, engine="zarr")["box"]["n"] == found[-1]
        later.save(tried)
        assert (tried / "notes.txt").read_text() == "mine"
        assert not list(tried.parent.glob("*saving*"))
    assert found == sorted(found) and min(found.count(1), found.count(2)) > 5


@posix_only
@pytest.mark.parametrize("limit", [0, 3_000, 200_000])
def test_a_full_disk_leaves_the_earlier_store_whole(limit, path):
    at_tick(1).save(path)
    before = contents(path.parent)
    code = """
import resource, sys
import cwsrkit as ck
from tests.worlds import valley, world_of

world = world_of(valley(50_000))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    world.save(sys.argv[1])
except ck.StoreError as error:
    print(error)
"""
    assert "still whole" in " ".join(printed(code, path, limit))
    assert contents(path.parent) == before


def test_a_disk_that_fills_at_any_flush_leaves_a_whole_store(path, monkeypatch):
    at_tick(1).save(path)
    world, flushes_left, found = at_tick(2), [0], []

    def fsync(descriptor):
        flushes_left[0] -= 1
        if flushes_left[0] < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    while 2 not in found:
        flushes_left[0] = len(found)
        with pytest.raises(ck.StoreError, match="No space left"):
            world.save(path)
        found.append(ck.load(path).tick)
    assert len(found) > 10 and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_saving_again_replaces_the_world_and_keeps_what_else_was_put_there(can_exchange, path, monkeypatch):
    if not can_exchange:
        monkeypatch.setattr(disk, "exchange", lambda a, b: False)
    world_of(valley()).save(path)
    (path / "plots" / "empty").mkdir(parents=True)
    mine = ["notes.txt", "plots/a.png", "towns/price/note"]
    for name in mine:
        (path / name).write_text(name)
    for tick in (1, 2):
        at_tick(tick).save(path)
    assert ck.load(path).tick == 2
    assert [(path / name).read_text() for name in mine] == mine
    assert (path / "plots" / "empty").is_dir() and not (path / "people").exists()
    assert list(xr.open_datatree(path, engine="zarr").children) == ["box"]
    assert os.listdir(path.parent) == [path.name]


def test_a_foreign_file_in_the_way_stops_the_save(path):
    at_tick(1).save(path)
    (path / "towns").write_text("mine")
    before = contents(path.parent)
    with pytest.raises(ck.StoreError, match="towns is not part of the store"):
        world_of(valley()).save(path)
    assert contents(path.parent) == before


@posix_only
def test_an_empty_folder_a_missing_parent_and_a_link_all_serve(path, tmp_path):
    path.mkdir(mode=0o700)
    (tmp_path / "link").symlink_to(path)
    for tick, place in enumerate([path, tmp_path / "a" / "b" / ("c" * 250), tmp_path / "link"]):
        at_tick(tick).save(place)
        assert ck.load(str(place)).tick == tick
    assert (tmp_path / "link").is_symlink() and path.stat().st_mode & 0o777 == 0o700


def test_the_working_folder_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ck.StoreError, match="which the process is in"):
        at_tick(0).save(".")


def test_a_damaged_store_can_be_saved_over(path):
    at_tick(1).save(path)
    (path / "world.npz").unlink()
    at_tick(2).save(path)
    assert ck.load(path).tick == 2


@posix_only
def test_saves_and_loads_at_the_same_time_see_whole_stores(path):
    def save_and_load(world):
        world.save(path)
        return ck.load(path).tick

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, [at_tick(tick) for tick in range(12)])) <= set(range(12))
    assert os.listdir(path.parent) == [path.name]
