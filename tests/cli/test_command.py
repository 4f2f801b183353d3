"""The frame, tried on small commands of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from veilmine._runtime import progress
from veilmine.cli.command import command
from veilmine.cli.main import PROGRAM, run
from veilmine.cli.output import Output, emit
from veilmine.errors import InputError, RefusedError, warn
from veilmine.io.options import ReadOptions

HOSTILE = "\x1b[31m[bold]\u202e"
SPELLED = "\\x1b[31m[bold]\\u202e"
TABLE = pa.table({"items": [["a", "b"], ["廊"], [HOSTILE]], "support": [0.5, 0.00012, None]})


class PageOutput(Output):
    extra_formats = ("html",)


@pytest.fixture
def call(capsys):
    def called(*arguments, work=lambda reading: None):
        @command("veilmine trial")
        def trial(reading: ReadOptions, output: PageOutput) -> None:
            """Try the frame."""
            work(reading)
            emit(
                output,
                table=lambda: TABLE,
                document=lambda: {"lift": float("inf")},
                extras={"html": lambda file: file.write(b"<p>")},
            )

        code = run([*map(str, arguments)], trial)
        return code, *capsys.readouterr()

    return called


def test_the_readable_table_is_aligned_and_harmless(call):
    assert call()[1].splitlines() == [
        "items                  support",
        "--------------------  --------",
        "a, b                    0.5000",
        "廊                    1.20e-04",
        SPELLED,
    ]


def test_formats_are_chosen_by_flag_or_extension(call, tmp_path):
    assert json.loads(call("--format", "json")[1]) == {"lift": None}
    assert call("--format", "csv")[1].startswith('items,support\n"a, b",0.5\n')
    assert call("-o", tmp_path / "r.html") == (0, "", "")
    assert (tmp_path / "r.html").read_text() == "<p>"
    assert call("-o", tmp_path / "r.out", "--format", "json")[0] == 0
    assert json.loads((tmp_path / "r.out").read_text()) == {"lift": None}


def test_no_format_sends_escape_codes_to_a_terminal(call, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert SPELLED in call("--format", "csv")[1]


def test_reading_flags_become_options(call):
    seen = []
    flags = ["--columns", "a, b", "--columns", "c", "--no-header", "--separator", "tab"]
    call(*flags, "--missing", "?", work=lambda reading: seen.append(reading))
    assert (seen[0].columns, seen[0].header) == (("a", "b", "c"), False)
    assert (seen[0].separator, seen[0].missing, seen[0].baskets) == ("\t", ("?",), None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bogus"], "No such option"),
        (["--sheet", "a", "--sheet", "b"], "--sheet is given more than once"),
        (["--bins", "x"], "--bins"),
        (["--bins", "0"], "--bins must be"),
        (["--format", "pdf"], "Choose from"),
        (["--format", "parquet"], "-o FILE.parquet"),
        (["-o", "r.pdf"], "Cannot tell a format"),
        (["-o", "nowhere/r.csv"], "no folder"),
        (["-o", "."], "not a regular file"),
    ],
)
def test_bad_usage_is_one_line_before_any_work(call, arguments, message):
    code, out, err = call(*arguments, work=pytest.fail)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("Error: ") and message in err


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (InputError(HOSTILE), 2, f"Error: {SPELLED}\n"),
        (RefusedError("No."), 3, "Error: No.\n"),
        (OSError(28, "No space left on device"), 2, "Error: No space left on device.\n"),
        (KeyboardInterrupt(), 130, "Stopped.\n"),
    ],
)
def test_failures_become_exit_codes(call, error, code, message):
    def fail(reading):
        raise error

    assert call(work=fail) == (code, "", message)


def test_warnings_and_notes_are_lines_and_bars_need_a_terminal(call, monkeypatch):
    def work(reading):
        with progress.task(f"Working {HOSTILE}", 2) as advance:
            warn(f"{HOSTILE}\nmore")
            warn(f"{HOSTILE}\nmore")
            progress.note("Half way.")
            advance(1)

    assert call(work=work)[2] == f"Warning: {SPELLED}\\nmore\nHalf way.\n"
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = call(work=work)[2]
    assert f"Working {SPELLED}" in shown and HOSTILE not in shown


def leaves(group, path=()):
    for name in group.list_commands(None):
        each = group.get_command(None, name)
        yield from leaves(each, (*path, name)) if hasattr(each, "commands") else [(*path, name)]


def test_every_command_shows_an_example_of_itself(capsys):
    for path in leaves(PROGRAM):
        assert run([*path, "--help"]) == 0
        assert f"veilmine {' '.join(path)}" in capsys.readouterr().out.partition("Example:")[2]
    assert run(["--version"]) == 0
    assert capsys.readouterr().out.startswith("veilmine 0.")


def test_help_loads_nothing_heavy():
    program = (
        "import sys; from veilmine.cli.main import run; run(['--help']);"
        "sys.exit(sorted({'numpy', 'numba', 'pyarrow', 'rich'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


ENDLESS = """
import itertools, sys, pyarrow as pa
from veilmine.cli import main
from veilmine.cli.command import command
from veilmine.cli.output import Output, emit
from veilmine.io.cells import text_array

def batches():
    print("writing", file=sys.stderr, flush=True)
    yield from itertools.repeat(pa.record_batch([text_array(["x"])], names=["a"]))

def endless(output: Output) -> None:
    emit(output, table=batches)

main.PROGRAM.get_command = lambda context, name: command("")(endless)
main.main()
"""


def endless(*arguments, stdout=subprocess.PIPE):
    line = [sys.executable, "-c", ENDLESS, "endless", *arguments]
    child = subprocess.Popen(line, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert child.stderr.readline() == "writing\n"
    return child


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_termination_leaves_the_old_file(tmp_path):
    (tmp_path / "r.csv").write_text("old")
    with endless("-o", tmp_path / "r.csv") as child:
        child.send_signal(signal.SIGTERM)
        assert (child.stderr.read(), child.wait()) == ("Stopped.\n", 143)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_closed_pipe_is_silent():
    with endless() as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == ("", 141)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("w") as full, endless(stdout=full) as child:
        assert (child.stderr.read(), child.wait()) == ("Error: No space left on device.\n", 2)
