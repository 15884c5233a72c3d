"""The gallery: models written with public names only."""

from cwsrkit.models.drought import drought

__all__ = ["drought"]
