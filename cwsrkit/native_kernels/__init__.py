"""Runs a Program as vector code for the host CPU, on one core or all."""
