"""The typed graph of primitives, with the maths and random numbers that are built from them."""
