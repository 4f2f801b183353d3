"""The distances of t-closeness: total variation, and the earth mover's distance (EMD)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.domain import OTHER, Column
from veilmine.data.values import numbers_in
from veilmine.errors import InputError
from veilmine.io.cells import text_array
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.names import match_name

Ordered = bool | Sequence[str] | None
"""True ranks numbers, a list ranks those labels, False ranks nothing, and None ranks bins."""


@dataclass(frozen=True, eq=False)
class Distance:
    """Total variation from `overall`, or the earth mover's distance along the `ranked` cells.

    Neighbouring ranks are equally far apart, and the ends 1. A cell without a rank, such as the
    empty one, is 1 from every other. What such cells gain or lose is moved to or from all ranks in
    proportion; that is one way to move it, so the figure is never below the true distance.
    """

    overall: Floats
    ranked: Ints | None = None

    @property
    def name(self) -> str:
        return "total variation" if self.ranked is None else "earth mover's distance"

    def __call__(self, shares: Floats) -> Floats:
        """The distance of each row of `shares`."""
        gap = shares - self.overall
        ranked = np.empty(0, np.int64) if self.ranked is None else self.ranked
        ranked = ranked[self.overall[ranked] > 0]
        if len(ranked) < 2:
            return np.asarray(np.abs(gap).sum(axis=1) / 2)
        apart = np.delete(gap, ranked, axis=1)
        net = apart.sum(axis=1, keepdims=True)
        along = gap[:, ranked] + net * self.overall[ranked] / self.overall[ranked].sum()
        found = np.abs(along.cumsum(axis=1)).sum(axis=1) / (len(ranked) - 1)
        return np.asarray(found + (np.abs(apart).sum(axis=1) + np.abs(net[:, 0])) / 2)


def order_of(columns: Sequence[Column], ordered: Ordered) -> list[str] | None:
    """The labels of the one sensitive column from low to high; None if they are categories."""
    column = columns[0]
    if ordered is False or (ordered is None and (len(columns) > 1 or column.bins is None)):
        return None
    if len(columns) > 1:
        raise InputError(
            "Several sensitive columns are measured together by total variation, which is never "
            "less than a distance along an order. Leave out `--ordered` and `--order`."
        )
    if ordered is not None and ordered is not True:
        named = [ordered] if isinstance(ordered, str) else map(str, ordered)
        what = f"value of {column.name!r}:"
        return list(dict.fromkeys(match_name(each, column.labels, what=what) for each in named))
    if column.bins is not None:
        return list(column.bins.labels)
    labels = text_array(column.labels)
    numbers = numbers_in(labels, scale_of(labels))
    if not np.isnan(numbers).all():
        return [column.labels[at] for at in np.argsort(numbers) if not np.isnan(numbers[at])]
    if column.closed:
        return [label for label in column.labels if label != OTHER]
    raise InputError(
        f"Column {column.name!r} holds no numbers, so its order is unknown. List its values from "
        "low to high in `--order`."
    )


def ranks_of(column: Column, order: Sequence[str] | None) -> Ints | None:
    """The codes of those labels that the column has."""
    if order is None:
        return None
    return np.array([column.codes[label] for label in order if label in column.codes], np.int64)
