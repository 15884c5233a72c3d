import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import cwsrkit as ck
from cwsrkit.cli import lab
from cwsrkit.cli.main import COMMANDS, parser

ROOT = Path(__file__).parents[2]


def test_version_and_usage(kit):
    assert kit("--version") == (0, f"cwsrkit {ck.__version__}\n", "")
    assert kit("help why") == kit("why --help")
    assert kit("")[:2] == (2, "")
    assert "Did you mean 'resume'" in kit("resum x").err
    assert "cwsrkit run thermostat.ws" in kit("thermostat.ws").err


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_that_parse(kit, command):
    code, out, _ = kit(f"{command} --help")
    examples = re.findall(r"^  cwsrkit (.+?)(?: > .*| -- .*| --help)?$", out, re.M)
    assert code == 0 and len(examples) >= 2
    for example in set(examples) - {"run"}:
        assert parser().parse_args(shlex.split(example)).execute


def test_the_manuals_sessions_print_what_they_show(kit):
    page = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    shown = re.findall(r"^\$ cwsrkit (.+)\n((?:(?!\$ |```).*\n)*)", page, re.M)
    assert len(shown) >= 5
    for line, text in shown:
        _, out, err = kit(line)
        pattern = re.escape(text).replace(re.escape("…"), ".*")
        assert re.fullmatch(pattern, out + err, re.S), out + err


def test_a_real_process_loads_little_and_ends_quietly_when_its_reader_does(tmp_path):
    thermostat = ROOT / "examples" / "thermostat-zh.ws"
    command = [sys.executable, "-X", "importtime", "-m", "cwsrkit", "run", thermostat, "--route", "numpy"]
    with (tmp_path / "err").open("w") as errors:
        process = subprocess.Popen(
            [*command, "-t", "9000", "-o", "-"], stdout=subprocess.PIPE, stderr=errors, cwd=ROOT
        )
    with process:
        assert process.stdout.readline().decode().strip() == "tick,温度,目标温度"
        process.stdout.close()
    lines = (tmp_path / "err").read_text().splitlines()
    assert process.returncode == 141
    assert [line for line in lines if not line.startswith("import time:")] == []
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "lark" in loaded
    assert not loaded & {"jax", "numba", "panel", "zarr", "openpyxl", "netCDF4", "distributed", "tqdm"}


def test_check_goes_through_every_file(kit):
    Path("bad.ws").write_text("Scale room level=macro\nField rom.heat = 1.0\n")
    code, out, err = kit("check bad.ws thermostat.ws")
    assert (code, out) == (1, "thermostat.ws: ok, with 1 scale, 2 fields, 1 rule\n")
    assert all(part in err for part in ("bad.ws", "Field rom.heat", "'room'"))
    assert "share * tank.rain" in kit("check tank.ws --verbose").out


def test_why_runs_a_model_as_far_as_it_must(kit):
    assert "'heat' did not fire at tick 9: its strength, 0.35," in kit("why thermostat.ws heat -t 9").out
    assert "from 6 to 14" in kit("why tank.ws tank.level -t 2024-01-03 -p share=2").out
    assert "What led to tank.level = 3" in kit("why tank.ws tank.level -t 2 --chain").out
    assert "Name one: --entity towns=" in kit("why towns.ws grow").err


def test_why_explains_the_step_that_fails(kit):
    code, out, err = kit("why fuse.ws burn -t 3")
    assert code == 0 and "at tick 3" in out and "warning" in err


def test_why_asks_a_saved_world(kit):
    kit("run towns.ws -t 4 --save w.zarr")
    assert kit("why w.zarr grow -e towns=17").out.startswith("Rule 'grow' fired at towns='17', tick 3")
    assert kit("why w.zarr grow -e towns=17 --seed 2").code == 2


def test_resume_gives_the_unbroken_run_and_saves_only_when_told(kit):
    whole = kit("run towns.ws -s 3 -t 7").digest
    kit("run towns.ws -s 3 -t 4 --save w.zarr")
    assert kit("resume w.zarr -t 3").digest == whole
    assert kit("resume w.zarr -t 3 --save w.zarr").code == 1
    assert kit("run towns.ws --save w.zarr").code == 1
    assert ck.load("w.zarr").tick == 4
    kit("resume w.zarr -t 3 --in-place")
    assert ck.load("w.zarr").digest() == whole


def test_resume_takes_new_parameters_and_longer_inputs(kit):
    kit("run tank.ws --save w.zarr")
    Path("more.csv").write_text(Path("rain.csv").read_text() + "2024-01-04,8\n")
    out = kit("resume w.zarr -i rain=more.csv -p share=10 -r tank.level -o -").out
    assert out.splitlines()[1:] == ["3,2024-01-04,7.0", "4,2024-01-05,87.0"]


def test_resume_takes_procedures_from_the_gallery(kit):
    size = "-p size=6 -p agents=9"
    kit(f"run schelling {size} -p alike=2 -t 0 --save w.zarr")
    assert "Repeat the --param" in kit("resume w.zarr").err
    assert re.search(r"alike +5", kit(f"resume w.zarr {size} -p alike=5 -t 0").out)


def test_records_are_not_a_world(kit):
    kit("run tank.ws -o out.zarr")
    assert "--save" in kit("resume out.zarr").err


def test_lab_copies_the_tutorials_and_overwrites_nothing(kit):
    notebooks = sorted(file.name for file in (ROOT / "tutorials").glob("*.ipynb"))
    Path("course").mkdir()
    Path("course", notebooks[0]).write_text("my notes")
    assert "kept the 1 already there" in kit("lab course --copy-only").err
    assert Path("course", notebooks[0]).read_text() == "my notes"
    for name in notebooks[1:]:
        assert Path("course", name).read_bytes() == (ROOT / "tutorials" / name).read_bytes()


def test_lab_opens_the_first_of_a_wheels_tutorials(kit, monkeypatch, tmp_path):
    (tmp_path / "site" / "tutorials").mkdir(parents=True)
    for name in ("02.ipynb", "01.ipynb"):
        (tmp_path / "site" / "tutorials" / name).write_text("{}")
    monkeypatch.setattr(ck, "__file__", str(tmp_path / "site" / "__init__.py"))
    launched = []
    monkeypatch.setattr(lab, "launch", launched.extend)
    assert kit("lab -- --no-browser").code == 0
    folder = tmp_path.resolve() / "cwsrkit-tutorials"
    assert launched == [f"--ServerApp.root_dir={folder}", str(folder / "01.ipynb"), "--no-browser"]
