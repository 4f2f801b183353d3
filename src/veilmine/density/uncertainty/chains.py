"""The error of a model that was learned without noise, judged from the model alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats
from veilmine.data.rows import DenseRows, Rows
from veilmine.density.density import Density
from veilmine.density.query.expansion import expand
from veilmine.density.query.inference import particle_budget
from veilmine.density.uncertainty.accuracy import Conditions
from veilmine.density.uncertainty.events import Events

DESIGN_EFFECT = 1.5
"""Dependence too weak to pass a split's test is flattened, an error of the order of sampling's."""
FLATTENING = 0.015
"""The share by which the logarithm of an event's lift over independence may be off."""
OVERFITTING = 0.4
"""The rows by which an event's count may be off, for each unit of that logarithm."""

_WORDS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class ChainUncertainty:
    """The `Uncertainty` of a working model, or of one derived from it.

    Every chain is fitted to the same rows, so where chains disagree the model is at fault. What
    they all miss is allowed for by the constants, whose calibration is in docs/intervals.md.
    """

    density: Density

    @property
    def draws(self) -> float:
        return 1 / (DESIGN_EFFECT / self.density.rows + 1 / particle_budget(self.density))

    def covariance(self, events: Events) -> Floats:
        scale = FLATTENING * events.estimates + OVERFITTING / self.density.rows
        errors = np.dstack([self._deviations(events), scale * self._dependence(events)])
        covariance: Floats = errors @ errors.transpose(0, 2, 1)
        return covariance

    def _deviations(self, events: Events) -> Floats:
        """Of each chain from their mean, as `[group, event, chain]`; squares sum to a variance."""
        members = events.members.reshape(-1, events.members.shape[2])
        marks = np.random.default_rng(0).integers(-(2**63), 2**63, len(events.conditions) + 1)
        keys = marks[members].sum(axis=1)
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        chains = range(len(self.density.chains))
        each = np.array([self._in_chain(at, events.conditions, members[first]) for at in chains]).T
        spread: Floats = (each - each.mean(axis=1, keepdims=True)) / np.sqrt(
            max(len(chains) - 1, 1)
        )
        return spread[places].reshape(*events.estimates.shape, -1)

    def _dependence(self, events: Events) -> Floats:
        """The logarithm of each event's lift over independence; small for an impossible one."""
        totals, least = self.density.totals, 1 / self.density.rows
        alone = [totals[at] @ shares / totals[at].sum() for at, shares in events.conditions]
        independent = np.array([*alone, 1.0])[events.members].prod(axis=2)
        floor = np.minimum(least, np.maximum(independent, 1e-300))
        lift = np.maximum(events.estimates, floor) / np.maximum(independent, 1e-300)
        dependence: Floats = np.log(lift)
        return dependence

    def _in_chain(self, chain: int, conditions: Conditions, members: NDArray[np.int32]) -> Floats:
        """The probability of each event under one chain, counted in particles held as bits."""
        alone = self.density.of_chain(self.density.chains[chain])
        most = particle_budget(alone) // 4
        particles = int(np.clip(2 * alone.rows, 1 << 15, most)) // 64 * 64
        rows = expand(alone, particles, [3, chain]).rows
        chance = np.random.default_rng(0)
        bits = np.full((len(conditions) + 1, particles // 64), ~np.uint64(0))
        for used in np.unique(members[members >= 0]).tolist():
            column, shares = conditions[used]
            met = np.repeat(shares[_codes(rows, column)], rows.weights)
            partial = ((shares > 0) & (shares < 1)).any()
            bits[used] = np.packbits(met > (chance.random(particles) if partial else 0)).view("u8")
        found, step = np.empty(len(members)), max(_WORDS_AT_ONCE // bits.shape[1], 1)
        for start in range(0, len(members), step):
            first, *others = members[start : start + step].T
            held = bits[first]
            for other in others:
                held &= bits[other]
            found[start : start + step] = np.bitwise_count(held).sum(axis=1, dtype=np.uint32)
        return found / particles


def _codes(rows: Rows, column: int) -> NDArray[np.uint16]:
    if isinstance(rows, DenseRows):
        codes: NDArray[np.uint16] = rows.codes[column]
        return codes
    codes = np.zeros(len(rows), np.uint16)
    codes[rows.owners[rows.items == column]] = 1
    return codes
