"""A full disk, Ctrl-C and a closed pipe, in every command that writes."""

import errno
import io
import os
import shutil
import signal
import subprocess
import sys

import pytest

from veilmine._runtime import atomic
from veilmine.cli.main import run

MOTIFS = "motifs meter.csv --window 1d --word 4 --series-id meter --top 1"
WRITING = [
    "learn patients.csv -o out.vmine",
    "merge m.vmine m.vmine -o out.vmine",
    "schema patients.csv -o out.json",
    "protect m.vmine --sensitive smoker --t 0.3 -o out.vmine",
    "audit patients.csv --sensitive smoker -o out.csv",
    "itemsets m.vmine -o out.parquet",
    "itemsets m.vmine -o out.csv.gz",
    "rules m.vmine -o out.pmml",
    "report m.vmine -o out.html",
    "sample m.vmine -n 1000 -o out.jsonl",
    "score m.vmine patients.csv -o out.csv",
    "inspect m.vmine -o out.json",
    "evaluate patients.csv --method ison --min-support 0.3 -o out.txt",
    "generate quest --rows 5000 -o out.dat",
    "generate poker --rows 50000 -o out.parquet",
    f"{MOTIFS} -o out.json",
    f"{MOTIFS} --plot out.svg",
]
FAILURES = {
    "full disk": (lambda: OSError(errno.ENOSPC, "No space left"), 2, "No space left."),
    "Ctrl-C": (KeyboardInterrupt, 130, "Stopped."),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("patients.csv", "meter.csv"):
        shutil.copy(examples / name, folder)
    assert run(["learn", str(folder / "patients.csv"), "-o", str(folder / "m.vmine")]) == 0
    return folder


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("line", WRITING)
@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.slow
def test_a_write_that_fails_half_way_leaves_the_old_file(
    inputs, monkeypatch, capsys, line, failure
):
    error, code, message = FAILURES[failure]

    class Failing(io.FileIO):
        def write(self, data):
            if self.tell() + len(data) > 100:
                super().write(bytes(data)[: 100 - self.tell()])
                raise error()
            return super().write(data)

    def opened(path, mode, opener):
        return io.BufferedWriter(Failing(path, mode, opener=opener), 16)

    monkeypatch.chdir(inputs)
    monkeypatch.setattr(atomic, "open", opened, raising=False)
    (target := inputs / line.split()[-1]).write_text("old")
    before = set(inputs.iterdir())
    assert run(line.split()) == code
    assert capsys.readouterr().err.splitlines()[-1].endswith(message)
    assert (set(inputs.iterdir()), target.read_text()) == (before, "old")


def started(line, folder, **streams):
    command = [sys.executable, "-m", "veilmine", *line.split()]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, **streams)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_while_rows_arrive_leaves_no_file(tmp_path):
    def heeding():  # A process started in the background inherits deafness to Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with started(
        "learn - -o m.vmine", tmp_path, stdin=subprocess.PIPE, preexec_fn=heeding
    ) as child:
        child.stdin.write(b"a,b\n" + b"x,y\n" * 100_000)  # More than a pipe holds.
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        assert (child.stderr.read().splitlines()[-1], child.wait()) == (b"Stopped.", 130)
    assert not list(tmp_path.iterdir())


def test_a_reader_that_leaves_ends_the_command_in_silence(tmp_path):
    with started(
        "generate poker --rows 9000000 --format csv", tmp_path, stdout=subprocess.PIPE
    ) as child:
        assert child.stdout.readline().startswith(b"suit1,")
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)
