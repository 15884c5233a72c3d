"""Answers about the past. They are made by replay, so they cost nothing until asked for."""
