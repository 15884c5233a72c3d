"""Placeholder."""

EXAMPLES = ""


def declare(parser): ...
def execute(options): ...
