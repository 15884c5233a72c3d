"""Procedures: plain Python for each entity, rewritten over flat arrays and run as one host stage."""
