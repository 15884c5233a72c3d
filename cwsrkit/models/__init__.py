"""The gallery: models written with public names only."""
