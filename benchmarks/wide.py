"""Learning and merging wide tables and sparse baskets, beside the checkout that `--against` names.

The other checkout skips the 1,000 columns, and runs everything else once.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import FOLDER, exact, f1, supports
from benchmarks.measuring import python, table, veilmine

ROWS = 20_000
WIDTHS = (12, 120)
SUPPORT = 0.08

Line = Sequence[object]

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


def commands(version: Version, first: Path, second: Path, *flags: object) -> dict[str, Line]:
    """The lines that learn the first file and merge the models of both, which are learned here."""
    models = [data.with_suffix(".vmine") for data in (first, second)]
    for data, model in zip((first, second), models, strict=True):
        veilmine("learn", data, *flags, "-o", model, env=version.env)
    return {
        "learn": ("learn", first, *flags, "-o", models[0]),
        "merge": ("merge", *models, "-o", first.with_suffix(".merged.vmine")),
    }


def wide_parts(folder: Path, width: int, rows: int) -> tuple[Path, Path, pd.DataFrame]:
    """Two files of one wide table, and further rows of it to score."""
    whole = wide_table(width, 2 * rows + rows // 10)
    first, second = folder / f"{width}-a.csv", folder / f"{width}-b.csv"
    whole[:rows].to_csv(first, index=False)
    whole[rows : 2 * rows].to_csv(second, index=False)
    return first, second, whole[2 * rows :]


def score(line: Line, unseen: object, **reading: Any) -> str:
    """The held-out log-likelihood of the model that a command wrote."""
    return f"{vm.load(str(line[-1])).score_samples(unseen, **reading).mean():.2f}"


def columns(folder: Path, timed: list[Version], rows: int) -> None:
    parts = [wide_parts(folder, width, rows) for width in WIDTHS]

    def results() -> Iterator[Line]:
        for version in timed:
            narrow, wide = (commands(version, first, second) for first, second, _ in parts)
            for job, first in narrow.items():
                warm = [version.warm(first, each[job]) for each in (narrow, wide)]
                whole = [version.command(*each[job]) for each in (narrow, wide)]
                cells = [(f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}") for a, b in (whole, warm)]
                yield version.name, f"`{job}`", *cells[0], *cells[1], score(wide[job], parts[1][2])

    sizes = [f"{width} columns" for width in WIDTHS]
    header = ["Version", "Command", *sizes, "Ratio", f"Without start-up: {sizes[0]}", sizes[1]]
    header += ["Ratio", f"Held-out nats a row, {sizes[1]}"]
    table(f"The wide table, {rows:,} rows a model, in seconds", header, results())


def plants(folder: Path, timed: list[Version], rows: int) -> None:
    train, test = (FOLDER / "density" / f"plants.{part}.data.gz" for part in ("train", "test"))
    whole = pd.read_csv(train, header=None)[:rows].add_prefix("c")
    unseen = pd.read_csv(test, header=None).add_prefix("c")
    files = [folder / f"plants-{name}.csv" for name in ("all", "even", "odd")]
    for part, file in zip((whole, whole[::2], whole[1::2]), files, strict=True):
        part.to_csv(file, index=False)
    true = exact(files[0], 0.5, max_len=3)

    def results() -> Iterator[Line]:
        for version in timed:
            learn = "learn", files[0], "-o", folder / "plants.vmine"
            merge = commands(version, *files[1:])["merge"]
            for job, line in (("`learn`", learn), ("`merge` of two halves", merge)):
                seconds = version.command(*line)
                found = f1(supports(vm.load(str(line[-1])), 0.5, max_len=3), true)
                yield version.name, job, f"{seconds:.2f}", score(line, unseen), f"{found:.4f}"

    header = ["Version", "Command", "Seconds", "Held-out nats a row", "F1 at 0.5, up to 3 items"]
    table(f"Plants: {len(whole):,} rows of {whole.shape[1]} columns", header, results())


def thousand(folder: Path, timed: list[Version], rows: int) -> None:
    width = 1000 if rows == ROWS else 50
    first, second, _ = wide_parts(folder, width, rows)
    models = [data.with_suffix(".vmine") for data in (first, second)]
    veilmine("learn", second, "-o", models[1])
    lines = {
        "`learn`": ("learn", first, "-o", models[0]),
        "`merge`": ("merge", *models, "-o", folder / "merged.vmine"),
        f"`itemsets` at {SUPPORT}": ("itemsets", models[0], "--min-support", SUPPORT, "--top", 9),
    }
    runs = ((job, veilmine(*line)) for job, line in lines.items())
    results = ((job, f"{run.seconds:.1f}", f"{run.megabytes:,.0f}") for job, run in runs)
    table(f"The wide table with {width:,} columns, once", ["Command", "Seconds", "MB"], results)


def baskets(folder: Path, timed: list[Version], rows: int) -> None:
    name = "T10I4D100K.dat.gz" if rows == ROWS else "groceries.csv.gz"
    data, model = FOLDER / "baskets" / name, folder / "baskets.vmine"
    reading = "--baskets", "--min-support", 0.005, "-o", model
    small = "learn", FOLDER / "baskets" / "groceries.csv.gz", *reading
    true = exact(data, 0.005, baskets=True)

    def results() -> Iterator[Line]:
        own: list[float] = []
        for version in timed:
            line = "learn", data, *reading
            warm = version.warm(small, line)
            seconds = [version.command(*line), warm]
            own = own or seconds
            cells = [(f"{a:.2f}", f"{a / b:.1f}") for a, b in zip(seconds, own, strict=True)]
            found = f1(supports(vm.load(model), 0.005), true)
            yield version.name, *cells[0], *cells[1], f"{found:.4f}"

    against = "Time against this one"
    header = ["Version", "Seconds", against, "Without start-up", against, "F1 at 0.005"]
    table(f"Learning {name.partition('.')[0]}; this checkout mines both models", header, results())


def main() -> None:
    parts = {each.__name__: each for each in (columns, plants, thousand, baskets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    asked = parser.parse_args()
    if asked.against and not (asked.against / "src" / "veilmine").is_dir():
        parser.error(f"{asked.against} is not a checkout of Veilmine.")
    timed = versions(asked.against, 1 if asked.quick else 3)
    with tempfile.TemporaryDirectory() as scratch:
        for name in asked.only or parts:
            parts[name](Path(scratch), timed, 1000 if asked.quick else ROWS)


if __name__ == "__main__":
    main()
