from typing import Any


def main(*args: Any) -> Any:
    raise NotImplementedError
