"""`Sums`: all that a learner may know of the data.

A learner sends a public query and gets back its sum over the units, exact or with Gaussian noise.
Sums add up, so the units may be in memory, on disk, on Dask workers or at several sites.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine._runtime.progress import unobserved
from veilmine.data.sums import Bounded, KeyQuery, Parts, SumQuery, View
from veilmine.privacy.dp.mechanisms import Noisy, Spending

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
U_co = TypeVar("U_co", covariant=True)


class NoisySum(NamedTuple):
    """A sum, each entry of which has independent noise of deviation `sigma`."""

    values: Floats
    sigma: float


class Selected(NamedTuple):
    """The keys, sorted, whose scores at some holder reached about `threshold`.

    Their scores, with noise of deviation `sigma`, are told only where there is one holder.
    """

    keys: list[str]
    threshold: int
    counts: dict[str, int] | None = None
    sigma: float = 0.0


class NoisySums(Protocol[U_co]):
    """The part of `Sums` that most of a learner needs."""

    def sigma(self, share: float) -> float:
        """The deviation of the noise that this share of the budget buys for a query of norm 1."""

    def measure(self, query: SumQuery[U_co], share: float) -> NoisySum:
        """Spend a share of the budget on one query."""


class Sums(ABC, Generic[U]):
    """Units of type `U`, wherever they are.

    Attributes:
        spending: The budget of a private run. With None the sums are exact, and shares are ignored.
        source: This machine's own data, of which a learner may use the header and the options.
        sites: How many sites hold units.
    """

    spending: Spending | None
    source: Any
    sites: int = 1

    @abstractmethod
    def view(self, step: View[U, V]) -> "Sums[V]":
        """Return the sums over what the units become, which spend from the same budget."""

    @abstractmethod
    def sigma(self, share: float) -> float:
        """Return the deviation of the noise that a share of the budget buys, at a norm of 1."""

    @abstractmethod
    def measure(self, query: SumQuery[U], share: float) -> NoisySum:
        """Spend a share of the budget on one query, and return its sum in rows."""

    @abstractmethod
    def total(self, query: SumQuery[U]) -> Ints:
        """Return a sum in whole numbers. Only an exact run may ask."""

    @abstractmethod
    def select(
        self, query: KeyQuery[U], share: float, delta_share: float | None = None
    ) -> Selected:
        """Spend shares of the budget, and of its delta for thresholds, on finding common keys."""


@dataclass(frozen=True, eq=False)
class LocalSums(Sums[U]):
    """The sums of one holder, whose `rows` are in memory or are `Parts` of `Bounded` rows.

    One unit's weights sum to at most `bound` rows of `row_weight` each, so by the triangle
    inequality it moves a total by at most that weight times the query's norm. Parts are added
    exactly, and noise once, here. A private learner never reads `rows`.
    """

    rows: U | Parts
    spending: Spending | None
    bound: int = 1
    row_weight: int = 1
    source: Any = None

    @classmethod
    def of(cls, source: U, spending: Spending | None) -> "LocalSums[U]":
        """Return the sums over a source that has not been read yet."""
        return cls(getattr(source, "parts", None) or source, spending, source=source)

    def view(self, step: View[U, V]) -> "LocalSums[V]":
        apply = partial(_applied, step)
        with self._quiet():
            if isinstance(self.rows, Parts):
                parts = self.rows.mapped(apply)
                return LocalSums(parts, self.spending, *parts.added(_bounds, max), self.source)
            made = apply(Bounded(self.rows, self.bound, self.row_weight))
        return LocalSums(made.rows, self.spending, *_bounds(made), self.source)

    def sigma(self, share: float) -> float:
        return self.spending.sigma(self.bound, share) if self.spending else 0.0

    def measure(self, query: SumQuery[U], share: float) -> NoisySum:
        noisy = self.measure_whole(query, share)
        return NoisySum(noisy.counts / self.row_weight, noisy.sigma / self.row_weight)

    def measure_whole(self, query: SumQuery[U], share: float) -> Noisy:
        """Like `measure`, in whole numbers, of which `row_weight` make a row."""
        total: Ints = self._added(query.total, add)
        if self.spending is None:
            return Noisy(total, 0.0)
        sensitivity = query.norm * self.bound * self.row_weight
        return self.spending.gaussian(total, sensitivity=sensitivity, share=share)

    def total(self, query: SumQuery[U]) -> Ints:
        if self.spending is not None:
            raise RuntimeError("A private run asked for an exact sum.")
        return self.measure_whole(query, 1.0).counts

    def select(
        self, query: KeyQuery[U], share: float, delta_share: float | None = None
    ) -> Selected:
        # Taking the same off every score moves no two neighbours further apart.
        scores, least = self._added(query.scores, _added_scores), query.least
        keys = sorted(key for key, score in scores.items() if score > least)
        if self.spending is None:
            return Selected(keys, least + 1, {key: scores[key] for key in keys})
        passed = self.spending.thresholded(
            np.arange(len(keys)),
            np.array([scores[key] - least for key in keys], np.int64),
            most_keys=query.most_keys,
            most_each=query.most_each,
            l2=query.norm,
            share=share,
            delta_share=delta_share,
        )
        found = [keys[at] for at in passed.keys.tolist()]
        counts = dict(zip(found, (passed.counts + least).tolist(), strict=True))
        return Selected(found, passed.threshold + least, counts, passed.sigma)

    def _added(self, function: Callable[[U], T], add: Callable[[T, T], T]) -> T:
        with self._quiet():
            if isinstance(self.rows, Parts):
                return self.rows.added(partial(_of_rows, function), add)
            return function(self.rows)

    def _quiet(self) -> AbstractContextManager[None]:
        """In a private run, progress and warnings would tell of the rows."""
        return nullcontext() if self.spending is None else unobserved()


def _applied(step: View[U, V], held: Bounded[U]) -> Bounded[V]:
    made = step.apply(held.rows)
    return made if isinstance(made, Bounded) else Bounded(made, held.bound, held.row_weight)


def _bounds(held: Bounded[Any]) -> tuple[int, int]:
    return held.bound, held.row_weight


def _of_rows(function: Callable[[U], T], held: Bounded[U]) -> T:
    return function(held.rows)


def _added_scores(first: Mapping[str, int], second: Mapping[str, int]) -> Mapping[str, int]:
    return Counter(first) + Counter(second)
