"""Typical days beside scikit-learn's KMeans: variance explained, time and memory.

    python -m benchmarks.shapes [--quick] [--runs 3] [--only PART]

Veilmine's time is all of `find_shapes`, unusual days included. KMeans gets the same days already
normalised, and one start. Times are the best of the runs, warmed up.
"""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import veilmine as vm
from benchmarks.datasets import FOLDER
from benchmarks.measuring import table

Rows = Iterator[list[object]]
TAXI, SWISS = FOLDER / "series/nyc_taxi.csv.gz", FOLDER / "series/swiss_households.csv.gz"


def normalised(days: np.ndarray) -> np.ndarray:
    deviations = days.std(axis=1, keepdims=True)
    return (days - days.mean(axis=1, keepdims=True)) / np.where(deviations > 1e-9, deviations, 1)


def explained(forms: np.ndarray, centres: np.ndarray) -> float:
    errors = np.min([((forms - centre) ** 2).mean(axis=1) for centre in centres], axis=0)
    return 1 - errors.mean() / forms.var(axis=0).mean()


def households(count: int) -> np.ndarray:
    """Hourly days of five overlapping kinds, with skewed noise."""
    random, hours = np.random.default_rng(0), np.arange(24)
    peaks = random.choice([2, 7, 12, 18, 21], (count, 1)) + random.normal(0, 1, (count, 1))
    return np.exp(-(((hours - peaks) / 2.5) ** 2)) + random.gamma(2, 0.15, (count, 24))


def timed(run: Callable[[], object], runs: int) -> tuple[float, float]:
    """Seconds on the clock, and of all cores."""
    times = []
    for _ in range(runs):
        start = time.perf_counter(), time.process_time()
        run()
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return tuple(np.min(times, axis=0))


def quality(days: int, runs: int) -> Rows:
    """Public data"""
    yield ["Measure", "Veilmine", "KMeans, ten starts"]
    if not (TAXI.exists() and SWISS.exists()):
        return
    taxi = pd.read_csv(TAXI, parse_dates=[0])
    kinds = np.maximum(taxi.iloc[::48, 0].dt.day_of_week.to_numpy(), 4)
    labels = np.full(len(kinds), -1)
    for number, pattern in enumerate(vm.find_shapes(TAXI, window="1d", top=3)):
        labels[[at.start // 48 for at in pattern.occurrences]] = number
    forms = normalised(taxi.iloc[:, 1].to_numpy().reshape(-1, 48))
    theirs = KMeans(3, n_init=10, random_state=0).fit_predict(forms)
    for name, kept in ("days with a shape", labels >= 0), ("unusual as a fourth kind", slice(None)):
        scores = (adjusted_rand_score(kinds[kept], each[kept]) for each in (labels, theirs))
        yield [f"Taxi, adjusted Rand index, {name}", *(f"{score:.2f}" for score in scores)]
    yield ["Taxi, days with a shape", f"{vm.find_shapes(TAXI, window='1d').coverage:.0%}", ""]
    swiss = pd.read_csv(SWISS)
    forms = normalised(swiss.iloc[:, 2].to_numpy().reshape(-1, 24))
    found = vm.find_shapes(swiss, window="1d", series_id=swiss.columns[0], top=5)
    centres = (
        [p.form for p in found],
        KMeans(5, n_init=10, random_state=0).fit(forms).cluster_centers_,
    )
    yield ["Swiss, variance explained", *(f"{explained(forms, each):.4f}" for each in centres)]


def faults(days: int, runs: int) -> Rows:
    """Of 40 faults of each kind in the days of Swiss households, those found, in five plantings"""
    yield ["Planting", "Tripled", "Cut to 30%", "Zero from 07:00 to 19:00", "Days flagged"]
    if not SWISS.exists():
        return
    for seed in range(100, 105 if runs > 1 else 101):
        random = np.random.default_rng(seed)
        use = pd.read_csv(SWISS).iloc[:, 2].to_numpy(copy=True).reshape(-1, 49, 24)
        homes, dates = random.choice(len(use), (3, 40), False), random.integers(0, 49, (3, 40))
        use[homes[0], dates[0]] *= 3
        use[homes[1], dates[1]] *= 0.3
        use[homes[2], dates[2], 7:19] = 0
        found = vm.find_shapes(dict(enumerate(use.reshape(len(use), -1))), window=24)
        flagged = np.zeros(use.shape[:2], bool)
        for at in found.unusual:
            flagged[int(at.series), at.start // 24] = True
        yield [seed, *flagged[homes, dates].sum(axis=1), f"{flagged.mean():.1%}"]


def speed(days: int, runs: int) -> Rows:
    """Five shapes of hourly days"""
    yield ["Days", "Search", "Seconds", "CPU seconds", "Explained", "Extra MB"]
    vm.find_shapes(households(1000).ravel(), window=24)
    for count in (days // 10, days):
        readings = households(count)
        forms, ours = normalised(readings), partial(vm.find_shapes, window=24)
        meters = {str(n): own.ravel() for n, own in enumerate(np.split(readings, count // 500))}
        searches = {
            "Veilmine": partial(ours, readings.ravel(), top=5),
            "Veilmine, number chosen": partial(ours, readings.ravel()),
            "Veilmine, 500 days a series": partial(ours, meters, top=5),
            "KMeans": partial(KMeans(5, random_state=0).fit, forms),
        }
        for name, search in searches.items():
            seconds = [f"{each:.2f}" for each in timed(search, runs)]
            tracemalloc.start()
            found, peak = search(), tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            centres = found.cluster_centers_ if name == "KMeans" else [p.form for p in found]
            yield [f"{count:,}", name, *seconds, f"{explained(forms, centres):.4f}", peak >> 20]


PARTS = {"quality": quality, "faults": faults, "speed": speed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="one run, on 50,000 days")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", vm.VeilmineWarning)
    size = (50_000, 1) if arguments.quick else (1_000_000, arguments.runs)
    for name, part in PARTS.items():
        if arguments.only in (None, name):
            rows = part(*size)
            table(part.__doc__, next(rows), rows)


if __name__ == "__main__":
    main()
