"""How long work tells whoever watches how far it is. The library itself shows nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from veilmine.errors import held_warnings, set_within

Advance = Callable[[int], None]


class Display:
    """What shows progress. This one shows nothing; the command line's has bars."""

    def task(self, description: str, total: int | None) -> AbstractContextManager[Advance]:
        return nullcontext(lambda steps: None)

    def note(self, message: str) -> None:
        pass


_NOBODY = Display()
_display = ContextVar("display", default=_NOBODY)


def shown_on(display: Display) -> AbstractContextManager[Display]:
    """Send the progress of the work inside the block to `display`."""
    return set_within(_display, display)


@contextmanager
def unobserved() -> Iterator[None]:
    """Drop the block's progress, notes and warnings, for work on data that they would tell of."""
    with shown_on(_NOBODY), held_warnings():
        yield


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A block that is given a function to call with the number of steps just done."""
    return _display.get().task(description, total)


def note(message: str) -> None:
    """Tell the watcher, if there is one, something that is not a warning."""
    _display.get().note(message)
