"""The gallery: models written with public names only."""

from cwsrkit.models.drought import drought
from cwsrkit.models.economy import economy
from cwsrkit.models.flocking import flocking
from cwsrkit.models.schelling import schelling
from cwsrkit.models.wolf_sheep import wolf_sheep

__all__ = ["drought", "economy", "flocking", "schelling", "wolf_sheep"]
