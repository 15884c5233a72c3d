"""What is on disk may change the speed, and nothing else."""

import os
import subprocess
import sys

import pytest

from cwsrkit.route import cost_files, costs
from tests.worlds import valley, world_of

KEY = ("a program", 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CWSRKIT_CACHE", str(tmp_path))
    return tmp_path / "costs"


def recalled(key=KEY):
    experience = costs.Experience(key)
    experience.recall()
    return experience.timing("simd", 1.0)


def measure():
    experience = costs.Experience(KEY)
    for _ in range(3):
        experience.add("simd", 100, 0.25)


def test_a_measurement_is_remembered_by_a_later_process_for_the_same_key_only(monkeypatch):
    measure()
    assert (recalled().tick_s, recalled().source) == (0.0025, "remembered")
    assert recalled(("another program", 1)).source == "predicted"
    monkeypatch.setattr(cost_files, "_machine", lambda: "other hardware, or other versions")
    assert recalled().source == "predicted"


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b'{"simd": 0.00',
        b"\xff\xfe\x00",
        b"[1]",
        b'{"simd": "fast"}',
        b'{"simd": NaN}',
        b'{"simd": -1}',
        b"[" * 10**5,
    ],
    ids=range(8),
)
def test_a_damaged_file_is_as_if_it_were_not_there_and_is_mended(folder, text):
    measure()
    (file,) = folder.iterdir()
    file.write_bytes(text)
    assert recalled().source == "predicted"
    measure()
    assert recalled().source == "remembered"


def test_an_old_file_is_ignored(folder):
    measure()
    os.utime(next(folder.iterdir()), (0, 0))
    assert recalled().source == "predicted"


def test_a_folder_that_cannot_be_written_to_loses_only_the_memory(folder):
    folder.write_text("a file where the folder should be, which stops even the superuser")
    measure()
    assert recalled().source == "predicted"


def test_a_file_that_lies_changes_no_bit_and_is_overruled(monkeypatch):
    monkeypatch.setattr(cost_files, "read", lambda key: {"numpy": 1e-12, "simd": 10.0, "threads": 10.0})
    monkeypatch.setattr("cwsrkit.route.admission._WORTH_RECALLING_S", 0)
    worlds = [world_of(valley(77), route) for route in ("auto", "numpy")]
    for world in worlds:
        world.run(500, record=[])
    assert worlds[0].digest() == worlds[1].digest()
    router = worlds[0].router
    assert router.log["route"][0] == "numpy"
    assert router.candidates.set_index("route").loc["numpy", "evidence"] != "remembered"


def test_two_processes_that_share_the_cache_never_see_a_torn_file(folder):
    code = """
import sys
from cwsrkit.route import cost_files
for _ in range(200):
    cost_files.write("shared", dict.fromkeys(map(str, range(500)), float(sys.argv[1])))
    found = cost_files.read("shared")
    assert len(found) == 500 and len(set(found.values())) == 1
"""
    processes = [subprocess.Popen([sys.executable, "-c", code, tick_s]) for tick_s in ("1", "2")]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(list(folder.iterdir())) == 1
