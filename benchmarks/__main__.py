"""`python -m benchmarks [group ...]` prints Markdown tables. Run nothing else meanwhile."""

import argparse

import jax

from benchmarks import (
    agents,
    commands,
    dashboard,
    engines,
    everyday,
    gpu,
    growth,
    pages,
    routing,
    rules,
    scales,
    script,
    spaces,
    sweeps,
)
from benchmarks.harness import Row, hardware
from cwsrkit.jax_kernels.devices import first_device

TABLES = {
    "rules": (
        *(rules.small, rules.rules, rules.large, rules.memory, rules.many_fields, rules.other_sizes),
        *(rules.edit, scales.scales),
    ),
    "engines": (engines.engines, engines.pending),
    "spaces": (spaces.diffusion, spaces.life, spaces.sir),
    "agents": (agents.schelling, agents.flocking, agents.wolf_sheep),
    "routing": (routing.sparse, routing.phases, routing.auto, routing.planning),
    "everyday": (everyday.cold, everyday.steps, everyday.drought, everyday.questions),
    "text": (script.text, script.refusals, script.round_trip, commands.commands, commands.tables),
    "experiments": (sweeps.sweeps, sweeps.schelling_sweeps, sweeps.sweep_memory, sweeps.intervals),
    "dashboard": (dashboard.served, dashboard.lab, dashboard.watched, dashboard.frames),
    "growth": (growth.growth,),
    "gpu": (gpu.gpu,),
}
GROUPS = {group.__name__: group for groups in TABLES.values() for group in groups}
HEADER = [Row("Workload", "cwsrkit", "Baseline", "Result", "Target"), Row(*["---"] * 5)]


def measured(name):
    for row in GROUPS[name]():
        print(row, flush=True)
        yield str(row)


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("groups", nargs="*", help=f"any of: {', '.join(GROUPS)}")
parser.add_argument("--write", action="store_true", help="rewrite the groups' whole tables in the docs")
given = parser.parse_args()
chosen = set(given.groups or GROUPS)
if unknown := chosen - set(GROUPS):
    parser.error(f"there is no group {min(unknown)!r}")
jax.config.update("jax_enable_x64", True)
# Baselines run on the CPU, except in the group `gpu`.
jax.config.update("jax_default_device", first_device("cpu"))
print(hardware(), "", *HEADER, sep="\n")
for table, groups in TABLES.items():
    names = [group.__name__ for group in groups]
    if chosen.isdisjoint(names):
        continue
    rows = [row for name in names if given.write or name in chosen for row in measured(name)]
    if given.write and rows:
        pages.write("benchmarks.md", table, "\n".join([*map(str, HEADER), *rows]))
        pages.write("benchmarks.md", "gpu hardware" if table == "gpu" else "hardware", hardware())
