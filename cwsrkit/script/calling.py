"""Calls to the Python names, with their refusals turned into mistakes at a place in the script."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cwsrkit.errors import ModelError
from cwsrkit.script import words
from cwsrkit.script.parsing import Node, start_of
from cwsrkit.script.source import Mistake

# The kit's advice is written for Python.
_REPHRASED: tuple[tuple[str, Any], ...] = (
    (r"(\w+)\.field\('(\w+)', ([^()]*)\)", r"Field \1.\2 = \3"),
    (r"Declare it with scale\.field\(\.\.\.\)", "Declare it as a Field"),
    (r"ck\.Model\(\.\.\., dt='1D', start='([^']*)'\)", r"Model dt=1D start='\1'"),
    (r"ck\.Grid(?:\(rows, columns\))?(?![\w.]| scale)", "size=grid(rows, columns)"),
    (r"ck\.Grid\.like", "grid"),
    (r"ck\.Grid", "grid"),
    (r"\.network\(\.\.\.\)", "a Network"),
    (r"Choose another, or first `del m\[.*\]`", "Choose another"),
    (r"use m\.always\(name, \.\.\.\)", "use Always"),
    (r"(?<==)(?:True|False)\b", lambda found: found[0].lower()),
    (r"Pass dt='1D' to ck\.Model", "Add the line: Model dt=1D"),
    (r"m\.param\(name, \[\.\.\.\]\)", "Param name = [...]"),
    (r", such as the result of m\.meso\(\.\.\.\)", ""),
    (r", and put brackets around each comparison: \(a > 1\) & \(b < 2\)", ", as in x > 1"),
    (r"Write field\.set\(\.\.\.\) or field\.add\(\.\.\.\)", "Write field = value, or field += value"),
    (r"scale\.field\(\.\.\.\), a series in scale\.input\(\.\.\.\)", "a Field, and a series in an Input"),
    (r"must be \(low, high\), where either may be None", "must be low..high, where either may be left out"),
    (r"range=\(low, high\)", "range=low..high"),
    (r"bounds=\(low, high\)", "bounds=low..high"),
    (r"Paths start from '.*'", "Paths start from the script's folder"),
    (r"(?<![\w.])(?:ck|math)\.(?=\w)", ""),
)


def rephrased(error: ModelError) -> str:
    text = str(error)
    for python, script in _REPHRASED:
        text = re.sub(python, script, text)
    return text


@contextlib.contextmanager
def blamed(at: int, options: dict[str, Node] | None = None) -> Iterator[None]:
    """A refusal that names one of the `options` points at that one."""
    try:
        yield
    except ModelError as error:
        named = re.search(r"(?:^|: )(\w+)=", str(error))
        option = (options or {}).get(named[1]) if named else None
        raise Mistake(at if option is None else start_of(option), rephrased(error)) from None
    except RecursionError:
        raise Mistake(at, "this nests too deeply. Store a part of it in a field.") from None
    except MemoryError:
        raise Mistake(at, "there is not enough memory for this. Make it smaller.") from None
    except (TypeError, ValueError, ArithmeticError) as error:
        # A script can put any of its values anywhere, which a Python caller is trusted not to.
        raise Mistake(at, f"a value here is of the wrong kind ({error}). Check each one.") from error


def options_by_name(options: Iterable[Node], known: Iterable[str], owner: str) -> dict[str, Node]:
    """Each option under its English name."""
    known, found = list(known), {}
    for option in options:
        word = option.children[0].value
        name = words.english(word, words.OPTIONS)
        # Chinese has one word for the two.
        name = "weight" if name == "weights" and "weight" in known else name
        if name not in known:
            advice = words.likely(word, known, words.OPTIONS) if known else "It takes none."
            raise Mistake(start_of(option), f"{owner} has no option {word[:100]!r}. {advice}")
        if name in found:
            raise Mistake(start_of(option), f"{word}= is given twice. Keep one.")
        found[name] = option
    return found


signature_of = functools.cache(inspect.signature)


def option_names(function: Callable[..., Any]) -> list[str] | None:
    """None if it takes any."""
    parameters = signature_of(function).parameters.values()
    if any(item.kind is item.VAR_KEYWORD for item in parameters):
        return None
    return [item.name for item in parameters if item.name != "self" and item.kind is not item.VAR_POSITIONAL]


def called(function: Callable[..., Any], name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    signature = signature_of(function)
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        shown = [
            str(item.replace(annotation=item.empty)).replace("=None", "=none")
            for item in signature.parameters.values()
            if item.name != "self"
        ]
        raise ModelError(f"{name}: {error}. Write {name}({', '.join(shown)}).") from None
    return function(*arguments, **options)
