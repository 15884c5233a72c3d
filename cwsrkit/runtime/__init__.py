"""Time: first values, commits, outside changes, history and records."""
