"""Keeping BLAS on the calling thread, so that `VEILMINE_THREADS` bounds all that a run uses."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any

ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"], "1")
"""The environment in which no BLAS starts threads, so that none need be looked for."""
_lock, _limits, _users = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS' idle threads spin, and would take the cores from ours.

    The setting is the process's, so it is restored when the last block ends. It reaches only the
    libraries that are loaded by now.
    """
    global _users
    with _lock:
        if any(os.environ.get(name) != value for name, value in ONE_THREAD.items()):
            found = _libraries(len(sys.modules))
            if any(each.num_threads > 1 for each in found.lib_controllers):
                _limits.enter_context(found.limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()


@lru_cache(1)
def _libraries(modules: int) -> Any:
    """Looking for them is slow, and only a new module brings another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
