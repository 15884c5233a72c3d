"""A run of a random model, whether it ends or fails."""

from typing import Any, NamedTuple

import cwsrkit as ck
from tests.worlds import bits


class Outcome(NamedTuple):
    world: ck.World
    records: Any
    failure: ck.TickError | None

    def column(self, name):
        return self.records[name.replace(".", "/")].values

    def fingerprint(self):
        records = {
            f"{scale}.{name}": bits(values)
            for scale, dataset in self.records.children.items()
            for name, values in dataset.data_vars.items()
        }
        return {
            "tick": self.world.tick,
            "failure": str(self.failure),
            **records,
            "digest": self.world.digest(),
        }


def outcome(recipe, model, route="numpy", **options):
    world = ck.World(model, recipe.seed, route=route)
    try:
        return Outcome(world, world.run(recipe.ticks, record=list(recipe.scales), **options), None)
    except ck.TickError as error:
        return Outcome(world, error.partial, error)


def differences(a, b):
    a, b = a.fingerprint(), b.fingerprint()
    return [key for key in a | b if a.get(key) != b.get(key)]
