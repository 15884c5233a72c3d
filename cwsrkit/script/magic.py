from typing import Any


def load_ipython_extension(*args: Any) -> Any:
    raise NotImplementedError
