import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from cwsrkit.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
FILES = {
    # Each tick adds the day's rain times `share`.
    "tank.ws": """
Model tank dt="1D" start="2024-01-01"
Scale tank level=macro
Param share = 1.0
Input tank.rain = "rain.csv"
Field tank.level = 0.0
When [fill] tank.rain >= 0:
    tank.level += share * tank.rain
""",
    "rain.csv": "date,mm\n2024-01-01,1\n2024-01-02,2\n2024-01-03,4\n",
    "towns.ws": """
Scale land level=macro
Scale towns level=meso size=["=1+1", "17"] within=land
Field land.years = 0
Field towns.size = [1, 5]
Field towns.luck = 0.0
When [age] land.years >= 0:
    land.years += 1
When [grow] towns.size > 2:
    towns.size += 1
    towns.luck += uniform(0, 1)
""",
    # It divides by zero when the count reaches `limit`.
    "fuse.ws": """
Scale box level=macro
Param limit = 3
Field box.count = 0
Field box.ratio = 0.0
When [burn] box.count >= 0:
    box.count += 1
    box.ratio += 1 / (limit - box.count)
""",
}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def digest(self):
        assert self.code == 0, self.err
        return self.out.split()[-1]


@pytest.fixture
def kit(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with some models."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return lambda line: Outcome(main(shlex.split(line)), *capsys.readouterr())
