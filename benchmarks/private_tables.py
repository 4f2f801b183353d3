"""Private releases of real tables at epsilon 1 with no schema: the median of three runs."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import veilmine as vm
from benchmarks.datasets import ADULT, FOLDER, NINE, exact, f1, supports
from benchmarks.measuring import table

ACS, BANK, MUSHROOMS, RAND = (
    FOLDER / "tables" / f"{name}.csv.gz"
    for name in ("acs_national2019", "bank-additional-full", "mushrooms", "randhie")
)
ACS_TEN = [
    *("SEX", "MSP", "RAC1P", "OWN_RENT", "PINCP_DECILE"),
    *("EDU", "AGEP", "HOUSING_TYPE", "DVET", "DEYE"),
]
ACS_LEFT_OUT = ["INDP", "WGTP", "PWGTP"]

Scores = Iterator[dict[str, float]]


def releases(path: Path, reading: dict[str, Any], **options: Any) -> Iterator[vm.Model]:
    unit = {} if "person" in options else {"privacy_unit": "row"}
    while True:
        yield vm.learn(path, epsilon=1, delta=1e-9, **reading, **options, **unit)


def quartile_gap(real: pd.DataFrame, sample: pd.DataFrame) -> float:
    """The most that the share below a real quartile is off, in any column of over 20 numbers."""
    gaps = []
    for name in sample:
        true, drawn = (
            pd.to_numeric(each[name], errors="coerce").dropna() for each in (real, sample)
        )
        if true.nunique() > 20:
            quartiles = true.quantile([0.25, 0.5, 0.75])
            gaps += [abs((true < at).mean() - (drawn < at).mean()) for at in quartiles]
    return float(max(gaps))


def k_marginal(real: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    """SDNist's score: all pairs, crossed with PUMA if present, and numbers in 20 quantile bins."""
    codes = {}
    for name in real:
        both = pd.concat([real[name], synthetic[name]], ignore_index=True).fillna("").astype(str)
        numbers = pd.to_numeric(both, errors="coerce")
        if numbers[: len(real)].nunique() > 20:
            edges = np.unique(numbers[: len(real)].quantile(np.arange(1, 20) / 20))
            numbers = numbers.where(numbers.isna(), np.searchsorted(edges, numbers))
        codes[name] = pd.factorize(both.where(numbers.isna(), numbers.astype(float).astype(str)))[0]
    signs = np.repeat([1 / len(real), -1 / len(synthetic)], [len(real), len(synthetic)])
    distances = []
    for pair in combinations([name for name in codes if name != "PUMA"], 2):
        cells = codes.get("PUMA", 0)
        for name in pair:
            cells = cells * (codes[name].max() + 1) + codes[name]
        distances.append(np.abs(np.bincount(cells, signs)).sum())
    return 500 * (2 - float(np.mean(distances)))


def acs(**reading: Any) -> Scores:
    real = pd.read_csv(ACS, dtype=str, keep_default_na=False)
    for release in releases(ACS, reading):
        sample = release.sample(len(real)).to_pandas()
        scores = {"k-marginal": k_marginal(real[list(sample)], sample)}
        scores["worst quartile"] = quartile_gap(real, sample)
        if "PINCP" in sample:
            scores["negative incomes"] = (pd.to_numeric(sample.PINCP, errors="coerce") < 0).mean()
        yield scores


def adult() -> Scores:
    true = exact(ADULT, 0.01, columns=NINE)
    for release in releases(ADULT, {"columns": NINE}):
        yield {"F1 at 0.01": f1(supports(release, 0.01), true)}


def mushrooms() -> Scores:
    def top(found: dict[frozenset[str], float]) -> list[frozenset[str]]:
        return sorted(found, key=found.__getitem__, reverse=True)[:100]

    true = exact(MUSHROOMS, 0.2)
    least = true[top(true)[-1]]  # An itemset that ties with the hundredth counts.
    for release in releases(MUSHROOMS, {}):
        found = supports(release, 0.2)
        hits = sum(true.get(items, 0) >= least for items in top(found))
        yield {"F1 at 0.2": f1(found, true), "share of the top 100": hits / 100}


def rand() -> Scores:
    for release in releases(
        RAND,
        {},
        target="admitted",
        bins="auto",
        person="person",
        max_rows=5,
    ):
        found = release.probability("admitted=yes", given="meddol>=1600")
        yield {"P(admitted=yes) given meddol>=1600": found}


def bank() -> Scores:
    real = pd.read_csv(BANK, sep=";")
    for release in releases(BANK, {}):
        sample = release.sample(len(real)).to_pandas()
        never = (pd.to_numeric(sample.pdays, "coerce") == 999).mean()
        yield {"pdays=999": never, "worst quartile": quartile_gap(real, sample)}


CASES: dict[str, Callable[[], Scores]] = {
    "ACS, 10 columns": lambda: acs(columns=ACS_TEN),
    "RAND": rand,
    "ACS, 21 columns": lambda: acs(drop=ACS_LEFT_OUT),
    "Adult's nine": adult,
    "mushrooms": mushrooms,
    "bank": bank,
}


def quality(names: list[str], runs: int) -> Iterator[list[str]]:
    for name in names:
        found = [scores for _, scores in zip(range(runs), CASES[name](), strict=False)]
        for measure in found[0]:
            each = [scores[measure] for scores in found]
            yield [name, measure, f"{median(each):.4g}", ", ".join(f"{x:.4g}" for x in each)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--runs", type=int, default=3)
    asked = parser.parse_args()
    runs = 1 if asked.quick else asked.runs
    warnings.simplefilter("ignore", vm.VeilmineWarning)
    names = asked.only or list(CASES)[: 1 if asked.quick else None]
    table("Private tables", ["Data", "Measure", "Median", "Runs"], quality(names, runs))


if __name__ == "__main__":
    main()
