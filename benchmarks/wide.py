"""Learning and merging as tables grow wide, beside another checkout if `--against` names one."""

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.measuring import python, table

ROWS = 20_000
WIDTHS = (12, 120)
SUPPORT = 0.08

# The command runs twice in one process, and the second run has no start-up to pay for.
_AGAIN = """
import sys, time
from veilmine.cli.main import main
def run(line):
    sys.argv[1:] = line
    try:
        main()
    except SystemExit as end:
        assert not end.code
split = sys.argv.index("then")
first, second = sys.argv[1:split], sys.argv[split + 1:]
run(first)
began = time.perf_counter()
run(second)
print(time.perf_counter() - began)
"""


def wide_table(columns: int, rows: int = ROWS, seed: int = 0) -> pd.DataFrame:
    """Five values a column. Each column copies a random earlier one in 40% of the rows."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 5, (columns, rows))
    for at in range(1, columns):
        codes[at] = np.where(rng.random(rows) < 0.4, codes[rng.integers(at)], codes[at])
    return pd.DataFrame({f"c{at}": np.array(list("abcde"))[own] for at, own in enumerate(codes)})


def wide_file(folder: Path, columns: int, rows: int = ROWS, seed: int = 0) -> Path:
    """The wide table as a CSV file in `folder`."""
    if not (path := folder / f"wide-{columns}-{rows}-{seed}.csv").exists():
        wide_table(columns, rows, seed).to_csv(path, index=False)
    return path


@dataclass(frozen=True)
class Version:
    """A checkout whose command can be timed; `env` is None for this one."""

    name: str
    env: dict[str, str] | None
    runs: int

    def command(self, *line: object) -> float:
        """The seconds of a whole process."""
        program = "from veilmine.cli.main import main; main()"
        return python(program, *line, runs=self.runs, env=self.env).seconds

    def warm(self, first: Sequence[object], line: Sequence[object]) -> float:
        """The seconds of a command in a process that has already run the `first`."""
        runs = (python(_AGAIN, *first, "then", *line, env=self.env) for _ in range(self.runs))
        return median(float(run.output.splitlines()[-1]) for run in runs)


def versions(against: Path | None, runs: int) -> list[Version]:
    """This checkout, and the other one, which is slow enough to run once."""
    own = [Version("This one", None, runs)]
    if against is None:
        return own
    env = {**os.environ, "PYTHONPATH": str(against.resolve() / "src")}
    return [*own, Version(against.name, env, 1)]


def columns(folder: Path, timed: list[Version], rows: int) -> None:
    def lines(version: Version, width: int) -> dict[str, Sequence[object]]:
        both, parts = wide_table(width, 2 * rows), []
        for at in range(2):
            both[at * rows : (at + 1) * rows].to_csv(data := folder / f"{width}.csv", index=False)
            parts.append(folder / f"{width}-{at}.vmine")
            learn = "learn", data, "-o", parts[-1]
            Version(version.name, version.env, 1).command(*learn)
        return {"learn": learn, "merge": ("merge", *parts, "-o", folder / "merged.vmine")}

    def results() -> Iterator[Sequence[object]]:
        for version in timed:
            narrow, wide = (lines(version, width) for width in WIDTHS)
            for job, first in narrow.items():
                warm = [version.warm(first, each[job]) for each in (narrow, wide)]
                whole = [version.command(*each[job]) for each in (narrow, wide)]
                cells = [(f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}") for a, b in (whole, warm)]
                yield version.name, f"`{job}`", *cells[0], *cells[1]

    sizes = [f"{width} columns" for width in WIDTHS]
    header = ["Version", "Command", *sizes, "Ratio", f"Without start-up: {sizes[0]}", sizes[1]]
    table(f"The wide table, {rows:,} rows a model, in seconds", [*header, "Ratio"], results())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    asked = parser.parse_args()
    if asked.against and not (asked.against / "src" / "veilmine").is_dir():
        parser.error(f"{asked.against} is not a checkout of Veilmine.")
    with tempfile.TemporaryDirectory() as scratch:
        timed = versions(asked.against, 1 if asked.quick else 3)
        columns(Path(scratch), timed, 200 if asked.quick else ROWS)


if __name__ == "__main__":
    main()
