"""Aligned motifs beside stumpy and LoCoMotif: on series with known motifs, and against the clock.

    python -m benchmarks.aligned_motifs [--quick] [--only truth|speed|growth]

Every method is given the length and the number of motifs, and otherwise its defaults. True motifs
start at multiples of their length, so Veilmine is scored again with the front of each series cut.
"""

import argparse
import gzip
import json
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import veilmine as vm
from benchmarks.datasets import FOLDER
from benchmarks.measuring import table

WINDOW = 100

Sets = list[list[tuple[int, int]]]
Method = Callable[[np.ndarray, int, int], Sets]
Rows = Iterator[list[object]]


def ours(values: np.ndarray, length: int, count: int) -> Sets:
    found = vm.find_shapes(values, window=length, step=1, top=count)
    return [[(o.start, o.start + length) for o in each.occurrences] for each in found.patterns]


def with_stumpy(values: np.ndarray, length: int, count: int) -> Sets:
    import stumpy

    _, starts = stumpy.motifs(values, stumpy.stump(values, length).P_, max_motifs=count)
    return [[(start, start + length) for start in row if start >= 0] for row in starts]


def with_locomotif(values: np.ndarray, length: int, count: int) -> Sets:
    from locomotif.locomotif import apply_locomotif

    scaled = (values - values.mean()) / values.std()
    return [list(found) for _, found in apply_locomotif(scaled, length, length, nb=count)]


def prom_f1(found: Sets, true: Sets) -> float:
    """F1 over all occurrences, found and true sets being paired to give the most hits."""

    def hit(a: tuple[int, int], b: tuple[int, int]) -> bool:
        return 2 * (min(a[1], b[1]) - max(a[0], b[0])) > max(a[1], b[1]) - min(a[0], b[0])

    hits = np.zeros((len(found), len(true)))
    for i, j in np.ndindex(hits.shape):
        hits[i, j] = sum(any(hit(a, b) for a in found[i]) for b in true[j])
    paired = hits[linear_sum_assignment(hits, maximize=True)].sum()
    return 2 * paired / sum(map(len, found + true))


def scores(method: Method, path: Path, limit: int | None, *, cut: bool = False) -> list[float]:
    """With `cut`, up to a third of a length is dropped, which leaves a first motif findable."""
    random, results = np.random.default_rng(0), []
    with gzip.open(path, "rt") as lines:
        for case in map(json.loads, list(lines)[:limit]):
            front = int(random.integers(1, case["length"] // 3)) if cut else 0
            true = [[(a - front, b - front) for a, b in each] for each in case["gt"].values()]
            found = method(np.array(case["ts"][front:], float), case["length"], len(true))
            results.append(prom_f1(found, true))
    return results


def truth(quick: bool) -> None:
    paths = sorted((FOLDER / "motif-truth").glob("*.jsonl.gz"))[: 1 if quick else None]
    methods = [("Veilmine", ours, False), ("Veilmine, front cut", ours, True)]
    if not quick:
        methods += [("stumpy", with_stumpy, False), ("LoCoMotif", with_locomotif, False)]

    def rows() -> Rows:
        for name, method, cut in methods if paths else []:
            found = [scores(method, path, 2 if quick else None, cut=cut) for path in paths]
            yield [name, *(f"{np.mean(each):.2f}" for each in [*found, np.concatenate(found)])]

    names = [path.name.split(".")[0] for path in paths]
    table("Mean PROM F1 on series with known motifs", ["Method", *names, "All"], rows())


def seconds(method: Method, readings: int) -> float:
    """On a random walk that holds a burst every 20 windows, once compiled."""
    random = np.random.default_rng(0)
    values = random.normal(size=readings).cumsum()
    for start in range(0, readings - 20 * WINDOW + 1, 20 * WINDOW):
        at = start + int(random.integers(19 * WINDOW))
        values[at : at + WINDOW] += 30 * np.hanning(WINDOW) * np.sin(np.arange(WINDOW) / 4)
    method(values[:2000], WINDOW, 3)
    start = time.perf_counter()
    method(values, WINDOW, 3)
    return time.perf_counter() - start


def speed(quick: bool) -> None:
    readings = 4000 if quick else 200_000
    mine, theirs = seconds(ours, readings), seconds(with_stumpy, readings)
    row = [f"{readings:,}", f"{mine:.2f}", f"{theirs:.2f}", f"{theirs / mine:.1f}"]
    table("Seconds, compiling aside", ["Readings", "Veilmine", "stumpy", "Ratio"], [row])


def growth(quick: bool) -> None:
    sizes = [2000, 20_000] if quick else [20_000, 200_000, 2_000_000, 20_000_000]
    times = [seconds(ours, size) for size in sizes]
    rows = (
        [f"{size:,}", f"{times[i]:.2f}", f"{times[i] / times[i - 1]:.1f}" if i else ""]
        for i, size in enumerate(sizes)
    )
    table("Ten times the readings", ["Readings", "Seconds", "Times the row above"], rows)


def main() -> None:
    parts = {"truth": truth, "speed": speed, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.quick)


if __name__ == "__main__":
    main()
