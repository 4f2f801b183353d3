"""Sequences on Ta-Feng: exact speed against peers, growth with people, and private accuracy.

The peers order a visit's products, so for them times are made distinct. `effspm` has no limit on
length, so it is compared without one. Times are CPU seconds, from data in memory. Ours include
intervals, reverse supports, tests and gaps. Name `speed`, `growth` or `private` to run only that.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import FOLDER
from benchmarks.measuring import table
from veilmine.federation.demo import local_sites

QUICK = "--quick" in sys.argv
COLUMNS = {"person": "customer", "time": "date", "item": "subclass"}
SUPPORT = 0.03 if QUICK else 0.005
RUNS = 1 if QUICK else 3


@cache
def tafeng() -> pd.DataFrame:
    return pd.read_csv(FOLDER / "events/tafeng_subclass.csv.gz", parse_dates=["date"])


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def speed() -> Iterator[list[object]]:
    log = tafeng().sort_values([*COLUMNS.values()])
    log = log.assign(date=np.arange(len(log)), subclass=pd.factorize(log.subclass)[0] + 1)
    lists = log.groupby("customer").subclass.apply(list).tolist()
    least = int(np.ceil(SUPPORT * len(lists)))

    def prefixspan() -> list[tuple[int, ...]]:
        miner = import_module("prefixspan").PrefixSpan(lists)
        miner.minlen, miner.maxlen = 2, 3
        return [tuple(steps) for _, steps in miner.frequent(least)]

    def effspm() -> list[tuple[int, ...]]:
        starting = [[-event for event in own] for own in lists]  # A minus starts a new step.
        found = import_module("effspm").BTMiner(starting, minsup=least, time_limit=600)
        return [tuple(map(abs, steps)) for steps in found["patterns"]]

    for peer, longest in (prefixspan, 3), (effspm, None):
        found, ours = timed(
            lambda most=longest: vm.find_sequences(log, **COLUMNS, min_count=least, max_len=most)
        )
        try:
            listed, theirs = timed(peer)
        except ImportError:
            continue
        same = {tuple(map(int, each.steps)) for each in found} == set(listed)
        figures = f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"
        yield [peer.__name__, longest or "any", len(found), "yes" if same else "no", *figures]


def growth() -> Iterator[list[object]]:
    log, first = tafeng(), None
    for copies in (1, 2 if QUICK else 10):
        many = pd.concat(log.assign(customer=log.customer * 10 + at) for at in range(copies))
        many = many.sort_values("customer", kind="stable")
        found, seconds = timed(
            lambda data=many: vm.find_sequences(data, **COLUMNS, min_support=SUPPORT, max_len=3)
        )
        first = first or seconds
        yield [f"{found.people:,}", len(found), f"{seconds:.1f}", f"{seconds / first:.1f}"]


def private() -> Iterator[list[object]]:
    log, asked = tafeng(), {"max_len": 2, "top": 100, "epsilon": 1}
    true = {s.steps: s.support for s in vm.find_sequences(log, **COLUMNS, max_len=2, top=5000)}
    events = sorted(map(str, set(log.subclass)))
    schema = {"fields": [{"name": "subclass", "constraints": {"enum": events}}]}

    def across(**options: Any) -> vm.Sequences:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            sites = local_sites(Path(folder), ["north", "east", "south"])
            for at, site in enumerate(sites):
                log[log.customer % 3 == at].to_csv(file := Path(folder, f"{at}.csv"), index=False)
                site.share("log", file, **COLUMNS)
                if at:
                    stack.enter_context(site.serving())
            return sites[0].find("sequences", "log", **asked, **options)

    ways = {
        "one holder, events found": lambda: vm.find_sequences(log, **COLUMNS, **asked),
        "one holder, events listed": lambda: vm.find_sequences(
            log, **COLUMNS, **asked, schema=schema
        ),
        "three sites, events found": across,
        "three sites, events listed": lambda: across(schema=schema),
    }
    top = set(list(true)[:100])
    for name, find in ways.items():
        found = [each for _ in range(RUNS) for each in find()]
        kept = sum(each.steps in top for each in found) / (100 * RUNS)
        covered = [
            each.support_low <= true.get(each.steps, 0) <= each.support_high for each in found
        ]
        yield [name, f"{kept:.2f}", f"{np.mean(covered):.0%}"]


if __name__ == "__main__":
    vm.find_sequences([["a", "b"]])  # Keeps the loading of kernels out of the times.
    parts = {
        speed: ["Peer", "Steps", "Sequences", "Same", "Ours", "Peer's", "Times as fast"],
        growth: ["People", "Sequences", "Seconds", "Ratio"],
        private: ["Top 100 pairs at epsilon 1", "Kept", "Intervals cover"],
    }
    named = [part for part in parts if part.__name__ in sys.argv]
    for part in named or parts:
        table(part.__name__.capitalize(), parts[part], part())
