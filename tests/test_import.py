import subprocess
import sys

HEAVY = {"jax", "numba", "llvmlite", "panel", "zarr", "pint", "lark", "tqdm"}


def test_importing_the_kit_loads_no_heavy_package():
    command = [sys.executable, "-c", "import sys, cwsrkit; print(*sys.modules)"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "cwsrkit" in loaded
    assert loaded & HEAVY == set()
