import pytest

import cwsrkit as ck
from tests.routes import ROUTES


@pytest.mark.parametrize(
    "name", ["life", "diffusion", "forest_fire", "sir", "boltzmann_wealth", "sugarscape"]
)
def test_a_model_runs_with_no_arguments_and_gives_the_same_bits_on_every_route(name):
    worlds = [ck.World(getattr(ck.models, name)(), seed=1, route=route) for route in ROUTES]
    for world in worlds:
        world.run(10, record=[])
    assert len({world.digest() for world in worlds}) == 1
