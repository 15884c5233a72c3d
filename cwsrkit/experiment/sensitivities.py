from typing import Any


def sensitivity(*args: Any) -> Any:
    raise NotImplementedError
