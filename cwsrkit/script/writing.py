from typing import Any


def to_ws(*args: Any) -> Any:
    raise NotImplementedError
