"""Runs only the rows whose inputs changed or whose timers are due."""
