"""Where the best fixed route changes, by size and activity."""

import pandas as pd

import cwsrkit as ck
from benchmarks.harness import duration
from benchmarks.routing import fixed_routes, tick_seconds, tides

SIZES = (1_000, 10_000, 100_000, 1_000_000, 10_000_000)
SHARES = (0.001, 0.01, 0.1, 1.0)


def crossover():
    """Each cell has the fastest route, its tick, and its lead over the next."""
    rows = []
    for nodes in SIZES:
        row = {"nodes": f"{nodes:,}"}
        for share in SHARES:
            m = tides(nodes, share, False)
            paces = sorted(
                (tick_seconds(ck.World(m, 0, route=route), 0.06), route) for route in fixed_routes()
            )
            (best_s, best), (next_s, second) = paces[:2]
            row[f"{share:.1%} active"] = f"{best} {duration(best_s)}, {next_s / best_s:.1f}× {second}"
        rows.append(row)
    return pd.DataFrame(rows)
