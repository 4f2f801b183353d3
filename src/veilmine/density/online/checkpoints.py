"""Checkpoints: saving a model at intervals while its stream is still being read."""

import threading
import time
from collections.abc import Callable
from contextvars import copy_context

from veilmine.density.online.stream import Stream
from veilmine.errors import InputError, VeilmineError, as_written, warn

# However often a save is asked for, saving takes at most a fifth of the time.
_REST = 4


class Checkpoints:
    """Saves a stream to the file `name` every few `seconds`, and at its end.

    A thread does the saving, because a quiet source may keep the reader waiting for ever.
    """

    def __init__(self, save: Callable[[Stream], None], name: str, seconds: float) -> None:
        self._write, self._name, self._seconds = save, name, seconds
        self._latest: Stream | None = None
        self._saved: Stream | None = None
        self._done = threading.Event()

    def run(self, read: Callable[[Callable[[Stream], None]], Stream], earlier: int) -> Stream:
        """The end of `read`, which offers each state that follows the `earlier` rows.

        Whatever stops it is told how many rows the file holds.
        """
        saver = threading.Thread(target=copy_context().run, args=(self._keep_saving,))
        saver.start()
        try:
            try:
                end = read(self._offer)
            finally:
                self._done.set()
                saver.join()
            self._save(end)
        except VeilmineError as error:
            error.args = (f"{as_written(error)} {self._account(earlier)}",)
            raise
        except BaseException as error:
            error.add_note(self._account(earlier))
            raise
        return end

    def _offer(self, state: Stream) -> None:
        self._latest = state

    def _save(self, state: Stream) -> None:
        self._write(state)
        self._saved = state

    def _keep_saving(self) -> None:
        tried, pause = None, self._seconds
        while not self._done.wait(pause):
            if (state := self._latest) is not None and state is not tried:
                started = time.monotonic()
                try:
                    self._save(state)
                except InputError as error:
                    warn(f"A checkpoint was skipped. {as_written(error)}")
                tried, pause = state, max(self._seconds, _REST * (time.monotonic() - started))

    def _account(self, earlier: int) -> str:
        if self._saved is None:
            return f"No checkpoint was saved, so {self._name} holds no row of this input."
        new = self._saved.seen - earlier
        return (
            f"The checkpoint {self._name} holds {self._saved.seen:,} rows, among them the first "
            f"{new:,} of this input. To count none twice, update it with the rows after those."
        )
