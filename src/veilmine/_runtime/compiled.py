"""The one decorator that compiles kernels.

numba's cache does not notice edits to callees in other files and freezes globals, so a kernel
keeps its callees in its own file and takes settings as arguments.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cached_property
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
from llvmlite.binding import add_symbol
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.extending import intrinsic

from veilmine._runtime import progress

F = TypeVar("F", bound=Callable[..., Any])
_SHIPPED = Path(__file__).with_name("shipped")
_LOADS_QUICKLY = numba.version_info.short <= (0, 68)
"""Whether `_LoadingContext` is known to suit this numba. A later one loads kernels its own way."""


def kernel(function: F) -> F:
    """Compile lazily, release the GIL, and cache wherever a folder is writable."""
    return _compile(function)


def vector_kernel(function: F) -> F:
    """`kernel` for inexact sums: they may be reordered, so that they vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})


def lean_kernel(function: F) -> F:
    """`kernel` for one that allocates nothing: passing it an array then counts no references."""
    return _compile(function, _nrt=False)


def _compile(function: F, **options: Any) -> F:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = _Cache(function)
    # numba would search every installed package for extensions, which no kernel here uses.
    compiled._compilation_chain_init_hook = lambda: None
    return cast(F, compiled)


class _Cache(NullCache):  # type: ignore[misc]
    """numba's cache of one kernel, and then the code that was compiled while installing.

    A cache that is damaged, full or nowhere writable costs a compilation, never the run.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    @cached_property
    def _own(self) -> Any:
        return FunctionCache(self._function)

    def _shipped(self, folder: Path) -> Any:
        """Files are known by their source's content, as installing changes their times."""
        function, cache = self._function, copy(self._own)
        sources = (Path(each).read_bytes() for each in (function.__code__.co_filename, __file__))
        name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"
        cache._cache_file = IndexDataCacheFile(
            str(folder), name, sha256(b"".join(sources)).digest()
        )
        return cache

    def load_overload(self, signature: Any, context: Any) -> Any:
        context = _LoadingContext(context) if _LOADS_QUICKLY else context
        for folder in None, *_SHIPPED.glob("*"):
            try:
                cache = self._own if folder is None else self._shipped(folder)
                if found := cache.load_overload(signature, context):
                    return found
            except Exception:  # Unpickling a damaged file may raise anything.
                with suppress(Exception):
                    self._own.flush()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            self._own.save_overload(signature, compiled)
            if group := os.environ.get("VEILMINE_SHIP_KERNELS"):  # Set by build_backend.py.
                (_SHIPPED / group).mkdir(parents=True, exist_ok=True)
                self._shipped(_SHIPPED / group).save_overload(signature, compiled)


class _LoadingContext:
    """numba's target context, as far as loading a cached kernel needs it.

    Its own `refresh` imports all that compiling could need, half of SciPy included, and compiles
    the counting of references, of which each kernel has a copy. That is half of a short command.
    Compiled code needs only the symbols of the runtime and of hashing.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        import_module("numba.cpython.hashing")
        for name, address in import_module("numba.core.runtime._nrt_python").c_helpers.items():
            add_symbol(name if name.startswith("_") else f"NRT_{name}", address)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


if TYPE_CHECKING:

    def popcount(word: Any) -> int: ...

else:

    @intrinsic
    def popcount(typing_context, word):
        """For kernels: the number of bits that are set in a 64-bit word."""
        return numba.int64(numba.int64), lambda context, builder, _, args: builder.ctpop(args[0])


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run, once."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("veilmine"):
            self.told = True
            progress.note("Compiling kernels for this machine; later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
