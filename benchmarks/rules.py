"""Rules in use: the cost of reversals and hierarchies, applying rules, and recommending."""

import argparse
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import FOLDER
from benchmarks.measuring import python, table, veilmine

ADULT = FOLDER / "tables" / "adult.csv.gz"
LINES = FOLDER / "events" / "journey_lines.csv.gz"
PRODUCTS = FOLDER / "events" / "journey_products.csv.gz"
BASKETS = {"basket_id": "basket", "item": "product"}

_UNCHECKED = """
import numpy as np
from veilmine.cli.main import main
from veilmine.itemsets.rules import mined
mined.reversed_by = lambda tests, rules: np.fromiter([[]] * len(rules), object, len(rules))
main()
"""


def reversals(runs: int) -> Iterator[tuple[object, ...]]:
    for options in (
        "",
        "--min-support 0.002 --max-len 3",
        "--min-support 0.01 --min-confidence 0.5",
    ):
        line = ["rules", ADULT, "--target", "income=>50K", *options.split(), "--format", "csv"]
        checked, bare = veilmine(*line, runs=runs), python(_UNCHECKED, *line, runs=runs)
        yield (
            f"`{options}`" if options else "none",
            f"{len(checked.output.splitlines()) - 1:,}",
            f"{checked.seconds:.2f}",
            f"{checked.seconds / bare.seconds:.2f}",
        )


def hierarchies(runs: int) -> Iterator[tuple[object, ...]]:
    line = ["rules", LINES, "--basket-id", "basket", "--item", "product", "--hierarchy", PRODUCTS]
    for options in ("--min-lift 2", "--min-support 0.005 --max-len 3 --min-lift 2 --prune"):
        asked = [*line, *options.split(), "--format", "csv"]
        across, one = veilmine(*asked, runs=runs), veilmine(*asked, "--level", "type", runs=runs)
        rules = len(across.output.splitlines()) - 1
        yield (
            f"`{options}`",
            f"{rules:,}",
            f"{across.seconds:.2f}",
            f"{across.seconds / one.seconds:.2f}",
        )


def _timed(work: Callable[[], Any], runs: int) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        start, found = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    return median(times), found


def _mask(frame: pd.DataFrame, item: str) -> pd.Series:
    name, _, value = item.partition("=")
    if not pd.api.types.is_numeric_dtype(frame[name]):
        return frame[name] == value
    low, _, high = value.strip("[()]").partition(",")
    return (
        frame[name].between(float(low), float(high), "left") if high else frame[name] == float(low)
    )


def applying(rows: int, runs: int) -> Iterator[tuple[object, ...]]:
    """pandas makes one mask a rule, and keeps only the number of each row's rules and the best."""
    adult = pd.read_csv(ADULT)
    rules = vm.association_rules(
        adult, target="income=>50K", min_support=0.005, min_lift=1, max_len=4, top=1000
    )
    text = adult.sample(rows, replace=True, random_state=0, ignore_index=True)
    coded = text.astype(dict.fromkeys(text.select_dtypes(exclude="number"), "category"))
    rules.apply(text[:100])
    for kind, frame in (("text", text), ("categories", coded)):

        def masks(frame: pd.DataFrame = frame) -> Any:
            held, best = np.zeros(len(frame), np.int16), np.zeros(len(frame))
            for rule in rules:
                mask = np.logical_and.reduce([_mask(frame, item) for item in rule.antecedents])
                held += mask
                best[mask] = np.maximum(best[mask], rule.confidence)
            return held

        (ours, found), (theirs, held) = (
            _timed(lambda frame=frame: rules.apply(frame), runs),
            _timed(masks, 1),
        )
        assert np.array_equal(found["rules"].combine_chunks().value_lengths(), held)
        yield kind, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}"


def recommending() -> Iterator[tuple[object, ...]]:
    """Rules of January to September; one item is hidden in each later basket of two or more."""
    lines = pd.read_csv(LINES, dtype=str).merge(pd.read_csv(PRODUCTS, dtype=str), on="product")
    for level, count in (("product", 3), ("type", 10)):
        own = lines.dropna(subset=level).drop_duplicates(["basket", level])
        early, late = own[own.time < "2017-10"], own[own.time >= "2017-10"]
        late = late[late.groupby("basket")[level].transform("size") > 1]
        hidden = late.groupby("basket", sort=False).sample(1, random_state=0)
        shown, options = late.drop(hidden.index), {"basket_id": "basket", "item": level}
        rules = vm.association_rules(early, min_count=count, max_len=2, min_lift=1, **options)
        offered = hidden.merge(rules.apply(shown, top=10, **options).to_pandas(), on="basket")
        hits = np.mean(
            [item in own for item, own in zip(offered[level], offered.recommended, strict=True)]
        )
        best, held = (
            early[level].value_counts().index[:200],
            shown.groupby("basket")[level].agg(set),
        )
        usual = np.mean(
            [
                item in [each for each in best if each not in held[basket]][:10]
                for item, basket in zip(offered[level], offered.basket, strict=True)
            ]
        )
        yield level, count, f"{len(rules):,}", f"{hits:.3f}", f"{usual:.3f}", f"{hits / usual:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    runs = 1 if quick else 3
    table(
        "The check for reversals, on Adult",
        ["Options", "Rules", "Seconds", "Over the time without it"],
        reversals(runs),
    )
    table(
        "Three levels of Complete Journey",
        ["Options", "Rules", "Seconds", "Over the time of one level"],
        hierarchies(runs),
    )
    rows = 20_000 if quick else 1_000_000
    table(
        f"1,000 rules on {rows:,} rows",
        ["Columns", "Seconds", "pandas masks", "Times as fast"],
        applying(rows, runs),
    )
    table(
        "A hidden item among ten",
        ["Items", "`--min-count`", "Rules", "Recommended", "Best sellers", "Ratio"],
        recommending(),
    )


if __name__ == "__main__":
    main()
