"""The routing study: `python -m benchmarks.study`."""
