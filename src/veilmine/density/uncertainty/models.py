"""The `Accuracy` of a model or release under evidence, and the interval of a query."""

from dataclasses import replace

import numpy as np

from veilmine.density.query.evidence import Statements
from veilmine.density.query.inference import STANDARD_ERRORS, Estimate, Posterior
from veilmine.density.uncertainty.accuracy import Accuracy
from veilmine.density.uncertainty.chains import ChainUncertainty
from veilmine.density.uncertainty.intervals import Z
from veilmine.guarantee.privacy import Privacy


def accuracy_of(posterior: Posterior, privacy: Privacy | None) -> Accuracy:
    """How far the figures of a density with this protection may be off, given the evidence."""
    density = posterior.density
    given = posterior.likelihoods, posterior.mass.probability, _blur(posterior)
    if privacy and privacy.noisy:
        covers, measured = "sampling, the model and the noise", density.measurements
        return Accuracy(density.uncertainty, *given, covers=covers, measurements=measured)
    sensitive = privacy.closeness.sensitive if privacy and privacy.closeness else ()
    altered = frozenset(at for at, name in enumerate(density.domain.names) if name in sensitive)
    return Accuracy(ChainUncertainty(density), *given, altered, "sampling and the model")


def answer(posterior: Posterior, privacy: Privacy | None, items: Statements) -> Estimate:
    """The probability of the items, with its interval.

    A model knows nothing of where in a bin its rows lie. So if the items cut through a bin, the
    interval runs from that without the bin to that with all of it.
    """
    asked, accuracy = posterior.asked(items), accuracy_of(posterior, privacy)
    estimate = posterior.probability_of(asked)
    # Each column's condition as a share of what the evidence leaves of it.
    evidence = {at: posterior.likelihoods.get(at, np.ones(len(each))) for at, each in asked.items()}
    shares = {at: asked[at] / np.where(each > 0, each, 1) for at, each in evidence.items()}
    members = np.array([[range(len(asked)), [-1] * len(asked)]], np.int32)
    if accuracy.altered([*shares.items()], members)[0]:
        return replace(estimate, altered=True)
    if accuracy.uncertainty is None:
        return estimate
    bounds = []
    for side, least in enumerate((1 - 1e-12, 1e-12)):
        conditions = [(at, (each > least).astype(np.float64)) for at, each in shares.items()]
        whole = {at: each * evidence[at] for at, each in conditions}
        same = all(np.array_equal(whole[at], asked[at]) for at in asked)
        end = estimate if same else posterior.probability_of(whole)
        figures = accuracy.figures(conditions, members, np.array([[end.probability, 1.0]]))
        reach = figures.support()[side][0] - end.probability
        computing = end.error * Z / STANDARD_ERRORS
        bounds.append(end.probability + (2 * side - 1) * float(np.hypot(reach, computing)))
    if np.isnan(bounds).any():
        return estimate
    low, high = min(bounds[0], estimate.probability), max(bounds[1], estimate.probability)
    return replace(estimate, low=max(low, 0.0), high=min(high, 1.0))


def _blur(posterior: Posterior) -> float:
    """The variance, as a share of p(1 - p), of taking part of a bin to be like all of it.

    It grows with the share of the matching rows that lie in such a bin, and with how much of the
    bin is cut off. At the extreme, the interval of a share of one half runs from 0 to 1.
    """
    blur, likelihoods = 0.0, posterior.likelihoods
    for at, condition in posterior.evidence.hard.items():
        shares = condition.likelihood(posterior.density.domain.columns[at])
        for code in np.flatnonzero((shares > 0) & (shares < 1 - 1e-12)).tolist():
            within = {**likelihoods, at: likelihoods[at] * (np.arange(len(shares)) == code)}
            blur += posterior.probability_of(within).probability ** 2 * (1 - shares[code]) / 4
    return float(blur)
