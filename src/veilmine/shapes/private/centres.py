"""k-means from noisy sums: small Lloyd's steps, averaged, with the noisy waves shrunk.

Everything here is post-processing. Lengths are in normalised readings, and counts in units.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.shapes.parameters import ShapeParameters
from veilmine.shapes.private.queries import WHOLE, Centres, Offsets
from veilmine.shapes.private.windows import MAX_NORMALIZED, MAX_WAVES, ONE, UnitWindows

STEPS = 12
MOST_CHOSEN = 8
_SPARE = 2
_NOISES_A_SHAPE = 14  # The units that a shape needs, in deviations of the search's noise.
_MEAN_SHARE = 0.035
_GAINS = 0.65, 0.15  # The part of a noisy step that is taken, after the first and at the last.
_COUNT_WEIGHT = 0.35  # Of a typical unit's offset.
_AFFORDABLE = 0.02  # So much noise in a step is accepted in order to scale fewer units down.
_ALIKE = 0.03  # Two curves are one if their squared distance is this part of their variance.
_LEAST_NOISE = 1 / WHOLE  # Even an exact sum has that of its rounding.
_NEIGHBOURS = 0.25  # Waves within about this log ratio are taken to be equally strong.


@dataclass(frozen=True, eq=False)
class Curves:
    """Shapes x variables x waves, and the variance of each entry."""

    waves: Floats
    variances: Floats

    @property
    def centres(self) -> Centres:
        """As queries hold them."""
        flat = np.clip(self.waves, -MAX_NORMALIZED, MAX_NORMALIZED).reshape(len(self.waves), -1)
        return tuple(map(tuple, np.rint(flat * ONE).astype(np.int64).tolist()))


def active_waves(asked: ShapeParameters, variables: int, size: int) -> Floats:
    """Variables x waves: 1, or 0 for a wave that normalising has made 0."""
    active = np.ones((variables, min(size, MAX_WAVES)))
    active[:, 0] = asked.normalize != "window"
    return active


class CentreSearch:
    """The running means of a search among about so many `units`, on the `active` waves."""

    def __init__(self, sums: NoisySums[UnitWindows], units: float, active: Floats) -> None:
        self._sums, self._units, self._active = sums, units, active
        self._means = np.zeros((1, *active.shape))
        self._variances: Floats = np.zeros(1)
        self._weights: Floats = np.ones(1)
        self._longest = 2 * np.sqrt(len(active))
        self._offset = self._longest / 2
        # Only the starting directions are drawn here. They protect nothing.
        self._random = np.random.default_rng(round(units))
        self._curves = Curves(self._means, self._means)

    def run(self, top: int | None, share: float) -> Curves:
        """Spend `share` on `top` shapes, or on as many as look different under the noise.

        Where the noise allows, spare centres start too. Else one that no window is near is lost.
        """
        afforded = self._units / (_NOISES_A_SHAPE * max(self._sums.sigma(share), _LEAST_NOISE))
        most = MOST_CHOSEN if top is None else top + _SPARE * (top > 1)
        count = max(top or 1, min(int(afforded), most))
        self._step(share * _MEAN_SHARE, 1.0, radius=self._offset)
        self._offset /= 2
        directions = self._directions(count)
        self._means = self._curves.waves + self._offset * 0.6 * directions * (count > 1)
        self._curves = Curves(self._means, self._means * 0)
        self._variances, self._weights = np.zeros(count), np.zeros(count)
        for step, gain in enumerate([1.0, *np.linspace(*_GAINS, STEPS - 1)]):
            doubt = self._step(share * (1 - _MEAN_SHARE) / STEPS, gain)
            if step < STEPS // 2:
                self._restart_empty(doubt, spare=count - (top or count))
            elif top is not None and len(self._means) > top:
                self._join(min(self._pairs(), key=self._loss))
            elif top is None and step < STEPS - 2:
                while alike := [pair for pair in self._pairs() if self._excess(pair) <= 0]:
                    self._join(min(alike, key=self._excess))
        return self._curves

    def _step(self, share: float, gain: float, radius: float | None = None) -> float:
        """Move the means by at least `gain` of a Lloyd's step. Returns the noise of a weight."""
        shapes, spread = len(self._means), np.sqrt(self._active.sum())
        if radius is None:
            noise = max(self._sums.sigma(share), _LEAST_NOISE)
            afforded = _AFFORDABLE * self._units / (shapes * noise * spread)
            radius = min(afforded, self._longest)
        weight = max(1, round(_COUNT_WEIGHT * max(self._offset, radius) * ONE))
        query = Offsets(self._curves.centres, weight, round(radius * ONE))
        answer = self._sums.measure(query, share)
        values, sigma = answer.values.reshape(shapes, -1) / WHOLE, answer.sigma / WHOLE
        sigma = max(sigma, _LEAST_NOISE)
        counts, doubt = values[:, -1] * ONE / weight, sigma * ONE / weight
        # A unit weighs one over the length of its vector, so the counts tell the typical length.
        typical = self._units / max(counts.sum(), doubt, self._units / self._longest)
        self._offset = float(np.sqrt(self._offset * typical))
        kept = 0.0 if gain == 1 else 0.6 * doubt / (doubt + 0.02 * self._units / typical / shapes)
        self._weights = kept * self._weights + (1 - kept) * counts
        # Dividing by a count that is mostly noise would throw a centre away.
        even = max(self._weights.mean(), self._units / self._longest / shapes)
        trust = even**2 / (even**2 + 3 * doubt**2)
        divisors = np.maximum(trust * self._weights + (1 - trust) * even, 0.7 * doubt)
        offsets = values[:, :-1].reshape(self._means.shape) * self._active
        variances = (sigma / divisors) ** 2
        gains = np.maximum(gain, 1 / (1 + variances * (spread * ONE / weight) ** 2))
        targets = self._curves.waves + offsets / divisors[:, None, None]
        self._means = self._means + gains[:, None, None] * (targets - self._means)
        self._variances = (1 - gains) ** 2 * self._variances + gains**2 * variances
        self._shrink()
        return float(doubt * np.sqrt((1 - kept) / (1 + kept)))

    def _shrink(self) -> None:
        """Empirical Bayes: the mean towards 0 and each shape towards the mean, wave by wave."""
        shapes, noise = len(self._means), self._variances[:, None, None]
        parts = (1 / noise) / (1 / noise).sum()
        mean, mean_noise = (parts * self._means).sum(axis=0), 1 / (1 / noise).sum()
        power = np.maximum(_smoothed(mean**2, self._active) - mean_noise, 0.1 * mean_noise)
        kept = power / (power + mean_noise)
        own, mean = self._means - mean * kept, mean * kept
        apart = np.zeros_like(own)
        if shapes > 1:
            usual = shapes * mean_noise
            seen = _smoothed((parts * own**2).sum(axis=0) * shapes / (shapes - 1), self._active)
            power = np.maximum(seen - usual, 0.1 * usual)
            apart = power / (power + noise)
        variances = apart * noise + (1 - apart) ** 2 * kept * mean_noise
        self._curves = Curves(mean + apart * own, variances * self._active)

    def _directions(self, count: int) -> Floats:
        """Smooth random curves of length 1."""
        fading = self._active / (1 + np.arange(self._active.shape[1]) / 5) ** 2
        drawn = self._random.normal(size=(count, *fading.shape)) * fading
        drawn -= drawn.mean(axis=0) * (count > 1)
        return np.asarray(drawn / np.sqrt((drawn**2).sum(axis=(1, 2), keepdims=True)))

    def _restart_empty(self, doubt: float, spare: int) -> None:
        """Move centres with few windows beside the fullest. Only a `spare` one may be in doubt."""
        plain = self._weights + doubt < 0.1 * self._weights.mean()
        weakest = np.argsort(self._weights)[:spare]
        plain[weakest] |= self._weights[weakest] < 0.12 * self._weights.max()
        for empty in np.flatnonzero(plain):
            full = self._weights.argmax()
            nudge = 0.05 * self._offset * self._directions(1)[0]
            for waves in self._means, self._curves.waves:
                waves[empty], waves[full] = waves[full] + nudge, waves[full] - nudge
            self._weights[[empty, full]] = self._weights[full] / 2
            self._variances[empty] = self._variances[full]

    def _pairs(self) -> list[list[int]]:
        return list(map(list, combinations(range(len(self._means)), 2)))

    def _sizes(self, pair: list[int]) -> Floats:
        """The weights of two centres. Noise may have made one negative."""
        return self._weights[pair].clip(0.01 * np.abs(self._weights).max() + _LEAST_NOISE)

    def _loss(self, pair: list[int]) -> float:
        """Ward's measure: what joining two centres would add to the squared error."""
        apart = (np.diff(self._curves.waves[pair], axis=0) ** 2).sum()
        return float(apart / (1 / self._sizes(pair)).sum())

    def _excess(self, pair: list[int]) -> float:
        """By how much two shapes differ beyond their noise, and beyond what is little at all."""
        waves, variances = self._curves.waves[pair], self._curves.variances[pair]
        least = max(_ALIKE * (waves[:, :, 1:] ** 2).sum() / 2, variances.sum())
        return float(((waves[0] - waves[1]) ** 2).sum() - least)

    def _join(self, pair: list[int]) -> None:
        one, other = pair
        parts = self._sizes(pair) / self._sizes(pair).sum()
        self._means[one] = np.average(self._means[pair], axis=0, weights=parts)
        self._variances[one] = parts**2 @ self._variances[pair]
        self._weights[one] = self._weights[pair].sum()
        self._means, self._variances, self._weights = (
            np.delete(each, other, 0) for each in (self._means, self._variances, self._weights)
        )
        self._shrink()


def _smoothed(power: Floats, active: Floats) -> Floats:
    """Variables x waves, each averaged with the active waves of about its frequency."""
    places = np.log(np.arange(power.shape[1]) + 1)
    kernel = np.exp(-0.5 * ((places[:, None] - places) / _NEIGHBOURS) ** 2)
    return np.asarray((power * active) @ kernel / np.maximum(active @ kernel, 1e-12))
