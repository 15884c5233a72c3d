"""The gallery: models written with public names only."""

from cwsrkit.models.boltzmann_wealth import boltzmann_wealth
from cwsrkit.models.bridge import bridge
from cwsrkit.models.cascade import cascade
from cwsrkit.models.diffusion import diffusion
from cwsrkit.models.drought import drought
from cwsrkit.models.economy import economy
from cwsrkit.models.flocking import flocking
from cwsrkit.models.forest_fire import forest_fire
from cwsrkit.models.life import life
from cwsrkit.models.market import market
from cwsrkit.models.mod import mod
from cwsrkit.models.needs import needs
from cwsrkit.models.schelling import schelling
from cwsrkit.models.sir import sir
from cwsrkit.models.sugarscape import sugarscape
from cwsrkit.models.time_skip import time_skip
from cwsrkit.models.weather import weather
from cwsrkit.models.wolf_sheep import wolf_sheep

__all__ = [
    "boltzmann_wealth",
    "bridge",
    "cascade",
    "diffusion",
    "drought",
    "economy",
    "flocking",
    "forest_fire",
    "life",
    "market",
    "mod",
    "needs",
    "schelling",
    "sir",
    "sugarscape",
    "time_skip",
    "weather",
    "wolf_sheep",
]
