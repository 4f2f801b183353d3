"""Repeatable noise, so that no test of a noisy figure fails by chance.

OpenDP cannot be seeded. Its mechanisms still state each cost here, but NumPy draws in their place.
A test marked `real_noise`, and every test under `--noise real`, draws from OpenDP.
"""

import hashlib
from collections import Counter
from contextlib import contextmanager
from threading import Lock
from types import SimpleNamespace
from unittest import mock

import numpy as np

from veilmine.guarantee import budget
from veilmine.privacy.dp import mechanisms


class Draws:
    """Noise that depends on a seed, the counts, and how often those were asked, in any thread."""

    def __init__(self, seed):
        self.seed, self.asked, self.lock = seed, Counter(), Lock()

    def added(self, counts, scale):
        counts = np.asarray(counts, np.int64)
        key = hashlib.sha256(f"{self.seed} {scale:.3g}".encode() + counts.tobytes()).digest()
        with self.lock:
            self.asked[key] += 1
            generator = np.random.default_rng([self.asked[key], *key])
        return counts + np.rint(generator.normal(0, scale, len(counts))).astype(np.int64)

    def make_gaussian(self, domain, metric, scale):
        def mechanism(counts):
            return self.added(counts, scale)

        mechanism.map = budget.opendp().measurements.make_gaussian(domain, metric, scale).map
        return mechanism

    def make_gaussian_threshold(self, domain, metric, scale, threshold):
        def mechanism(counts):
            keys = sorted(counts)
            noisy = self.added([counts[key] for key in keys], scale).tolist()
            return {key: n for key, n in zip(keys, noisy, strict=True) if n >= threshold}

        real = budget.opendp().measurements.make_gaussian_threshold
        mechanism.map = real(domain, metric, scale, threshold).map
        return mechanism


@contextmanager
def seeded(seed):
    """Within this, private runs draw the noise of `seed`, or OpenDP's if it is None."""
    draws = Draws(seed)

    def opendp():
        real = budget.opendp()
        measurements = real.measurements if seed is None else draws
        return SimpleNamespace(
            domains=real.domains, metrics=real.metrics, measurements=measurements
        )

    with mock.patch.object(mechanisms, "opendp", opendp):
        yield
