"""Private shapes at epsilon 1: the variance explained beside KMeans, and the errors' cover.

Three sites that each add the full noise are one machine with a third of the zCDP budget.
"""

import sys

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.datasets import FOLDER
from benchmarks.measuring import table
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.privacy.dp.shapes.search import PrivateShapes
from veilmine.privacy.dp.shapes.windows import ONE, cosines
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.shapes.parameters import ShapeParameters

SERIES = FOLDER / "series"
# The files, the column of ids, the shapes, and the numbers of sites.
DATA = {
    "Swiss households": (SERIES / "swiss_households.csv.gz", "household", 5, (1, 3)),
    "Taxi": (SERIES / "nyc_taxi.csv.gz", None, 3, (1,)),
    "PJM": (sorted(SERIES.glob("pjm/*.gz")), None, 5, (1,)),
}


def measure(name: str, runs: int) -> list[list[object]]:
    files, series_id, top, sites = DATA[name]
    unit = "series" if series_id else "window"
    search = PrivateShapes(ShapeParameters(window="1d", top=top), unit)
    rows = search.read(files, SeriesOptions(series_id=series_id))
    size = rows.waves.shape[2]
    days = rows.waves[:, 0] / ONE @ cosines(size, size)
    weights = 1 / np.bincount(rows.units)[rows.units]
    peer = KMeans(top, n_init=3, random_state=0).fit(days).inertia_
    totals, lines = np.array([days.var(axis=0).sum() * len(days), (days**2).sum()]), []
    for count in sites:
        scores, curves, shares = [], [], []
        for _ in range(runs):
            budget = Budget(Budget(1).epsilon_of(Budget(1).limit.rho / count))
            spending = Spending(budget, unit=unit, purpose="shapes")
            found = search.release(LocalSums(rows, spending), spending.guarantee())
            if not found.patterns:
                scores.append(np.zeros(2))
                continue
            forms = np.array([each.form for each in found])
            labels = ((forms**2).sum(axis=1) - 2 * days @ forms.T).argmin(axis=1)
            scores.append((totals - ((days - forms[labels]) ** 2).sum()) / (totals - peer))
            for number, each in enumerate(found):
                own = labels == number
                shares.append(each.share_low <= np.average(own, weights=weights) <= each.share_high)
                if own.any():
                    curves.extend(abs(days[own].mean(axis=0) - each.form) <= 1.96 * each.form_error)
        figures = *np.median(scores, axis=0), np.mean(shares), np.mean(curves)
        lines.append([name, unit, top, count, *(f"{each:.1%}" for each in figures)])
    return lines


if __name__ == "__main__":
    runs = 1 if "--quick" in sys.argv else 9
    table(
        f"Of the variance that KMeans explains (median of {runs}), and 95% intervals that cover",
        ["data", "unit", "shapes", "sites", "about the mean day", "about 0", "shares", "curves"],
        [line for name in DATA for line in measure(name, runs)],
    )
