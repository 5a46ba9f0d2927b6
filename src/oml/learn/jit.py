"""Compiles kernels with Numba: free of the GIL, and cached on disk where that is possible."""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

_OWN_IMPORT = re.compile(rb"^from (oml\.learn[\w.]*) import", re.MULTILINE)
_BAD_FILE = (EOFError, OSError, pickle.UnpicklingError)

_callbacks: list[Callable[[bool], object]] = []


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function on its first call. Use bare, or with keywords for `numba.njit`."""
    if function is None:
        return functools.partial(kernel, **options)
    compiled = njit(**{"nogil": True, "no_cfunc_wrapper": True, **options})(function)
    if is_jitted(compiled):
        compiled.is_oml_kernel = True
        # Numba raises RuntimeError when no cache folder is writable.
        with contextlib.suppress(RuntimeError, OSError):
            compiled._cache = _KernelCache(function)
    return compiled


# For kernels that allocate nothing. Without reference counts, calls between them are cheap.
lean_kernel = kernel(_nrt=False, error_model="numpy")

# For functions that only kernels call: no Python entry point to compile, and no call at run time.
inlined = njit(
    _nrt=False,
    error_model="numpy",
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)

# The same, but called. Built into its caller, a hot loop may lose registers to the code around it.
called = kernel(_nrt=False, error_model="numpy", no_cpython_wrapper=True)


def on_compile(callback: Callable[[bool], object]) -> None:
    """Call `callback` each time a kernel starts to compile, with whether it has a cache folder.

    Loading from the cache is silent.
    """
    _callbacks.append(callback)


class _KernelCache(FunctionCache):
    """Numba watches a kernel's own file only, though it builds in callees from other files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _source_digest(function.__module__)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), self._sources)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except _BAD_FILE:
            # A power cut can leave a file empty. Without its index, the kernel is compiled anew.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk costs a later compilation, not this call.
        with contextlib.suppress(*_BAD_FILE):
            super().save_overload(sig, data)


@functools.cache
def _source_digest(module: str) -> str:
    """Hash the source of a module and of all that it imports from this package."""
    digest = hashlib.sha256()
    names = [module]
    for name in names:
        path = getattr(sys.modules.get(name), "__file__", None)
        source = Path(path).read_bytes() if path else b""
        digest.update(source)
        imported = dict.fromkeys(found.decode() for found in _OWN_IMPORT.findall(source))
        names.extend([other for other in imported if other not in names])
    return digest.hexdigest()


class _CompileListener(event.Listener):
    def on_start(self, started: Any) -> None:
        compiled = started.data["dispatcher"]
        if getattr(compiled, "is_oml_kernel", False):
            for callback in _callbacks:
                callback(isinstance(compiled._cache, _KernelCache))

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
