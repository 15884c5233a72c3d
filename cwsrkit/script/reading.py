from typing import Any


def parse(*args: Any) -> Any:
    raise NotImplementedError


def read(*args: Any) -> Any:
    raise NotImplementedError
