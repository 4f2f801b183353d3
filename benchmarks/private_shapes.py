"""Private shapes at epsilon 1: the variance explained beside KMeans, and the errors' cover.

Three sites that each add the full noise are one machine with a third of the zCDP budget.
"""

import sys

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.datasets import FOLDER
from benchmarks.measuring import table
from veilmine.guarantee.budget import Budget
from veilmine.guarantee.provenance import Unit
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.units import SeriesSource
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.private.search import PrivateShapes
from veilmine.shapes.private.windows import ONE, cosines

SERIES = FOLDER / "series"
# The files, the column of ids, the shapes, and the numbers of sites.
DATA = {
    "Swiss households": (SERIES / "swiss_households.csv.gz", "household", 5, (1, 3)),
    "Taxi": (SERIES / "nyc_taxi.csv.gz", None, 3, (1,)),
    "PJM": (sorted(SERIES.glob("pjm/*.gz")), None, 5, (1,)),
}


class Days:
    """The normalised days of a data set, and what KMeans explains of them."""

    def __init__(self, name: str) -> None:
        files, series_id, top, _ = DATA[name]
        unit = "series" if series_id else "window"
        self.search = PrivateShapes(ShapeParameters(window="1d", top=top), unit)
        self.rows = self.search.apply(
            SeriesSource(files, SeriesOptions(series_id=series_id), unit)
        ).rows
        size = self.rows.waves.shape[2]
        self.curves = days = self.rows.waves[:, 0] / ONE @ cosines(size, size)
        self._peer = KMeans(top, n_init=3, random_state=0).fit(days).inertia_
        self._totals = np.array([days.var(axis=0).sum() * len(days), (days**2).sum()])

    def nearest(self, forms: np.ndarray) -> np.ndarray:
        return ((forms**2).sum(axis=1) - 2 * self.curves @ forms.T).argmin(axis=1)

    def explained(self, forms: np.ndarray) -> np.ndarray:
        """The share of what KMeans explains, about the mean day and about 0."""
        if not len(forms):
            return np.zeros(2)
        left = ((self.curves - forms[self.nearest(forms)]) ** 2).sum()
        return (self._totals - left) / (self._totals - self._peer)


def measure(name: str, runs: int) -> list[list[object]]:
    (*_, top, sites), data, lines = DATA[name], Days(name), []
    search, rows, days, unit = data.search, data.rows, data.curves, data.search.unit
    weights = 1 / np.bincount(rows.units)[rows.units]
    for count in sites:
        scores, curves, shares = [], [], []
        for _ in range(runs):
            budget = Budget(Budget(1).epsilon_of(Budget(1).limit.rho / count))
            spending = Spending(budget, unit=Unit(unit), purpose="shapes")
            if count == 1:  # What the look costs a run on one machine.
                spending.gaussian(np.zeros(1, np.int64), sensitivity=1, share=spending.first)
            found = search.release(LocalSums(rows, spending))
            forms = np.array([each.form for each in found])
            scores.append(data.explained(forms))
            if not found.patterns:
                continue
            labels = data.nearest(forms)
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
