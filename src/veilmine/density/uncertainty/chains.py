"""The error of a model that was learned without noise, judged from the model alone."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from veilmine.data.rows import DenseRows, Rows
from veilmine.density.density import Density
from veilmine.density.query.expansion import expand
from veilmine.density.query.inference import particle_budget
from veilmine.density.uncertainty.accuracy import Conditions
from veilmine.density.uncertainty.events import Events
from veilmine.io.arrow import Floats

DESIGN_EFFECT = 1.5
"""Dependence too weak to pass a split's test is flattened, an error of the order of sampling's."""
DISAGREEMENT = 1.0
"""The weight of the covariance between the chains."""
FLATTENING = 0.03
"""The share by which the logarithm of an event's lift over independence may be off."""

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
        spread, flattened = self.errors(events)
        between = np.einsum("gec,gfc->gef", spread, spread)
        shared = flattened[:, :, None] * flattened[:, None, :]
        covariance: Floats = DISAGREEMENT * between + FLATTENING**2 * shared
        return covariance

    def errors(self, events: Events) -> tuple[Floats, Floats]:
        """Each chain's scaled deviation as `[group, event, chain]`, and each event's dependence."""
        density, shape = self.density, events.estimates.shape
        members = events.members.reshape(-1, events.members.shape[2])
        marks = np.random.default_rng(0).integers(-(2**63), 2**63, len(events.conditions) + 1)
        keys = marks[members].sum(axis=1)
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        chains = range(len(density.chains))
        each = np.array([self._in_chain(at, events.conditions, members[first]) for at in chains]).T
        spread = (each - each.mean(axis=1, keepdims=True)) / np.sqrt(max(len(chains) - 1, 1))
        totals = density.totals
        alone = [totals[at] @ shares / totals[at].sum() for at, shares in events.conditions]
        independent = np.array([*alone, 1.0])[events.members].prod(axis=2)
        lift = np.maximum(events.estimates, 1e-300) / np.maximum(independent, 1e-300)
        return spread[places].reshape(*shape, -1), events.estimates * np.log(lift)

    def _in_chain(self, chain: int, conditions: Conditions, members: NDArray[np.int32]) -> Floats:
        """The probability of each event under one chain, counted in particles held as bits."""
        alone = replace(self.density, chains=(self.density.chains[chain],), weights=np.ones(1))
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
