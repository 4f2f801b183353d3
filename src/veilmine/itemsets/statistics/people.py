"""Design effects: how much less rows tell than independent draws, if people have several."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats, Ints


def overlaps(size: int) -> Ints:
    """For any two of a pattern's `size` events, the one in which they overlap; the last is all.

    That is the whole pattern, unless they are the same or one is all the rows.
    """
    overlap = np.zeros((size, size), np.int64)
    overlap[-1] = overlap[:, -1] = overlap[np.diag_indices(size)] = np.arange(size)
    return overlap


def design_effects(counts: NDArray[Any], products: Floats) -> dict[str, Floats]:
    """For each figure, its cluster-robust variance over that of independent rows, at least 1.

    `counts` is `[pattern, event]`, with events as in `Figures`, and `products` sums over people the
    products of their own counts. Few people show little of their own spread, so the effect then
    leans towards its worst: that all of a person's rows are alike.
    """
    shares = counts / np.maximum(counts[:, -1:], 1e-300)

    def effect(among: int, *slopes: Floats | float) -> Floats:
        gradient = np.column_stack([each + np.zeros(len(counts)) for each in slopes])
        robust, plain = (
            np.einsum("pe,pef,pf->p", gradient, each, gradient)
            for each in (products, counts[:, overlaps(counts.shape[1])])
        )
        rows = np.maximum(counts[:, among], 1)
        worst = np.maximum(products[:, among, among] / rows, 1)
        seen = np.divide(robust, plain, out=worst.copy(), where=plain > 1e-6)
        leaning = np.minimum(2 * worst / rows, 1)
        found: Floats = np.maximum(seen + leaning * np.maximum(worst - seen, 0), 1)
        return found

    if counts.shape[1] == 2:
        return {"support": effect(-1, 1, -shares[:, 0])}
    whole, left, right, _ = shares.T
    confidence, reverse = whole / np.maximum(left, 1e-300), whole / np.maximum(right, 1e-300)
    return {
        "support": effect(-1, 1, 0, 0, -whole),
        "confidence": effect(1, 1, -confidence, 0, 0),
        "lift": effect(1, 1, -confidence, -reverse, whole),
        "p_values": effect(1, 1, -right, -left, 2 * left * right - whole),
    }
