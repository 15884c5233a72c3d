"""Prints the routing study as Markdown tables. Run nothing else meanwhile."""

import argparse

import jax

from benchmarks import pages
from benchmarks.harness import hardware
from benchmarks.study import arms, crossover, negatives
from benchmarks.study.workloads import WORKLOADS

PAGE = "routing-study.md"


def show(title, table):
    def text(value):
        return (
            f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
            if isinstance(value, float)
            else str(value)
        )

    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    markdown = "\n".join(f"| {' | '.join(map(text, row))} |" for row in rows)
    print(f"\n## {title}\n\n{markdown}", flush=True)
    if given.write:
        pages.write(PAGE, title.lower(), markdown)


parser = argparse.ArgumentParser(prog="python -m benchmarks.study", description=__doc__)
options = parser.add_mutually_exclusive_group()
options.add_argument(
    "--only", action="append", choices=[item.name for item in WORKLOADS], help="one workload"
)
options.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
given = parser.parse_args()
jax.config.update("jax_num_cpu_devices", 2)
print(hardware())
if given.write:
    pages.write(PAGE, "hardware", hardware())
table = arms.results(given.only)
show("Verdicts", arms.verdicts(table))
show("Every arm", table)
if not given.only:
    show("Crossover", crossover.crossover())
    show("Negative cases", negatives.negatives(table))
