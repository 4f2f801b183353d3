"""The error of a private release of a table, from replicates: other fits that its noise allows.

Each replicate is a latent class model, fitted from a random start to the noisy marginals with fresh
noise added. So they differ from the release by the noise, by whatever was never measured, and by
what the release's chains and smoothing lost. They come from noisy answers alone, at no cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats, Ints, starts_of
from veilmine._runtime.compiled import vector_kernel
from veilmine.data.domain import Domain
from veilmine.density.uncertainty.events import Events
from veilmine.density.uncertainty.latent_classes import LatentClasses, Singles

_TRAITS = 3


class StoredReplicates(Struct, tag="replicates", tag_field="kind"):
    """The JSON part of `Replicates`. Their numbers are an array of half-precision floats."""

    draws: Annotated[float, Meta(gt=0, lt=1e15)]
    count: Annotated[int, Meta(ge=1, le=1024)]
    classes: Annotated[int, Meta(ge=1, le=1024)]
    lookups: list[list[Annotated[int, Meta(ge=0, lt=1 << 16)]]]
    shares: list[list[Annotated[float, Meta(ge=0, le=1)]]]


@dataclass(frozen=True, eq=False)
class Replicates:
    """The `Uncertainty` of a table's release: other fits, of the pooled `lookups[column][code]`.

    `shares[column][code]` is a code's part of its pooled code. `numbers[pooled code, replicate,
    class]` holds the probabilities, column after column, and last the classes' weights.
    """

    draws: float
    lookups: Sequence[Ints]
    shares: Sequence[Floats]
    numbers: NDArray[np.float16]

    @classmethod
    def of(
        cls,
        models: Sequence[LatentClasses],
        lookups: Sequence[Ints],
        shares: Sequence[Floats],
        draws: float,
    ) -> "Replicates":
        tables = [np.vstack([model.probabilities, model.weights]) for model in models]
        return cls(draws, lookups, shares, np.stack(tables, axis=1).astype(np.float16))

    @classmethod
    def restore(cls, stored: StoredReplicates, content: bytes, domain: Domain) -> "Replicates":
        """The inverse of `store`. Raises `ValueError` unless they are sound for the domain."""
        lookups = [np.array(each, np.int64) for each in stored.lookups]
        shares = [np.array(each, np.float64) for each in stored.shares]
        if not tuple(map(len, lookups)) == tuple(map(len, shares)) == domain.sizes:
            raise ValueError("bad replicates")
        shape = sum(int(each.max()) + 1 for each in lookups) + 1, stored.count, stored.classes
        numbers = np.frombuffer(content, "<f2").reshape(shape)
        if not np.all((numbers >= 0) & (numbers <= 1)) or not numbers[-1].any(axis=1).all():
            raise ValueError("bad replicates")
        return cls(stored.draws, lookups, shares, numbers)

    def store(self) -> tuple[StoredReplicates, bytes]:
        """What the model file holds of them."""
        _, count, classes = self.numbers.shape
        lists = ([each.tolist() for each in part] for part in (self.lookups, self.shares))
        stored = StoredReplicates(self.draws, count, classes, *lists)
        return stored, self.numbers.astype("<f2").tobytes()

    def project(self, columns: Sequence[int]) -> "Replicates":
        """The replicates of these columns alone."""
        parts = [*(self._column(at) for at in columns), self.numbers[-1:]]
        lookups, shares = [self.lookups[at] for at in columns], [self.shares[at] for at in columns]
        return replace(self, lookups=lookups, shares=shares, numbers=np.concatenate(parts))

    def covariance(self, events: Events) -> Floats:
        _, count, classes = self.numbers.shape
        likelihoods = np.empty((len(events.conditions), count * classes), np.float32)
        for own, (column, likelihood) in zip(likelihoods, events.conditions, strict=True):
            own[:] = self._likelihoods(column, likelihood).ravel()
        weights = self.numbers[-1].astype(np.float32)
        weights /= weights.sum(axis=1, keepdims=True)
        groups, size, _ = events.members.shape
        products, errors = np.empty((groups, size, size)), np.empty((size, count))
        members = np.ascontiguousarray(events.members, np.int32)
        estimates = np.ascontiguousarray(events.estimates, np.float64)
        scratch = np.empty(count * classes, np.float32)
        _error_products(members, estimates, likelihoods, weights.ravel(), scratch, errors, products)
        return products

    def _column(self, column: int) -> NDArray[np.float16]:
        starts = starts_of([int(each.max()) + 1 for each in self.lookups[: column + 1]])
        return self.numbers[starts[-2] : starts[-1]]

    @cached_property
    def _traits(self) -> Floats:
        """Random scores, as `[replicate, class, trait]`, on which classes that are alike agree."""
        profiles = self.numbers[:-1].astype(np.float64)
        directions = np.random.default_rng(0).normal(size=(*profiles.shape[:2], _TRAITS))
        scores = np.einsum("crk,crt->rkt", profiles, directions)
        scores -= scores.mean(axis=1, keepdims=True)
        traits: Floats = 1.5 * scores / (scores.std(axis=1, keepdims=True) + 1e-9)
        return traits

    def _likelihoods(self, column: int, likelihood: Floats) -> Floats:
        """The probability of a condition in each class of each replicate.

        What goes with one code of a pool was never measured. So in each replicate, each such code
        leans towards classes of its own.
        """
        numbers, lookup = self._column(column).astype(np.float64), self.lookups[column]
        total = np.zeros(numbers.shape[1:])
        for pooled in np.unique(lookup[likelihood > 0]).tolist():
            codes = np.flatnonzero(lookup == pooled)
            if np.ptp(likelihood[codes]) == 0:
                total += numbers[pooled] * likelihood[codes[0]]
            else:
                leanings = np.random.default_rng([column, pooled]).normal(
                    size=(_TRAITS, len(codes))
                )
                odds = (self.shares[column][codes] + 1e-12) * np.exp(self._traits @ leanings)
                total += numbers[pooled] * (odds @ likelihood[codes] / odds.sum(axis=2))
        likely: Floats = total / np.maximum(numbers.sum(axis=0), 1e-12)
        return likely


@vector_kernel
def _error_products(
    members: NDArray[np.int32],
    estimates: Floats,
    likelihoods: Singles,
    weights: Singles,
    scratch: Singles,
    errors: Floats,
    products: Floats,
) -> None:
    count = errors.shape[1]
    classes = len(weights) // count
    for group in range(len(members)):
        for event in range(len(errors)):
            for k in range(len(weights)):
                scratch[k] = weights[k]
            for condition in members[group, event]:
                if condition >= 0:
                    own = likelihoods[condition]
                    for k in range(len(weights)):
                        scratch[k] *= own[k]
            for replicate in range(count):
                part, total = scratch[replicate * classes :], np.float32(0)
                for k in range(classes):
                    total += part[k]
                errors[event, replicate] = total - estimates[group, event]
        for one in range(len(errors)):
            for other in range(len(errors)):
                product = 0.0
                for replicate in range(count):
                    product += errors[one, replicate] * errors[other, replicate]
                products[group, one, other] = product / count
