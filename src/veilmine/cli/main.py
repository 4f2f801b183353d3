"""The `veilmine` command: finds the commands, runs one, and turns its end into an exit code."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import closing
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from veilmine._runtime import progress
from veilmine._runtime.blas import ONE_THREAD
from veilmine.cli.command import Group, write_sections
from veilmine.cli.commands.patterns import command_of
from veilmine.cli.terminal import TerminalDisplay, tell
from veilmine.errors import RefusedError, VeilmineError, VeilmineWarning, as_written
from veilmine.io.output.escaping import escape_controls
from veilmine.kinds import KINDS, kind_named

_JOBS = {
    "Use what was found": dict.fromkeys(["report", "confirm", "apply"], "results"),
    "Make and use models": dict.fromkeys(["learn", "merge"], "learn")
    | dict.fromkeys(["inspect", "query", "score", "sample"], "query"),
    "Protect": {"schema": "schema", "ledger": "ledger", "protect": "protect", "audit": "protect"},
    "Work with other sites": {"site": "sites", "federate": "federate", "relay": "sites.relay"},
    "Experiment": dict.fromkeys(["evaluate", "generate"], "experiments"),
}
"""The commands other than those of the `KINDS`, each with its module in `commands`."""
_MODULES = {name: module for job in _JOBS.values() for name, module in job.items()}
_SIGPIPE = 13


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds like Ctrl-C so that unfinished files are removed."""


class _AllCommands(Group):
    """The program's commands. Only the one that is chosen is imported."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*KINDS, *_MODULES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name in KINDS:
            return command_of(kind_named(cmd_name))
        if cmd_name not in _MODULES:
            close = get_close_matches(cmd_name, self.list_commands(ctx), 1)
            ctx.fail(
                f"No such command {cmd_name!r}." + "".join(f" Did you mean {n!r}?" for n in close)
            )
        module = import_module(f"veilmine.cli.commands.{_MODULES[cmd_name]}")
        found: click.Command = getattr(module, cmd_name)
        return found

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        def row(name: str) -> tuple[str, str]:
            return f"{name:9}", self.get_command(ctx, name).get_short_help_str(200)

        jobs = {"Find patterns": KINDS, **_JOBS}
        write_sections(formatter, {job: [*map(row, names)] for job, names in jobs.items()})


PROGRAM = _AllCommands(
    "veilmine",
    "Find frequent patterns in tables, baskets and time series that must not be passed around.",
    "veilmine rules table.csv --min-support 0.05 --min-confidence 0.9",
)
click.version_option(package_name="veilmine", message="veilmine %(version)s")(PROGRAM)


def run(arguments: Sequence[str], program: click.Command = PROGRAM) -> int:
    """Run one command line in this process and return its exit code."""
    try:
        _invoke(program, arguments)
        sys.stdout.flush()
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.UsageError as error:
        tell(_usage_message(error))
        return 2
    except BrokenPipeError:
        return 128 + _SIGPIPE
    except (VeilmineError, OSError, MemoryError, KeyboardInterrupt) as error:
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


def _invoke(program: click.Command, arguments: Sequence[str]) -> None:
    with (
        closing(TerminalDisplay()) as display,
        progress.shown_on(display),
        warnings.catch_warnings(),
    ):
        _show_warnings_once()
        settings: Any = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        with program.make_context("veilmine", list(arguments), **settings) as context:
            program.invoke(context)


def _show_warnings_once() -> None:
    shown: set[str] = set()

    def show(message: Warning | str, *origin: object, **more: object) -> None:
        if as_written(message) not in shown:
            shown.add(as_written(message))
            tell(f"Warning: {escape_controls(as_written(message))}")

    warnings.simplefilter("always", VeilmineWarning)
    warnings.showwarning = show


def _usage_message(error: click.UsageError) -> str:
    message = error.format_message()
    if message.startswith("Usage:"):  # A group called with nothing answers with its help.
        return message
    path = error.ctx.command_path if error.ctx else "veilmine"
    return (
        f"Error: {message}{'' if message.endswith(('.', '?', ')')) else '.'} See '{path} --help'."
    )


def _terminate(number: int, frame: object) -> None:
    raise _Terminated


def main() -> None:
    """The console script. Its settings shorten a run, and suit only a process of our own."""
    signal.signal(signal.SIGTERM, _terminate)
    gc.set_threshold(500_000)  # Imports make many objects and no garbage.
    os.environ.update(ONE_THREAD)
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
