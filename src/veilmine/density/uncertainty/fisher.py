"""Fisher's exact test, one-sided, for many two-by-two tables at once.

`scipy.stats.hypergeom.sf` gives the same, but takes 50 to 300 times as long on tables of 5,000 to
50,000 rows, and 0.7 s to import. A search for rules tests tens of thousands.
"""

import math

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine._runtime.compiled import kernel


def fisher_p_values(tables: Floats) -> Floats:
    """The chance of a first cell as large, for rows of whole (both, left, right, neither)."""
    found = np.empty(len(tables))
    _upper_tails(np.ascontiguousarray(tables, np.float64), found)
    return found


@kernel
def _upper_tails(tables: Floats, found: Floats) -> None:
    """Sum the tail that leads away from the mean, in which the terms only fall."""
    for at in range(len(tables)):
        a, b, c, d = tables[at, 0], tables[at, 1], tables[at, 2], tables[at, 3]
        upper = a * d > b * c
        if not upper:
            a, b, c, d = b + 1, a - 1, d - 1, c + 1
        if b < 0 or c < 0:
            found[at] = 1.0
            continue
        first = -math.lgamma(a + b + c + d + 1)
        for margin in (a + b, c + d, a + c, b + d):
            first += math.lgamma(margin + 1)
        for cell in (a, b, c, d):
            first -= math.lgamma(cell + 1)
        term, total = 1.0, 0.0
        while term > 1e-15 * total:
            total += term
            term *= b * c / ((a + 1) * (d + 1))
            a, b, c, d = a + 1, b - 1, c - 1, d + 1
        tail = min(math.exp(first) * total, 1.0)
        found[at] = tail if upper else 1 - tail
