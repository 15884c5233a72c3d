"""The gallery: models written with public names only."""

from cwsrkit.models.boltzmann_wealth import boltzmann_wealth
from cwsrkit.models.diffusion import diffusion
from cwsrkit.models.drought import drought
from cwsrkit.models.economy import economy
from cwsrkit.models.flocking import flocking
from cwsrkit.models.forest_fire import forest_fire
from cwsrkit.models.life import life
from cwsrkit.models.schelling import schelling
from cwsrkit.models.sir import sir
from cwsrkit.models.sugarscape import sugarscape
from cwsrkit.models.wolf_sheep import wolf_sheep

__all__ = [
    "boltzmann_wealth",
    "diffusion",
    "drought",
    "economy",
    "flocking",
    "forest_fire",
    "life",
    "schelling",
    "sir",
    "sugarscape",
    "wolf_sheep",
]
