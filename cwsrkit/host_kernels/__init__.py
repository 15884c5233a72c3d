"""Host stages: irregular work, written once as plain Python that numba can compile."""
