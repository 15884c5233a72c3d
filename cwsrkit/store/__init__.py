"""Worlds and records on disk, as Zarr stores."""
