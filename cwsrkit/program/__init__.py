"""Lowering: a model's rules become one Program, which is all that a backend sees."""
