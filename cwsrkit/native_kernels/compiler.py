"""Turns IR into code for the host, and remembers each shape of piece that it has compiled."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from cwsrkit.native_kernels.driver import driver_text
from cwsrkit.native_kernels.emission import function_text
from cwsrkit.native_kernels.pieces import Shape
from cwsrkit.process import using_llvm

with using_llvm():
    import llvmlite.binding as llvm

_SHAPES_KEPT = 20_000


class Compiled(NamedTuple):
    """The code is unloaded when nothing holds its `library`."""

    address: int
    library: Any


class _Host:
    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.initialize_native_asmparser()
        features, target = llvm.get_host_cpu_features(), llvm.Target.from_default_triple()
        self.has_masks = bool(features.get("avx512f"))
        self._machine = target.create_target_machine(
            llvm.get_host_cpu_name(), features.flatten(), opt=1, reloc="pic", codemodel="small"
        )
        self._jit = llvm.create_lljit_compiler()
        self._numbers = itertools.count()
        self.shapes: dict[Shape, Compiled] = {}
        driver = self.link(
            driver_text("pause" if target.triple.startswith("x86") else "yield"), ["lead", "help"]
        )
        self._driver = driver
        # CFUNCTYPE releases the GIL for the length of a call.
        self.lead: Callable[..., int] = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(driver[0].address)
        self.help: Callable[..., None] = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(
            driver[1].address
        )

    @using_llvm()
    def link(self, text: str, names: list[str]) -> list[Compiled]:
        # The IR is already as it should run. Optimising it would only cost time.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple = self._machine.triple
            image = self._machine.emit_object(module)
        builder = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
        for name in names:
            builder.export_symbol(name)
        library = builder.link(self._jit, f"pieces{next(self._numbers)}")
        return [Compiled(library[name], library) for name in names]


_only_host = functools.cache(_Host)


@functools.cache
def host() -> _Host:
    """A cache alone lets two threads each make one, and the code of the one that it drops is unloaded."""
    with using_llvm():
        return _only_host()


def compiled(shapes: Iterable[Shape]) -> dict[Shape, Compiled]:
    cache = host().shapes
    found = {shape: cache.get(shape) for shape in shapes}
    new = {f"piece{number}": shape for number, shape in enumerate(found) if found[shape] is None}
    if new:
        declarations: set[str] = set()
        functions = [
            function_text(name, shape, host().has_masks, declarations) for name, shape in new.items()
        ]
        made = dict(
            zip(new.values(), host().link("\n".join([*declarations, *functions]), list(new)), strict=True)
        )
        if len(cache) > _SHAPES_KEPT:
            cache.clear()
        cache.update(made)
        found.update(made)
    return found  # type: ignore[return-value]
