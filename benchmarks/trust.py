"""Whether the intervals of private releases cover the truth, and significant rules are real.

Each data set is the population. Releases at epsilon 1 are made with no schema, of all of it, where
only the noise and the model err, and of a random tenth, where sampling errs too.
Name data sets to run only those.
"""

import gzip
import sys
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import FOLDER
from benchmarks.measuring import table
from veilmine.data.loading import encode_weighted
from veilmine.io.options import ReadOptions

BANDS = {"below 0.02": (0, 0.02), "0.02 to 0.1": (0.02, 0.1), "above 0.1": (0.1, 2)}
TOP = "top 50 lifts"


@dataclass(frozen=True)
class Case:
    path: str
    min_support: float
    outcome: str | None = None
    drop: tuple[str, ...] = ()
    separator: str = ","
    unit: dict[str, Any] = field(default_factory=lambda: {"privacy_unit": "row"})
    tenth: bool = True

    def read(self) -> Any:
        if self.path.startswith("baskets"):
            with gzip.open(FOLDER / self.path, "rt") as file:
                return [line.strip().split(self.separator) for line in file]
        rows = pd.read_csv(FOLDER / self.path, sep=self.separator, dtype=str, na_filter=False)
        return rows.drop(columns=list(self.drop))


PERSON = {"person": "person", "max_rows": 5}
CASES = {
    "Adult": Case("tables/adult.csv.gz", 0.01, "income=>50K"),
    "ACS": Case("tables/acs_national2019.csv.gz", 0.01, "DPHY=1", ("INDP", "WGTP", "PWGTP")),
    "bank": Case("tables/bank-additional-full.csv.gz", 0.01, "y=yes", separator=";"),
    "RAND": Case("tables/randhie.csv.gz", 0.01, "admitted=yes", unit=PERSON, tenth=False),
    "groceries": Case("baskets/groceries.csv.gz", 0.01, unit={"baskets": True}, tenth=False),
    "retail": Case("baskets/retail.dat.gz", 0.005, separator=" ", unit={"baskets": True}),
}


class Truth:
    """Exact figures in a population, for the items of a release."""

    def __init__(self, population: Any, release: vm.Model) -> None:
        domain, rows, _ = encode_weighted(population, ReadOptions(), release.density.domain)
        self._weights = rows.weights / rows.weights.sum()

        @cache
        def holders(item: str) -> np.ndarray:
            column, code = domain.items[item]
            if domain.baskets:
                return np.isin(np.arange(len(rows)), rows.holders[column])
            return rows.codes[column] == code

        self._holders = holders

    def support(self, items: list[str]) -> float:
        return float(self._weights[reduce(np.logical_and, map(self._holders, items))].sum())

    def lift(self, rule: dict[str, Any]) -> float:
        left, right = rule["antecedents"], rule["consequents"]
        return self.support(left + right) / max(self.support(left) * self.support(right), 1e-12)


def some(records: list[Any], most: int = 1500) -> list[Any]:
    return [records[at] for at in np.random.default_rng(0).permutation(len(records))[:most]]


def score(case: Case, release: vm.Model, truth: Truth, found: dict[str, list[Any]]) -> None:
    """Add to `found` a release's (estimate, low, high, truth) by band, and its rules' verdicts."""
    search = {"min_support": case.min_support, "max_len": 3 if case.outcome else None}
    itemsets = vm.frequent_itemsets(release, **search, intervals=True).to_dict()["itemsets"]
    for band, (low, high) in BANDS.items():
        for each in some([each for each in itemsets if low <= each["support"] < high]):
            bounds = each["support_low"], each["support_high"]
            found[band].append((each["support"], *bounds, truth.support(each["items"])))
    search |= {"min_lift": 1, "intervals": True}
    every = {**search, "significant": False}
    for rule in vm.association_rules(release, **every, top=50).to_dict()["rules"]:
        found[TOP].append((rule["lift"], rule["lift_low"], rule["lift_high"], truth.lift(rule)))
    significant = vm.association_rules(release, **search, significant=True).to_dict()["rules"]
    found["false"] += [truth.lift(rule) <= 1 for rule in some(significant)]
    if case.outcome:
        asked = {"target": case.outcome, "min_lift": 1.5, "prune": True, "top": 20}
        rules = vm.association_rules(release, **asked, intervals=True, significant=False).to_dict()[
            "rules"
        ]
        found["outcome"].append(f"{sum(rule['significant'] for rule in rules)}/{len(rules)}")


def coverage(figures: list[tuple[float, ...]]) -> str:
    """The share covered, and the median half-width over the 95th percentile of the error."""
    if not figures:
        return ""
    estimate, low, high, true = np.array(figures, float).T
    width = np.median(high - low) / 2 / np.quantile(np.abs(estimate - true), 0.95)
    return f"{np.mean((low <= true) & (true <= high)):.1%} ({width:.1f})"


def releases(name: str, tenth: bool, runs: int) -> list[str]:
    case, found = CASES[name], defaultdict(list)
    population = case.read()
    for run in range(runs):
        data = population
        if tenth:
            kept = np.random.default_rng(run).choice(len(data), len(data) // 10)
            data = [data[at] for at in kept] if isinstance(data, list) else data.iloc[kept]
        release = vm.learn(data, epsilon=1, **case.unit)
        score(case, release, Truth(population, release), found)
    false = f"{np.mean(found['false']):.1%}" if found["false"] else ""
    bands = (coverage(found[band]) for band in (*BANDS, TOP))
    return [name, "a tenth" if tenth else "all", *bands, false, ", ".join(found["outcome"])]


def main(arguments: list[str]) -> None:
    warnings.simplefilter("ignore", vm.VeilmineWarning)
    quick, names = "--quick" in arguments, [name for name in CASES if name in arguments] or CASES
    header = ["Data", "Rows", *BANDS, TOP, "Significant but false", "Significant of the top 20"]
    runs = ((name, tenth) for name in names for tenth in {False, CASES[name].tenth})
    table("Coverage (width)", header, (releases(*run, 1 if quick else 3) for run in runs))


if __name__ == "__main__":
    main(sys.argv[1:])
