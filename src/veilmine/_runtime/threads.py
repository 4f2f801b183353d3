"""Running GIL-free kernels on all cores, and stopping them on Ctrl-C.

The pool is our own and lives for one call, because numba's threading layers hang or abort on
fork and on re-entry.

Python hears Ctrl-C only on the main thread, and only between kernels. So a pool that is left early
raises a flag. A long task calls `check_stop` between its steps, and a long kernel is called through
`interruptibly` and polls the flag itself.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmine.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
StopFlag = NDArray[np.uint8]

_serial: ContextVar[bool] = ContextVar("serial", default=False)
_stop: ContextVar[StopFlag | None] = ContextVar("stop", default=None)


def thread_count() -> int:
    """`VEILMINE_THREADS`, or else the cores that this process may use; 1 inside a pool."""
    if _serial.get():
        return 1
    if setting := os.environ.get("VEILMINE_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"VEILMINE_THREADS must be a whole number from 1, not {setting!r}.")
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def serially(function: Callable[[T], R], argument: T) -> R:
    """Call `function` on this thread alone, for callers that already fill the cores."""
    context = copy_context()
    context.run(_serial.set, True)
    return context.run(function, argument)


def parallel_map(function: Callable[[T], R], inputs: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order, with only a few inputs in flight so that memory stays bounded."""
    workers = thread_count()
    if workers > 1:
        yield from _pooled_map(function, inputs, workers)
        return
    for argument in inputs:
        check_stop()
        yield function(argument)


def check_stop() -> None:
    """End this task of a pool if its result is no longer wanted. Elsewhere, do nothing."""
    if (stop := _stop.get()) is not None and stop[0]:
        raise CancelledError


def interruptibly(kernel: Callable[..., R], *arguments: Any) -> R:
    """Call `kernel(*arguments, stop)`, which must return soon after `compiled.stopped(stop)`.

    What a stopped kernel returns is never used. Outside a pool the call costs a new thread.
    """
    if (stop := _stop.get()) is None:
        (result,) = _pooled_map(lambda _: interruptibly(kernel, *arguments), [None], 1)
    else:
        result = kernel(*arguments, stop)
        check_stop()
    return result


def _pooled_map(function: Callable[[T], R], inputs: Iterable[T], workers: int) -> Iterator[R]:
    pool, stop = ThreadPoolExecutor(workers), np.zeros(1, np.uint8)
    pending: deque[Future[R]] = deque()
    try:
        for argument in inputs:
            context = copy_context()
            context.run(_stop.set, stop)
            pending.append(pool.submit(context.run, serially, function, argument))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop[0] = 1
        pool.shutdown(cancel_futures=True)
