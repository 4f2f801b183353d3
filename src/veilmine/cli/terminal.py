"""Messages and progress on standard error, with control characters escaped."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from veilmine._runtime.progress import Advance, Display
from veilmine.errors import with_flags, without_passwords
from veilmine.io.output.escaping import escape_controls

if TYPE_CHECKING:
    from rich.progress import Progress


def tell(message: str) -> None:
    """Print on standard error; the work does not depend on anybody listening."""
    text = without_passwords(with_flags(message))
    with suppress(OSError):
        print(escape_controls(text, keep="\n"), file=sys.stderr, flush=True)


class TerminalDisplay(Display):
    """Shows notes always, and bars only on a terminal."""

    def __init__(self) -> None:
        self._bars: Progress | None = None

    def note(self, message: str) -> None:
        tell(message)

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[Advance]:
        if not sys.stderr.isatty():
            yield lambda steps: None
            return
        bars = self._bars = self._bars or _new_bars()
        task = bars.add_task(escape_controls(description), total=total)
        bars.start()
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                self.close()

    def close(self) -> None:
        """Take the bars away and give the cursor back, even if a task never ended."""
        if self._bars is not None:
            self._bars.stop()
            self._bars = None


def _new_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, highlight=False, emoji=False),
        transient=True,
        redirect_stdout=False,
    )
