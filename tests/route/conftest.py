import pytest

from cwsrkit.program.backend import Traits
from cwsrkit.route.memory import LEASES
from tests.route.scripted import Machine


@pytest.fixture
def machine():
    """It has the reference route, which is slow."""
    machine, held = Machine(), set(LEASES)
    machine.add("slow", 0.01, traits=Traits(runs_in_sequence=True, repeats=False))
    yield machine
    assert set(LEASES) <= held, "a lease has leaked"
