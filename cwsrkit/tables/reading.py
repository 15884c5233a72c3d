from typing import Any


def read_table(*args: Any) -> Any:
    raise NotImplementedError
