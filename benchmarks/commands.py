"""How soon the command line answers, and how fast tables are read."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cwsrkit as ck
from benchmarks.harness import agree, duration, limit, race, speedup

THERMOSTAT = str(Path(__file__).parent.parent / "examples" / "thermostat.ws")


def _process(*arguments):
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def commands():
    """Whole processes, in turns."""
    lines = {
        "`cwsrkit --help`": ["--help"],
        "`cwsrkit run thermostat.ws`": ["run", THERMOSTAT],
        "`cwsrkit run thermostat.ws --ticks 20 --explain`": ["run", THERMOSTAT, "--ticks", "20", "--explain"],
    }
    ours = [_process("-m", "cwsrkit", *arguments) for arguments in lines.values()]
    bare, *times = race(_process("-c", "import xarray"), *ours, repeats=7)
    for line, time in zip(lines, times, strict=True):
        yield limit(line, duration(time), f"`import xarray` {duration(bare)}", time / bare, 2)


def _reading(rows, folder):
    values = np.random.default_rng(1).normal(10, 5, (rows, 4)).round(2)
    hours = pd.date_range("1900-01-01", periods=rows, freq="h", name="date")
    path, spelling = Path(folder) / "hours.csv", "%d.%m.%Y %H:%M"
    pd.DataFrame(values, hours, list("abcd")).to_csv(path, sep=";", decimal=",", date_format=spelling)
    found = {}

    def ours():
        found["ours"] = ck.read_table(path)

    def told():
        found["told"] = pd.read_csv(
            path, sep=";", decimal=",", index_col="date", parse_dates=True, date_format=spelling
        )

    times = race(ours, told, repeats=3)
    agree(found["ours"], values)
    agree(found["ours"].index == found["told"].index, True)
    workload = f"`read_table`, {rows:,} rows with decimal commas and day-first dates"
    return speedup(workload, times[0], "pandas, told the format,", times[1])


def tables():
    with tempfile.TemporaryDirectory() as folder:
        for rows in (50_000, 500_000):
            yield _reading(rows, folder)
