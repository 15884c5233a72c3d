from typing import Any


def calibrate(*args: Any) -> Any:
    raise NotImplementedError
