"""Private releases of baskets at epsilon 1: F1 of the frequent itemsets, and the intervals' cover.

For the intervals a file is the population, and the data is as many baskets drawn from it with
replacement. Name data sets to run only those.
"""

import gzip
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from operator import and_

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import FOLDER, exact, f1, supports
from benchmarks.measuring import table

# The file and the support.
DATA = {
    "groceries": ("baskets/groceries.csv.gz", 0.01),
    "retail": ("baskets/retail.dat.gz", 0.005),
    "T10I4D100K": ("baskets/T10I4D100K.dat.gz", 0.005),
    "chess": ("baskets/chess.dat.gz", 0.8),
    "mushrooms": ("tables/mushrooms.csv.gz", 0.3),
}
# The file, its column of persons, and whether its items are listed in a schema.
PEOPLE = {
    "journey": ("journey_categories.csv.gz", "household", True),
    "tafeng": ("tafeng_subclass.csv.gz", "customer", False),
}
BANDS = (0.02, 0.1)


@cache
def baskets_of(name: str) -> list[list[str]]:
    path = FOLDER / DATA[name][0]
    with gzip.open(path, "rt") as file:
        rows = [line.strip().split("," if ".csv" in path.name else None) for line in file]
    if name == "mushrooms":
        return [[f"{a}:{b}" for a, b in zip(rows[0], row, strict=True)] for row in rows[1:]]
    return [[item.strip() for item in row] for row in rows]


def release_of(name: str, baskets: list[list[str]], listed: bool = True) -> vm.Model:
    items = sorted({item for basket in baskets_of(name) for item in basket})
    schema = {"fields": [{"name": "item", "constraints": {"enum": items}}]} if listed else None
    return vm.learn(baskets, baskets=True, schema=schema, epsilon=1, delta=1e-9)


def accuracy(name: str, listed: bool, runs: int) -> list[object]:
    baskets, support = baskets_of(name), DATA[name][1]
    true, scores = exact(baskets, support), []
    for _ in range(runs):
        start = time.perf_counter()
        release = release_of(name, baskets, listed)
        seconds, found = time.perf_counter() - start, supports(release, support)
        longer = ([items for items in each if len(items) > 1] for each in (found, true))
        scores.append((f1(found, true), f1(*longer), seconds))
    whole, longer, seconds = np.median(scores, axis=0)
    listing = "public" if listed else "found"
    return [name, support, listing, f"{whole:.3f}", f"{longer:.3f}", f"{seconds:.0f}"]


def cover(name: str, runs: int) -> list[list[object]]:
    """For each kind of figure: how many, the share covered, and half-width over real error."""
    baskets, support = baskets_of(name), DATA[name][1]
    holders = defaultdict(list)
    for at, basket in enumerate(baskets):
        for item in set(basket):
            holders[item].append(at)

    @cache
    def bits(item: str) -> int:
        marks = np.bincount(holders[item], minlength=len(baskets)) > 0
        return int.from_bytes(np.packbits(marks).tobytes())

    def true(items: frozenset[str]) -> float:
        return reduce(and_, map(bits, items)).bit_count() / len(baskets)

    figures, rng = defaultdict(list), np.random.default_rng()
    for _ in range(runs):
        drawn = [baskets[at] for at in rng.integers(len(baskets), size=len(baskets))]
        release = release_of(name, drawn)
        asked = {"min_support": support, "intervals": True, "max_len": 4}
        for row in vm.frequent_itemsets(release, **asked).to_pandas().itertuples():
            band = f"support from {(0, *BANDS)[np.searchsorted(BANDS, row.support)]}"
            figures[band].append(
                (true(row.itemsets), row.support, row.support_low, row.support_high)
            )
        rules = vm.association_rules(release, min_confidence=0.1, sort_by="lift", top=50, **asked)
        for row in rules.to_pandas().itertuples():
            whole, left = true(row.antecedents | row.consequents), true(row.antecedents)
            lift = whole / (left * true(row.consequents)) if whole else 0
            figures["top 50: lift"].append((lift, row.lift, row.lift_low, row.lift_high))
            bounds = row.confidence, row.confidence_low, row.confidence_high
            figures["top 50: confidence"].append((whole / left if whole else 0, *bounds))
    lines: list[list[object]] = []
    for kind, found in sorted(figures.items()):
        real, estimate, low, high = np.array(found).T
        covered = np.mean((low <= real) & (real <= high))
        width = np.median(high - low) / 2 / np.quantile(np.abs(estimate - real), 0.95)
        lines.append([name, kind, len(found), f"{covered:.3f}", f"{width:.2f}"])
    return lines


def by_person(name: str, runs: int) -> Iterator[list[object]]:
    """Each person weighs 1, and the file's own figures are the truth."""
    file, person, public = PEOPLE[name]
    lines = pd.read_csv(FOLDER / "events" / file, dtype=str).fillna("")
    if "categories" in lines:
        rows = lines.assign(items=lines.categories.str.split())
    else:
        rows = lines.groupby([person, "date"]).subclass.agg(list).reset_index(name="items")
    weights = 1 / rows.groupby(person)[person].transform("size") / rows[person].nunique()
    held = rows["items"].explode().dropna()
    holders = {item: set(own) for item, own in held.groupby(held).groups.items()}

    def true(items: frozenset[str]) -> float:
        return float(weights.to_numpy()[list(set.intersection(*map(holders.get, items)))].sum())

    top = sorted(holders, key=lambda item: -true(frozenset([item])))[:100]
    listed = {"fields": [{"name": "item", "categories": [*holders]}]} if public else None
    for _ in range(runs):
        asked = {"baskets": True, "person": person, "schema": listed, "epsilon": 1}
        release = vm.learn(rows[[person, "items"]], **asked)
        answers = [(release.query([i]), true(frozenset([i]))) for i in top if i in release.columns]
        covered = sum(each.low <= real <= each.high for each, real in answers) / len(top)
        bias = np.mean([each.probability / real - 1 for each, real in answers])
        rules = vm.association_rules(release, min_confidence=0.05).to_pandas()
        sides = zip(rules.antecedents, rules.consequents, strict=True)
        false = sum(true(left | right) <= true(left) * true(right) for left, right in sides)
        yield [name, f"{covered:.2f}", f"{bias:+.1%}", len(rules), false]


def main(arguments: list[str]) -> None:
    quick = "--quick" in arguments
    named = [name for name in arguments if name in DATA | PEOPLE]
    named = named or [*DATA, *PEOPLE][: 1 if quick else None]
    names, runs = [name for name in named if name in DATA], 1 if quick else 3
    header = ["Data", "Top 100 items covered", "Their bias", "Significant rules", "False"]
    people = (name for name in named if name in PEOPLE)
    table("By person", header, (line for name in people for line in by_person(name, runs)))
    cases = [(name, True) for name in names]
    cases += [(name, False) for name in names if name in ("groceries", "retail")]
    header = ["Data", "Support", "Items", "F1", "F1, two or more items", "Seconds"]
    table("Private baskets", header, (accuracy(*case, runs) for case in cases))
    header = ["Data", "Figure", "Intervals", "Covered", "Half-width / 95th percentile of error"]
    table("Their intervals", header, (line for name in names for line in cover(name, runs)))


if __name__ == "__main__":
    main(sys.argv[1:])
