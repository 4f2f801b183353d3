"""Adult's nine text columns at epsilon 1, beside the measurements of MST as fitted by `mbi`.

The peer is favoured: it is given the categories, and its tree is chosen from the exact counts, so
its whole budget goes to the tree's marginals. Its itemsets are mined from its synthetic rows.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from statistics import median

import jax
import mbi
import numpy as np
import pandas as pd
from scipy.sparse.csgraph import minimum_spanning_tree

import veilmine as vm
from benchmarks.datasets import adult_nine, exact, f1, supports
from benchmarks.measuring import table
from veilmine.guarantee.budget import Budget

SUPPORT = 0.01


def by_mbi(rows: pd.DataFrame) -> dict[frozenset[str], float]:
    names, coded = list(rows), {name: pd.factorize(rows[name]) for name in rows}
    domain = mbi.Domain(names, [len(labels) for _, labels in coded.values()])
    data = mbi.Dataset({name: codes for name, (codes, _) in coded.items()}, domain)

    def dependence(first: str, second: str) -> float:
        counts = pd.crosstab(rows[first], rows[second]).to_numpy()
        return float(abs(counts - np.outer(counts.sum(1), counts.sum(0)) / len(rows)).sum())

    weights = np.triu([[-dependence(one, other) for other in names] for one in names], 1)
    edges = zip(*minimum_spanning_tree(weights).nonzero(), strict=True)
    cliques = [(name,) for name in names] + [(names[one], names[other]) for one, other in edges]
    sigma, rng = (len(cliques) / 2 / Budget(1).limit.rho) ** 0.5, np.random.default_rng()
    measured = [
        mbi.LinearMeasurement(rng.normal(data.project(each).datavector(), sigma), each, sigma)
        for each in cliques
    ]
    drawn = mbi.estimation.MirrorDescent().estimate(domain, measured).synthetic_data().to_dict()
    return exact(pd.DataFrame({name: coded[name][1][drawn[name]] for name in names}), SUPPORT)


def by_veilmine(rows: pd.DataFrame) -> dict[frozenset[str], float]:
    return supports(vm.learn(rows, epsilon=1, privacy_unit="row"), SUPPORT)


def compared(runs: int) -> Iterator[list[str]]:
    rows = adult_nine()
    true = exact(rows, SUPPORT)
    for name, mine in (("Veilmine", by_veilmine), ("mbi", by_mbi)):
        scores = []
        for _ in range(runs):
            start = time.process_time()
            scores.append((f1(mine(rows), true), time.process_time() - start))
        score, seconds = map(median, zip(*scores, strict=True))
        yield [name, f"{score:.3f}", f"{seconds:.1f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_x64", True)
    header = ["Program", f"F1 at {SUPPORT}", "CPU seconds"]
    table("Private itemsets beside a peer", header, compared(1 if "--quick" in sys.argv else 3))
