"""Prints the routing study as Markdown tables. Run nothing else meanwhile."""

import argparse

import jax

from benchmarks.harness import hardware
from benchmarks.study import arms, crossover, negatives
from benchmarks.study.workloads import WORKLOADS


def show(title, table):
    def text(value):
        return (
            f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
            if isinstance(value, float)
            else str(value)
        )

    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n## {title}\n", *(f"| {' | '.join(map(text, row))} |" for row in rows), sep="\n", flush=True)


parser = argparse.ArgumentParser(prog="python -m benchmarks.study", description=__doc__)
parser.add_argument(
    "--only", action="append", choices=[item.name for item in WORKLOADS], help="one workload's arms"
)
only = parser.parse_args().only
jax.config.update("jax_num_cpu_devices", 2)
print(hardware())
table = arms.results(only)
show("Verdicts", arms.verdicts(table))
show("Every arm", table)
if not only:
    show("Crossover", crossover.crossover())
    show("Negative cases", negatives.negatives(table))
