"""`Accuracy`: a source's `Uncertainty` under the evidence of one query or mining run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags, Floats
from veilmine.density.uncertainty.events import Events, Uncertainty
from veilmine.density.uncertainty.intervals import Figures
from veilmine.density.uncertainty.measured_itemsets import MeasuredItemsets
from veilmine.density.uncertainty.measurements import Measurements

Conditions = Sequence[tuple[int, Floats]]

ALTERED = (
    "Altered: t-closeness changes figures that link a sensitive column to another on purpose, so "
    "they have no interval and may be far from the truth."
)
UNRECORDED = (
    "No interval can be given: this file does not record the error of its private release, and "
    "a figure may be far off. Use a release straight from `learn --epsilon`, or `confirm`."
)


@dataclass(frozen=True)
class Sampling:
    """The `Uncertainty` of exact counts of so many independent `draws`."""

    draws: float

    def covariance(self, events: Events) -> Floats:
        groups, size = events.estimates.shape
        return np.zeros((groups, size, size))


@dataclass(frozen=True, eq=False)
class Accuracy:
    """A source's uncertainty under some evidence, which gives its shares their intervals."""

    uncertainty: Uncertainty | None
    """None if the source does not know its error, so that no figure has an interval."""
    evidence: Mapping[int, Floats] = field(default_factory=dict)
    share: float = 1.0
    """The probability of the evidence."""
    blur: float = 0.0
    """What evidence that cuts through a bin adds to one over the number of draws."""
    altered_columns: frozenset[int] = frozenset()
    """Those whose link to the others t-closeness changed on purpose."""
    covers: str = "sampling"
    """The sources of error that are allowed for, in words."""
    measurements: Measurements | None = None
    """Where they tell an event, their noise stands in for the `uncertainty`."""

    def figures(
        self, conditions: Conditions, members: NDArray[np.int32], shares: Floats
    ) -> Figures:
        """Arguments are as in `Events`, but given the evidence; a group ends with its base."""
        groups, size = shares.shape
        if self.uncertainty is None:
            return Figures(shares, 1.0, np.full((groups, size, size), np.nan))
        estimates = shares * self.share
        draws = np.maximum(self.uncertainty.draws * estimates[:, -1], 1e-9)
        draws = draws / (1 + draws * self.blur)
        if isinstance(self.uncertainty, Sampling) or not groups:
            return Figures(estimates, draws)
        events = self._events(conditions, members, estimates)
        covariance, by_chance = self._covariance(events, self.uncertainty)
        if size == 4 and isinstance(self.uncertainty, MeasuredItemsets):
            whole = estimates[:, 1] * estimates[:, 2] / np.maximum(estimates[:, 3], 1e-100)
            chance = np.column_stack([whole, estimates[:, 1:]])
            by_chance = self.uncertainty.covariance(events._replace(estimates=chance))
        altered = self.altered(conditions, members)[:, None, None]
        return Figures(estimates, draws, np.where(altered, np.nan, covariance), by_chance)

    def shares(self, conditions: Conditions, members: NDArray[np.int32], shares: Floats) -> Floats:
        """The share of each event `members[event]` as measured, or else the model's `shares`."""
        if self.measurements is None:
            return shares
        groups = np.stack([members, np.full_like(members, -1)], axis=1)
        counted, base = self.measurements.shares(self._events(conditions, groups, shares)).values.T
        return np.where(base > 0, np.clip(counted / np.maximum(base, 1e-300), 0, 1), shares)

    def antecedents(
        self, column: int, code: int, lower: bool, least: float
    ) -> dict[tuple[tuple[int, int], ...], float] | None:
        """If a release was aimed at this outcome's column, the weight of each test that it has.

        An antecedent is given as its (column, code). A rule needs the `least` support.
        """
        measured = self.measurements
        if not (measured and self.uncertainty and {column, *self.evidence} == {measured.target}):
            return None
        from veilmine.density.uncertainty.prospects import Prospects

        known = self.evidence.get(column, np.ones(measured.sizes[column]))
        outcome = known * ((np.arange(len(known)) == code) != lower)
        return Prospects.of(measured, outcome, known, least, self.uncertainty.draws).weights()

    def altered(self, conditions: Conditions, members: NDArray[np.int32]) -> Flags:
        """For each group, whether it and the evidence join an altered column to one that is not."""

        def involves(altered: bool) -> Flags:
            marks = [(column in self.altered_columns) == altered for column, _ in conditions]
            given = any((column in self.altered_columns) == altered for column in self.evidence)
            return np.asarray(np.array([*marks, False])[members].any(axis=(1, 2)) | given)

        return involves(True) & involves(False)

    def _covariance(self, events: Events, model: Uncertainty) -> tuple[Floats, Floats | None]:
        """A measured estimate errs by the noise, and by as much as it differs from the count.

        That error is the same if a rule is false, so it is also returned as `Figures.by_chance`.
        """
        if self.measurements is None:
            return model.covariance(events), None
        measured, noise = self.measurements.shares(events)
        moved = events.estimates - measured
        covariance: Floats = noise + moved[:, :, None] * moved[:, None, :]
        if (rest := np.isnan(measured[:, 0])).any():
            others = Events(events.conditions, events.members[rest], events.estimates[rest])
            covariance[rest] = model.covariance(others)
        return covariance, np.where(rest[:, None, None], np.nan, covariance)

    def _events(
        self, conditions: Conditions, members: NDArray[np.int32], estimates: Floats
    ) -> Events:
        """Each event joined with the evidence, still with one condition a column."""
        if not self.evidence:
            return Events(conditions, members, estimates)
        joined = [(at, shares * self.evidence.get(at, 1.0)) for at, shares in conditions]
        columns = np.array([*(at for at, _ in conditions), -1])[members]
        added = [
            np.where((columns == at).any(axis=2, keepdims=True), -1, len(conditions) + number)
            for number, at in enumerate(self.evidence)
        ]
        members = -np.sort(-np.concatenate([members, *added], axis=2, dtype=np.int32), axis=2)
        return Events([*joined, *self.evidence.items()], members, estimates)
