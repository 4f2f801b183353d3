"""The one decorator that compiles kernels.

numba's cache does not notice edits to callees in other files and freezes globals, so a kernel
keeps its callees in its own file and takes settings as arguments.
"""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from veilmine._runtime import progress
from veilmine._runtime.threads import StopFlag

F = TypeVar("F", bound=Callable[..., Any])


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
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return cast(F, numba.njit(**options)(function))
    if (cache := getattr(compiled, "_cache", None)) is not None:
        compiled._cache = _Cache(cache)
    return cast(F, compiled)


class _Cache:
    """numba's cache of one kernel. A damaged or full one costs a compilation, never the run."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return self._cache.load_overload(signature, _LoadingContext(context))
        except Exception:  # Unpickling a damaged file may raise anything.
            with suppress(OSError):
                self._cache.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            self._cache.save_overload(signature, compiled)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)


class _LoadingContext:
    """numba's target context, as far as loading a cached kernel needs it.

    Its own `refresh` imports all that compiling could need, half of SciPy included, which is a
    third of a short command. Compiled code needs only the symbols of the runtime and of hashing.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        import_module("numba.cpython.hashing")
        rtsys.initialize(self._context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


if TYPE_CHECKING:

    def popcount(word: Any) -> int: ...

    def stopped(stop: StopFlag) -> bool: ...

else:

    @intrinsic
    def popcount(typing_context, word):
        """For kernels: the number of bits that are set in a 64-bit word."""
        return numba.int64(numba.int64), lambda context, builder, _, args: builder.ctpop(args[0])

    @intrinsic
    def stopped(typing_context, stop):
        """For kernels: whether the flag of `threads.interruptibly` is raised.

        The load is atomic, since the compiler could move a plain `stop[0]` out of its loop.
        """

        def load(context, builder, signature, arguments):
            flag = context.make_array(stop)(context, builder, arguments[0]).data
            return builder.trunc(
                builder.load_atomic(flag, "monotonic", 1), context.get_value_type(numba.boolean)
            )

        return numba.boolean(stop), load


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
