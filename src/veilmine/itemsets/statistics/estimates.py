"""`Estimates`: the intervals and tests of patterns, with a person's rows as one draw."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from veilmine._runtime.arrays import Floats
from veilmine.density.uncertainty.intervals import Figures
from veilmine.itemsets.statistics.crosstabs import Crosstabs

MEASURES = ("support", "confidence", "lift")
# Takes the events of a rule to those of the rule for the lack of its consequent.
_NEGATED = np.array([[-1, 1, 0, 0], [0, 1, 0, 0], [0, 0, -1, 1], [0, 0, 0, 1]], np.float64)


@dataclass(frozen=True, eq=False)
class Estimates:
    """The `figures` of each pattern, in each of so many `strata`, and its `design_effects`."""

    figures: Figures
    effects: Mapping[str, Floats] = field(default_factory=dict)
    strata: int = 1

    def bounds(self) -> dict[str, Floats]:
        """`support_low`, `support_high` and the like; NaN where there is no interval."""
        return {
            f"{name}_{end}": values
            for name in MEASURES[: self.figures.estimates.shape[1] - 1]
            for end, values in getattr(self._by_person(name), name)()._asdict().items()
        }

    def negated(self) -> "Estimates":
        """Those of the rules for the lack of each consequent."""
        own, known = self.figures, self.figures.covariance
        covariance = None if known is None else _NEGATED @ known @ _NEGATED.T
        return replace(self, figures=Figures(own.estimates @ _NEGATED.T, own.draws, covariance))

    def p_values(self, *, adjusted: bool) -> Floats:
        """One-sided, for a risk ratio above 1; NaN if the error is unknown."""
        if adjusted:
            return self.crosstabs().p_values()
        own = self._by_person("p_values")
        shares = own.estimates.copy()  # Cases beyond all that there are can only be noise.
        shares[:, 0] = np.minimum(shares[:, 0], shares[:, 2])
        return replace(own, estimates=shares).p_values()

    def crosstabs(self) -> Crosstabs:
        """Each rule's table in each stratum, in independent draws."""
        own, shape = self.figures, (-1, self.strata)
        shares = own.estimates.reshape(*shape, 4)
        draws = (own.draws + np.zeros(len(own.estimates))).reshape(shape)
        scale = draws.sum(axis=1) / np.maximum(shares[:, :, -1].sum(axis=1), 1e-300)
        scale = (scale / self.effects.get("lift", 1))[:, None, None]
        covariance = own.covariance
        if covariance is not None:
            covariance = covariance.reshape(*shape, 4, 4) * scale[..., None] ** 2
        return Crosstabs(shares * scale, covariance)

    def risk_ratios(self) -> dict[str, Floats]:
        """Each rule's risk ratio and its interval, as columns."""
        tables = self.crosstabs()
        low, high = tables.interval()
        return {"risk_ratio": tables.risk_ratio(), "risk_ratio_low": low, "risk_ratio_high": high}

    def _by_person(self, name: str) -> Figures:
        return replace(self.figures, draws=self.figures.draws / self.effects.get(name, 1))
