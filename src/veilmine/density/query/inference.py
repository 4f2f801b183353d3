"""Probabilities under evidence: exact where that is cheap, and otherwise with a stated error."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.data.rows import Rows
from veilmine.density.density import Density
from veilmine.density.query.evidence import Evidence, Statements, evidence_of
from veilmine.density.query.expansion import Likelihoods, apportion, expand, reach
from veilmine.errors import InputError, warn

EXACT_REACH = 1 << 17
"""Up to this many combinations a chain are enumerated."""
STANDARD_ERRORS = 3
MAX_SOFT_COMBINATIONS = 256

_ENUMERATING = 1 << 50
_MINING_ENUMERATING = 1 << 32


@dataclass(frozen=True)
class Estimate:
    """A probability under the model.

    `error` bounds, at three standard errors, how far it is from the model's exact value; it is 0
    where that was computed. It does not cover how far the model is from the data.

    `low` and `high` do: they are a 95% interval for the share in the population. They are None if
    t-closeness `altered` the figure, or if a release does not record its error.
    """

    probability: float
    error: float
    low: float | None = field(default=None, compare=False)
    high: float | None = field(default=None, compare=False)
    altered: bool = field(default=False, compare=False)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Weighted rows that stand for a density, given evidence of probability `share`."""

    rows: Rows
    share: float
    draws: float
    """The independent draws that the rows are at least as precise as; infinite if exact."""

    def error(self, support: float) -> float:
        return STANDARD_ERRORS * math.sqrt(max(support * (1 - support), 0) / self.draws)


@dataclass(frozen=True, eq=False)
class Posterior:
    """A density under evidence. Soft evidence follows Jeffrey's rule."""

    density: Density
    evidence: Evidence

    @classmethod
    def given(cls, density: Density, items: Statements) -> "Posterior":
        posterior = cls(density, evidence_of(density, items))
        if posterior.evidence.hard and posterior.share * density.rows < 1:
            warn(
                "The model expects less than one of its rows to match the evidence, so the answer "
                "rests on smoothing rather than on data."
            )
        return posterior

    @cached_property
    def likelihoods(self) -> Likelihoods:
        return self._likelihoods(self.evidence, self._soft_factors)

    @cached_property
    def mass(self) -> Estimate:
        """The expected product of the `likelihoods`, which every probability is divided by."""
        return _mass(self.density, self.likelihoods) if self.evidence.soft else self._hard_mass

    @cached_property
    def share(self) -> float:
        """The probability of the hard evidence."""
        return self._hard_mass.probability

    def probability(self, items: Statements) -> Estimate:
        return self.probability_of(self.asked(items))

    def asked(self, items: Statements) -> Likelihoods:
        """The likelihoods of the items and the evidence together."""
        asked = evidence_of(self.density, items)
        if asked.soft or not asked:
            raise InputError(
                "Ask for one or more items; a probability after @ belongs in `--given`."
            )
        return self._likelihoods(self.evidence & asked, self._soft_factors)

    def probability_of(self, likelihoods: Likelihoods) -> Estimate:
        """Of an event whose `likelihoods` include those of the evidence."""
        joint, whole = _mass(self.density, likelihoods), self.mass
        ratio = joint.probability / whole.probability
        error = (joint.error + ratio * whole.error) / whole.probability
        return Estimate(min(ratio, 1.0), min(error, 1.0))

    def expansion(self) -> Expansion:
        exact = reach(self.density, self.likelihoods, None) <= EXACT_REACH // 4
        size = particle_budget(self.density)
        enumerating = _ENUMERATING if self.evidence else _MINING_ENUMERATING
        found = expand(
            self.density, enumerating if exact else size, [1], likelihoods=self.likelihoods
        )
        if not self.evidence:
            return Expansion(found.rows, 1.0, math.inf if exact else size)
        weights = possible(found.rows.weights * found.likelihood)
        rows = found.rows.reweighted(apportion(weights, _MINING_ENUMERATING if exact else 4 * size))
        draws = weights.sum() ** 2 / (weights * found.likelihood).sum()
        return Expansion(rows, self.share, math.inf if exact else 1 / (1 / draws + 0.25 / size))

    @cached_property
    def _hard_mass(self) -> Estimate:
        mass = _mass(self.density, self._likelihoods(self.evidence, {}))
        possible(np.array([mass.probability]))
        return mass

    def _likelihoods(self, evidence: Evidence, factors: Likelihoods) -> Likelihoods:
        columns = self.density.domain.columns
        weights = {at: each.likelihood(columns[at]) for at, each in evidence.hard.items()}
        return weights | {at: weights.get(at, 1.0) * factor for at, factor in factors.items()}

    @cached_property
    def _soft_factors(self) -> Likelihoods:
        """Weights on codes that give each soft statement its probability: proportional fitting."""
        if not self.evidence.soft:
            return {}
        columns = list(self.evidence.soft)
        cells, wanted = zip(*map(self._soft_cells, columns), strict=True)
        shape = [len(each) for each in cells]
        if math.prod(shape) > MAX_SOFT_COMBINATIONS:
            raise InputError(
                f"Soft evidence may span {MAX_SOFT_COMBINATIONS} combinations at most."
            )
        combinations = (dict(zip(columns, each, strict=True)) for each in product(*cells))
        masses = [_mass(self.density, self._likelihoods(self.evidence, c)) for c in combinations]
        joint = possible(np.array([mass.probability for mass in masses])).reshape(shape)
        factors = [np.ones(size) for size in shape]
        for _ in range(1000):
            gap = 0.0
            for axis, target in enumerate(wanted):
                margin = np.moveaxis(joint, axis, -1).reshape(-1, len(target)).sum(axis=0)
                gap = max(gap, np.abs(margin - target).max())
                step = np.divide(target, margin, out=np.zeros(len(target)), where=margin > 0)
                np.moveaxis(joint, axis, -1)[...] *= step
                factors[axis] *= step / max((factors[axis] * step).max(), 1e-300)
            if gap < 1e-12:
                break
        if gap > 1e-4:
            raise InputError("The evidence is impossible: its probabilities contradict each other.")
        return {at: factor @ cell for at, factor, cell in zip(columns, factors, cells, strict=True)}

    def _soft_cells(self, column: int) -> tuple[Floats, Floats]:
        """Disjoint sets of codes that cover a column, and their probabilities."""
        sets, probabilities = zip(*self.evidence.soft[column], strict=True)
        covered = np.sum(sets, axis=0)
        if covered.max() > 1 or sum(probabilities) > 1 + 1e-9:
            raise InputError(
                f"Soft evidence on {self.density.domain.names[column]!r} must name each value at "
                "most once, with probabilities that sum to at most 1."
            )
        cells = np.array([*sets, covered == 0], np.float64)
        return cells, np.array([*probabilities, max(1 - sum(probabilities), 0)])


