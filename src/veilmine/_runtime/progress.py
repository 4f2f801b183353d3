"""How long work tells whoever watches how far it is. The library itself shows nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Protocol

from veilmine.errors import held_warnings

Advance = Callable[[int], None]


class Display(Protocol):
    """Something that shows progress, such as the command line's bars."""

    def task(self, description: str, total: int | None) -> AbstractContextManager[Advance]: ...

    def note(self, message: str) -> None: ...


_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Send the progress of the work inside the block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def unobserved() -> Iterator[None]:
    """Drop the block's progress, notes and warnings, for work on data that they would tell of."""
    token = _display.set(None)
    try:
        with held_warnings():
            yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Advance]:
    """Yield a function to call with the number of steps just done."""
    display = _display.get()
    if display is None:
        yield lambda steps: None
    else:
        with display.task(description, total) as advance:
            yield advance


def note(message: str) -> None:
    """Tell the watcher, if there is one, something that is not a warning."""
    display = _display.get()
    if display is not None:
        display.note(message)
