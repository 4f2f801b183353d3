"""The `veilmine` command: finds the commands, runs one, and turns its end into an exit code."""

import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from veilmine._runtime import progress
from veilmine.cli import commands
from veilmine.cli.commands import patterns
from veilmine.cli.terminal import TerminalDisplay, tell
from veilmine.errors import RefusedError, VeilmineError, VeilmineWarning, as_written
from veilmine.io.output.escaping import escape_controls
from veilmine.kinds import KINDS, kind_named

_JOBS = {
    "Find patterns": tuple(KINDS),
    "Use what was found": ("report", "confirm", "apply"),
    "Make and use models": ("learn", "merge", "inspect", "query", "score", "sample"),
    "Protect": ("schema", "ledger", "protect", "audit"),
    "Work with other sites": ("site", "federate", "relay"),
    "Experiment": ("evaluate", "generate"),
}
_SIGPIPE = 13


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds like Ctrl-C so that unfinished files are removed."""


class _CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """A command that `_JOBS` does not list joins the first group."""
        listed = [name for names in _JOBS.values() for name in names]
        others = [name for name in self.commands if name not in listed]
        for heading, names in _JOBS.items():
            shown = [name for name in (*names, *others) if name in self.commands]
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{n:9}", self.commands[n].get_short_help_str(200)) for n in shown]
                )
            others = []


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"veilmine {version('veilmine')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Find frequent patterns in tables, baskets and time series that must not be passed around."""


def build_app(name: str = "") -> typer.Typer:
    """The application with every command, or with fewer if that of this `name` is among them.

    Building them all takes longer than mining a small file.
    """
    app = typer.Typer(
        cls=_CommandsByJob,
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog="\b\nExample:\n  veilmine rules table.csv --min-support 0.05 --min-confidence 0.9",
    )
    modules = [each.name for each in pkgutil.iter_modules(commands.__path__)]
    if name in KINDS:
        patterns.add(app, kind_named(name))
    for module in (
        () if name in KINDS else [name] if name in modules and name != "patterns" else modules
    ):
        importlib.import_module(f"{commands.__name__}.{module}").register(app)
    return app


@cache
def _own_commands(name: str = "") -> Any:
    return typer.main.get_command(build_app(name))


def run(arguments: Sequence[str], app: typer.Typer | None = None) -> int:
    """Run one command line in this process and return its exit code."""
    try:
        _invoke(typer.main.get_command(app) if app else _own_commands(*arguments[:1]), arguments)
        sys.stdout.flush()
    except typer.Exit as end:
        return end.exit_code
    except typer.TyperException as error:
        tell(_usage_message(error))
        return 2
    except BrokenPipeError:
        return 128 + _SIGPIPE
    except (VeilmineError, OSError, MemoryError, KeyboardInterrupt, typer.Abort) as error:
        message, code = _ending(error)
        tell("\n".join([*getattr(error, "__notes__", ()), message]))
        return code
    return 0


def _ending(error: BaseException) -> tuple[str, int]:
    """The message and the exit code of a run that failed or was stopped."""
    if isinstance(error, VeilmineError):
        return f"Error: {as_written(error)}", 3 if isinstance(error, RefusedError) else 2
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return f"Error: {error.strerror or error}{where}.", 2
    if isinstance(error, MemoryError):
        return "Error: Out of memory. Ask for less: fewer columns, or a higher threshold.", 2
    return "Stopped.", 128 + (signal.SIGTERM if isinstance(error, _Terminated) else signal.SIGINT)


def _invoke(group: Any, arguments: Sequence[str]) -> None:
    with (
        closing(TerminalDisplay()) as display,
        progress.shown_on(display),
        warnings.catch_warnings(),
    ):
        _show_warnings_once()
        with group.make_context("veilmine", list(arguments)) as context:
            group.invoke(context)


def _show_warnings_once() -> None:
    shown: set[str] = set()

    def show(message: Warning | str, *origin: object, **more: object) -> None:
        if as_written(message) not in shown:
            shown.add(as_written(message))
            tell(f"Warning: {escape_controls(as_written(message))}")

    warnings.simplefilter("always", VeilmineWarning)
    warnings.showwarning = show


def _usage_message(error: typer.TyperException) -> str:
    message = error.format_message()
    if message.startswith("Usage:"):  # A group called with nothing answers with its help.
        return message
    context = getattr(error, "ctx", None)
    path = context.command_path if context else "veilmine"
    return (
        f"Error: {message}{'' if message.endswith(('.', '?', ')')) else '.'} See '{path} --help'."
    )


def _terminate(number: int, frame: object) -> None:
    raise _Terminated


def _shorten_start() -> None:
    """Loading numba is most of a short run. These settings suit only a process of our own."""
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    """The console script."""
    signal.signal(signal.SIGTERM, _terminate)
    _shorten_start()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # Python flushes again on its way out, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # Spares the last collection a walk through numba's many objects.
    sys.exit(code)
