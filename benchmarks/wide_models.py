"""Mining, protecting and auditing wide models, beside another checkout if `--against` names one.

Each checkout learns its own models. The other one protects only the narrow table, as it may need
minutes for the wide one.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.datasets import FOLDER, f1
from benchmarks.measuring import table, veilmine
from benchmarks.wide import ROWS, SUPPORT, WIDTHS, Version, versions, wide_file

PROTECTION = ("--sensitive", "c0", "--t", 0.2)
REAL = {
    "T10I4D100K": ("baskets/T10I4D100K.dat.gz", 0.005, ["--baskets"]),
    "retail": ("baskets/retail.dat.gz", 0.005, ["--baskets"]),
    "Plants": ("density/plants.train.data.gz", 0.2, ["--no-header"]),
}


def commands(folder: Path, version: Version, width: int, rows: int) -> dict[str, Sequence[object]]:
    """The command lines on a model of the wide table, which is learned first."""
    model, release = folder / f"{width}.vmine", folder / f"{width}-release.vmine"
    replace(version, runs=1).command("learn", wide_file(folder, width, rows), "-o", model)
    return {
        "itemsets": ("itemsets", model, "--min-support", SUPPORT, "-o", folder / "found.csv"),
        "protect": ("protect", model, *PROTECTION, "-o", release),
        "audit": ("audit", release),
    }


def columns(folder: Path, timed: list[Version], quick: bool) -> None:
    rows, widths = (200, (4, 8)) if quick else (ROWS, WIDTHS)

    def cells(seconds: list[float]) -> list[str]:
        if len(seconds) == 1:
            return [f"{seconds[0]:.2f}", "", ""]
        return [*(f"{each:.2f}" for each in seconds), f"{seconds[1] / seconds[0]:.1f}"]

    def results() -> Iterator[Sequence[object]]:
        for version in timed:
            narrow, wide = (commands(folder, version, width, rows) for width in widths)
            for job, first in narrow.items():
                lines = [first, wide[job]] if version.env is None or job == "itemsets" else [first]
                replace(version, runs=1).command(*first)  # Compiles the kernels.
                whole = [version.command(*line) for line in lines]
                warm = [replace(version, runs=1).warm(first, line) for line in lines]
                yield version.name, f"`{job}`", *cells(whole), *cells(warm)

    sizes = [f"{width} columns" for width in widths]
    header = ["Version", "Command", *sizes, "Ratio", f"Without start-up: {sizes[0]}", sizes[1]]
    table(f"A model of the wide table, {rows:,} rows, in seconds", [*header, "Ratio"], results())


def real(folder: Path, timed: list[Version], quick: bool) -> None:
    model, found = folder / "real.vmine", folder / "found.csv"

    def itemsets() -> set[frozenset[str]]:
        return {frozenset(items.split(", ")) for items in pd.read_csv(found, dtype=str)["items"]}

    def results() -> Iterator[Sequence[object]]:
        for name in list(REAL)[-1:] if quick else REAL:
            file, support, reading = REAL[name]
            asked = ["--min-support", support, *["--max-len", 3] * (name == "Plants"), "-o", found]
            veilmine("itemsets", FOLDER / file, *reading, "--method", "apriori", *asked)
            true, mine, times = itemsets(), ("itemsets", model, *asked), []
            for version in timed:
                once = replace(version, runs=1)
                once.command("learn", FOLDER / file, *reading, "-o", model)
                warm = once.warm(mine, mine)
                times.append(version.command(*mine))
                row = [f"{f1(itemsets(), true):.3f}", f"{times[-1]:.2f}", f"{warm:.2f}"]
                row.append(f"{times[-1] / times[0]:.1f}")
                if version.env is None and not quick:
                    rules = "rules", model, *asked, "--significant"
                    row += [
                        f"{once.command(*line):.2f}" for line in ((*mine, "--intervals"), rules)
                    ]
                yield name, support, version.name, *row, *[""] * (6 - len(row))

    header = ["Data", "Support", "Version", "F1", "Seconds", "Without start-up"]
    header += ["Time against this one", "With `--intervals`", "`rules --significant`"]
    table("Mining a model; of Plants, up to three items", header, results())


def thousand(folder: Path, timed: list[Version], quick: bool) -> None:
    rows, width = (200, 40) if quick else (ROWS, 1000)

    def results() -> Iterator[Sequence[object]]:
        for job, line in commands(folder, timed[0], width, rows).items():
            run = veilmine(*line)
            yield f"`{job}`", f"{run.seconds:.1f}", f"{run.megabytes:,.0f}"

    table(f"A model of {width:,} columns by {rows:,} rows", ["Command", "Seconds", "MB"], results())


PARTS = {"columns": columns, "real": real, "thousand": thousand}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    asked = parser.parse_args()
    if asked.against and not (asked.against / "src" / "veilmine").is_dir():
        parser.error(f"{asked.against} is not a checkout of Veilmine.")
    timed = versions(asked.against, 1 if asked.quick else 3)
    with tempfile.TemporaryDirectory() as scratch:
        for name in asked.only or PARTS:
            PARTS[name](Path(scratch), timed, asked.quick)


if __name__ == "__main__":
    main()
