"""Releases that are learned a period at a time, each at epsilon 1 and with no schema.

Adult's rows are dealt to months at random. For coverage the file is the population, and the data
is as many rows drawn from it with replacement. Name figures to run only those.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import FOLDER, NINE, adult_nine, exact, f1, supports
from benchmarks.measuring import table

Lines = Iterator[list[str]]


def months(column: str, first: str, count: int) -> list[str]:
    starts = np.datetime64(first) + np.arange(count + 1)
    return [f"{column}={starts[at]},{starts[at + 1]}" for at in range(count)]


def dated(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    month = np.random.default_rng().integers(count, size=len(rows)) + 1
    return rows.assign(day=[f"2024-{each:02}-15" for each in month])


def updated(data: Any, periods: list[str], **options: Any) -> Iterator[vm.Model]:
    release = None
    for period in periods:
        yield (release := vm.learn(data, epsilon=1, period=period, update=release, **options))


def both_ways(data: Any, periods: list[str], **options: Any) -> Iterator[tuple[str, vm.Model]]:
    yield "updated", [*updated(data, periods, **options)][-1]
    yield "merged", vm.merge(vm.learn(data, epsilon=1, period=each, **options) for each in periods)


def adult(*, drawn: bool = False) -> Lines:
    whole = adult_nine()
    rows, true = dated(whole.sample(frac=1, replace=drawn), 4), exact(whole, 0.01)
    marks = pd.get_dummies(whole, prefix_sep="=")

    def support(items: frozenset[str]) -> float:
        held = (marks[item].to_numpy() if item in marks else False for item in items)
        return true.get(items) or float(np.mean(reduce(np.logical_and, held)))

    periods = months("day", "2024-01", 4)
    for way, release in both_ways(rows, periods, columns=NINE, privacy_unit="row"):
        if drawn:
            found = vm.frequent_itemsets(release, min_support=0.01, intervals=True).to_pandas()
            found = found[["(other)" not in "".join(items) for items in found.itemsets]]
            covered = found.itemsets.map(support).between(found.support_low, found.support_high)
            yield [f"Adult's nine in four, {way}: intervals that cover", f"{covered.mean():.3f}"]
        else:
            score, cost = f1(supports(release, 0.01), true), release.guarantee["epsilon"]
            yield [f"Adult's nine in four, {way}: F1 at 0.01; epsilon", f"{score:.3f}; {cost:.3g}"]


def tafeng() -> Lines:
    path = FOLDER / "events" / "tafeng_subclass.csv.gz"
    reading = {"basket_id": ["customer", "date"], "item": "subclass"}

    def top(found: dict[frozenset[str], float]) -> set[frozenset[str]]:
        return set(sorted(found, key=found.__getitem__)[-100:])

    true = top(exact(path, 0.008, **reading))
    for way, release in both_ways(path, months("date", "2000-11", 4), **reading):
        kept = len(top(supports(release, 0.008)) & true)
        yield [f"Ta-Feng by basket in four, {way}: of the top 100 itemsets", str(kept)]


def twelfth() -> Lines:
    rows, times = dated(pd.concat([adult_nine()] * 3), 12), [time.process_time()]
    periods = [*months("day", "2024-01", 12), "day=2025-01,2025-02"]
    rows = pd.concat([rows, rows[rows.day == "2024-01-15"].assign(day="2025-01-15")])
    for _ in updated(rows, periods, columns=NINE, privacy_unit="row"):
        times.append(time.process_time())
    _, first, *_, last = np.diff(times)
    yield ["CPU time of the twelfth update against the first", f"{last / first:.2f}"]


FIGURES: dict[str, Callable[[], Lines]] = {
    "adult": adult,
    "coverage": lambda: adult(drawn=True),
    "tafeng": tafeng,
    "time": twelfth,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", vm.VeilmineWarning)
    names = [name for name in sys.argv if name in FIGURES]
    names = names or [*FIGURES][: 1 if "--quick" in sys.argv else None]
    table("Periods", ["Figure", "Value"], (line for name in names for line in FIGURES[name]()))
