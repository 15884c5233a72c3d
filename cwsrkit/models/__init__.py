"""The gallery: models written with public names only."""

from cwsrkit.models.drought import drought
from cwsrkit.models.economy import economy

__all__ = ["drought", "economy"]
