"""Runs a Program under XLA."""
