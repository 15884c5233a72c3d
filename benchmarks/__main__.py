"""`python -m benchmarks [group ...]` prints a Markdown table. Run nothing else meanwhile."""

import argparse

import jax

from benchmarks import (
    agents,
    commands,
    engines,
    everyday,
    gpu,
    routing,
    rules,
    scales,
    script,
    spaces,
    sweeps,
)
from benchmarks.harness import Row, hardware
from cwsrkit.jax_kernels.devices import first_device

GROUPS = {
    group.__name__: group
    for group in (
        *(rules.small, rules.rules, rules.large, rules.memory, rules.other_sizes, rules.edit, scales.scales),
        *(engines.engines, engines.pending),
        *(spaces.diffusion, spaces.life, spaces.sir),
        *(agents.schelling, agents.flocking, agents.wolf_sheep),
        *(routing.sparse, routing.phases, routing.auto, routing.planning, gpu.gpu),
        *(everyday.cold, everyday.steps, everyday.drought, everyday.questions),
        *(script.text, script.refusals, script.round_trip, commands.commands, commands.tables),
        *(sweeps.sweeps, sweeps.schelling_sweeps, sweeps.sweep_memory, sweeps.intervals),
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("groups", nargs="*", help=f"any of: {', '.join(GROUPS)}")
chosen = parser.parse_args().groups or list(GROUPS)
if unknown := set(chosen) - set(GROUPS):
    parser.error(f"there is no group {min(unknown)!r}")
jax.config.update("jax_enable_x64", True)
# Baselines run on the CPU, except in the group `gpu`.
jax.config.update("jax_default_device", first_device("cpu"))
print(hardware(), end="\n\n")
print(Row("Workload", "cwsrkit", "Baseline", "Result", "Target"), Row(*["---"] * 5), sep="\n")
for name in chosen:
    for row in GROUPS[name]():
        print(row, flush=True)
