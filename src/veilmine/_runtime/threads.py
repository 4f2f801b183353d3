"""Running GIL-free kernels on all cores, and stopping them on Ctrl-C.

The pool is our own and lives for one call, because numba's threading layers hang or abort on
fork and on re-entry.

Python hears Ctrl-C only on the main thread, and only between kernels. So a pool that is left early
raises a flag, and a long task calls `check_stop` between its steps.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from threading import Event
from typing import TypeVar

from veilmine.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_serial: ContextVar[bool] = ContextVar("serial", default=False)
_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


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
    if (workers := thread_count()) == 1:
        for argument in inputs:
            check_stop()
            yield function(argument)
        return
    pool, stop = ThreadPoolExecutor(workers), Event()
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
        stop.set()
        pool.shutdown(cancel_futures=True)


def check_stop() -> None:
    """End this task of a pool if its result is no longer wanted. Elsewhere, do nothing."""
    if (stop := _stop.get()) is not None and stop.is_set():
        raise CancelledError
