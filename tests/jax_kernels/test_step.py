import subprocess
import sys

import jax
import numpy as np

import cwsrkit as ck
from cwsrkit.jax_kernels.step import Carry, step_of


def final_total(ticks):
    """As a function of the rate: the total of a decay, and whether a tick failed."""
    m = ck.Model()
    rate = m.param("rate", 0.1)
    x = m.micro("cells", 5).field("x", np.arange(1.0, 6.0))
    m.always("decay", x.set(x * ck.exp(-rate)))
    lowered, state = ck.World(m, seed=0)._timeline.now
    step, data = step_of(lowered.plain)

    def run(value):
        start = Carry(np.int64(0), dict(state.moving), np.bool_(False))
        end, _ = jax.lax.scan(lambda now, _: step(data, {"rate": value}, now), start, length=ticks)
        return end.moving["cells.x"].sum(), end.halted

    return run


def test_the_step_has_the_derivative_of_what_it_computes():
    with jax.enable_x64(True):
        slope, _ = jax.grad(final_total(4), has_aux=True)(0.3)
        np.testing.assert_allclose(slope, -4 * 15 * np.exp(-4 * 0.3), rtol=1e-12)


def test_mapped_over_parameters_only_the_run_that_overflows_is_marked_as_failed():
    with jax.enable_x64(True):
        totals, halted = jax.vmap(final_total(4))(np.array([0.5, -400.0]))
        np.testing.assert_allclose(totals[0], 15 * np.exp(-2.0), rtol=1e-12)
        assert halted.tolist() == [False, True]


def test_the_jax_route_runs_on_the_chosen_device_and_leaves_jax_in_32_bits():
    code = """
import jax
jax.config.update("jax_num_cpu_devices", 2)
import cwsrkit as ck
m = ck.Model()
x = m.micro("cells", 3).field("x", 0.1)
m.always("grow", x.add(0.2))
world = ck.World(m, route=ck.Router("jax", devices=jax.devices()[1:]))
world.run(1)
device = world._timeline.state.moving.arrays["cells.x"].device
print(device.id, float(world.state["cells"]["x"][0]), jax.numpy.ones(1).dtype)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["1", str(0.1 + 0.2), "float32"]
