from typing import Any


def sweep(*args: Any) -> Any:
    raise NotImplementedError