_expansions: WeakKeyDictionary[Density, Expansion] = WeakKeyDictionary()


def expanded(density: Density, given: Statements = ()) -> Expansion:
    """The rows that miners count supports in. Every call gives the same ones."""
    posterior = Posterior.given(density, given)
    if posterior.evidence:
        return posterior.expansion()
    if density not in _expansions:
        _expansions[density] = posterior.expansion()
    return _expansions[density]


def particle_budget(density: Density) -> int:
    """As many particles as keep an expansion to seconds, however wide the domain."""
    cells = 1 << (28 if density.domain.baskets else 26)
    return int(np.clip(cells // len(density.domain), 1 << 17, 1 << 21))


def possible(weights: Floats) -> Floats:
    """The weights, or an error if the evidence has made them all zero."""
    if not weights.any():
        raise InputError(
            "The evidence is impossible: the model gives it probability 0. Check that it does not "
            "give a column two values, or a value that never occurs."
        )
    return weights


def _mass(density: Density, likelihoods: Likelihoods) -> Estimate:
    """The expected product of the likelihoods."""
    if not likelihoods:
        return Estimate(1.0, 0.0)
    exact = reach(density, likelihoods, likelihoods) <= EXACT_REACH
    size = _ENUMERATING if exact else particle_budget(density) // 2
    found = expand(density, size, [2], likelihoods=likelihoods, columns=likelihoods)
    weighted = found.rows.weights * found.likelihood / size
    mean = float(weighted.sum())
    variance = max(float((weighted * found.likelihood).sum()) - mean**2, 0.0) / size
    return Estimate(mean, 0.0 if exact else STANDARD_ERRORS * math.sqrt(variance))
