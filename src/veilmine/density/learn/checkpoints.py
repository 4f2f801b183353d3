"""Checkpoints: saving a model at intervals while its stream is still being read."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from veilmine.density.learn.stream import Stream
from veilmine.errors import InputError, warn

# However often a save is asked for, saving takes at most a fifth of the time.
_REST = 4


@contextmanager
def checkpoints(
    save: Callable[[Stream], None], seconds: float
) -> Iterator[Callable[[Stream], None]]:
    """Yield a function to call with each new state, of which the latest is saved periodically.

    A thread does the saving, because a quiet source may keep the reader waiting for ever.
    """
    latest: list[Stream] = []
    done = threading.Event()

    def keep_saving() -> None:
        saved, pause = None, seconds
        while not done.wait(pause):
            if latest and (state := latest[0]) is not saved:
                started = time.monotonic()
                try:
                    save(state)
                except InputError as error:
                    warn(f"A checkpoint was skipped. {error}")
                saved, pause = state, max(seconds, _REST * (time.monotonic() - started))

    def offer(state: Stream) -> None:
        latest[:] = [state]

    saver = threading.Thread(target=copy_context().run, args=(keep_saving,))
    saver.start()
    try:
        yield offer
    finally:
        done.set()
        saver.join()
