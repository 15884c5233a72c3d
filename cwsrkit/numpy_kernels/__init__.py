"""The reference backend: one NumPy call for each primitive."""
