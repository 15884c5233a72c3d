import pytest

from tests.script.scripts import EXAMPLES
from tests.store.stored_worlds import started

THERMOSTAT = (EXAMPLES / "thermostat.ws").read_text(encoding="utf-8")
# In a process of its own, since a shell takes over the one that makes it.
SESSION = """
import sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
for cell in sys.argv[1:]:
    print("succeeded" if shell.run_cell(cell).success else "failed", end="\\f")
"""


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    session = {
        "import": "import cwsrkit",
        "run": "%%worldscript\n" + THERMOSTAT,
        "results": "print(world.tick, float(out['room/temperature'][-1]), list(model)[-1])",
        "forget": "del get_ipython().magics_manager.magics['cell']['worldscript']",
        "load": "%load_ext cwsrkit",
        "options": "%%worldscript --ticks 3 --seed 7 --route numpy --world w\n" + THERMOSTAT,
        "mistake": "%%worldscript\nScale room\nFeild room.x = 1",
        "kept": "print(w.tick, w.seed, world.tick)",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        process = started(SESSION, *session.values())
    assert process.returncode == 0, process.stderr
    return dict(zip(session, process.stdout.split("\f")[:-1], strict=True))


def test_importing_the_kit_is_enough_to_run_a_cell(cells):
    assert "20 16.5 heat" in cells["results"]


def test_the_extension_loads_and_takes_options(cells):
    assert "3 7 20" in cells["kept"]


def test_a_mistake_fails_the_cell_at_its_own_line_without_a_traceback(cells):
    assert "line 3, column 1" in cells["mistake"] and "Traceback" not in cells["mistake"]
    assert [name for name, output in cells.items() if output.endswith("failed")] == ["mistake"]
