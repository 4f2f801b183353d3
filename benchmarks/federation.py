"""Runs among real site processes on loopback, beside the same work on one machine.

    python benchmarks/federation.py [--quick] [--runs 3] [--only local|sites|words|adult]

Times are of the whole command, the best of the runs, with the other sites already being served.
All sites share this machine's cores. Bytes are those of signed frames, from the sites' logs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import veilmine as vm
from veilmine.federation.demo import local_sites, served

SEARCH = ["--window", "96", "--word", "8"]
ADULT = (
    "workclass education marital-status occupation relationship race gender native-country income"
)
DATA = Path(os.environ.get("VEILMINE_DATA", Path(__file__).parents[2] / "shared" / "data"))


@contextmanager
def federation(count: int) -> Iterator[list[vm.Site]]:
    with tempfile.TemporaryDirectory() as folder:
        sites = local_sites(Path(folder), [f"site {number:02}" for number in range(count)])
        with served(sites[1:]):
            yield sites


def share_tables(sites: Sequence[vm.Site], dataset: str, tables: Sequence[pa.Table]) -> list[Path]:
    files = [site.card.with_name(f"{site.name} {dataset}.csv") for site in sites]
    for site, file, table in zip(sites, files, tables, strict=True):
        pyarrow.csv.write_csv(table, file)
        site.share(dataset, file, allow_exact_counts=True)
    return files


def share_readings(sites: Sequence[vm.Site], count: int) -> tuple[str, list[Path]]:
    """A noisy daily wave of `count` readings at each site."""
    wave = np.sin(np.arange(count) * 2 * np.pi / 96)
    noisy = (wave + np.random.default_rng(seed).normal(10, 1, count) for seed in range(len(sites)))
    dataset = f"load {count:09}"
    return dataset, share_tables(sites, dataset, [pa.table({"kw": x.round(3)}) for x in noisy])


def seconds(arguments: Sequence[object], runs: int) -> float:
    """After one run that is not timed, in which each process loads its kernels."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        command = [sys.executable, "-m", "veilmine", *map(str, arguments)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times[1:])


def federated(
    sites: Sequence[vm.Site], kind: str, *arguments: object, runs: int
) -> tuple[float, str]:
    """The time, and table cells for it and for the bytes of the initiator and of a member."""
    taken = seconds(["federate", kind, sites[0].card.parent, *arguments, "--timeout", 600], runs)
    first, *others = (site.log()[-1]["bytes_sent"] for site in sites)
    return taken, f"{taken:.2f} | {first:,} | {max(others):,}"


def table(title: str, *names: str) -> None:
    columns = [names[0], "Seconds", "Bytes, initiator", "Bytes, member", *names[1:]]
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---:|' * len(columns)}", flush=True)


def against_local(lengths: Sequence[int], runs: int) -> None:
    table("Three sites and `motifs` on the three files", "Readings a site", "Local, s", "Ratio")
    with federation(3) as sites:
        for length in lengths:
            dataset, files = share_readings(sites, length)
            taken, cells = federated(sites, "motifs", dataset, *SEARCH, runs=runs)
            local = seconds(["motifs", *files, *SEARCH], runs)
            print(f"| {length:,} | {cells} | {local:.2f} | {taken / local:.2f} |", flush=True)


def by_sites(counts: Sequence[int], runs: int) -> None:
    table("100,000 readings a site, 65,536 possible words", "Sites")
    for count in counts:
        with federation(count) as sites:
            dataset, _ = share_readings(sites, 100_000)
            print(f"| {count} | {federated(sites, 'motifs', dataset, *SEARCH, runs=runs)[1]} |")


def by_words(words: Sequence[int], runs: int) -> None:
    table("Three sites, 100,000 readings each", "Possible words")
    with federation(3) as sites:
        dataset, _ = share_readings(sites, 100_000)
        for word in words:
            _, cells = federated(sites, "motifs", dataset, *SEARCH[:3], word, runs=runs)
            print(f"| {4**word:,} | {cells} |", flush=True)


def adult(runs: int) -> None:
    if not (file := DATA / "tables" / "adult.csv.gz").exists():
        print(f"\nNo {file}; set VEILMINE_DATA for the run on Adult.")
        return
    rows = pyarrow.csv.read_csv(file).select(ADULT.split())
    values = {name: sorted(rows[name].unique().to_pylist()) for name in rows.column_names}
    fields = [{"name": name, "constraints": {"enum": each}} for name, each in values.items()]
    parts = [rows.filter(pc.field("occupation").isin(values["occupation"][n::3])) for n in range(3)]
    table("Adult's nine text columns, split by occupation", "Sites", "Local, s", "F1 at 0.01")
    with federation(3) as sites:
        files = share_tables(sites, "adult", parts)
        schema, model = files[0].with_name("schema.json"), files[0].with_name("adult.vmine")
        schema.write_text(json.dumps({"fields": fields}))
        local = seconds(["learn", *files, "--schema", schema, "-o", model], runs)
        _, cells = federated(sites, "learn", "adult", "--schema", schema, "-o", model, runs=runs)
        found, exact = (
            set(vm.frequent_itemsets(source, min_support=0.01, method=method).to_pandas().itemsets)
            for source, method in ((model, "ison"), (rows, "apriori"))
        )
        f1 = 2 * len(found & exact) / (len(found) + len(exact))
        print(f"| 3 | {cells} | {local:.2f} | {f1:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="small sizes and one run")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["local", "sites", "words", "adult"])
    asked = parser.parse_args()
    quick, runs = asked.quick, 1 if asked.quick else asked.runs
    parts = {
        "local": lambda: against_local([10**4, 10**5] if quick else [10**4, 10**6, 10**7], runs),
        "sites": lambda: by_sites([3, 5] if quick else [3, 10, 30], runs),
        "words": lambda: by_words([4, 10] if quick else [4, 10, 12], runs),
        "adult": lambda: adult(runs),
    }
    for name, part in parts.items():
        if asked.only in (None, name):
            part()


if __name__ == "__main__":
    main()
