"""`Uncertainty`: what a source of figures knows of its own error, and the events it is asked of."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from veilmine._runtime.arrays import Floats


class Events(NamedTuple):
    """Groups of related events, such as a rule's whole, antecedent and consequent.

    A condition is a column and, for each of its codes, the share of that code's rows that meet it.
    `members[group, event]` lists an event's conditions, at most one a column, padded with -1; an
    event with none is certain. `estimates[group, event]` is the source's own probability of it.
    """

    conditions: Sequence[tuple[int, Floats]]
    members: NDArray[np.int32]
    estimates: Floats


class Uncertainty(Protocol):
    """The error of a source's probabilities: that of sampling, and that of its model and noise."""

    @property
    def draws(self) -> float:
        """The independent draws from the population that the figures rest on: people, not rows."""

    def covariance(self, events: Events) -> Floats:
        """The mean products of errors within each group, as `[group, event, event]`.

        Sampling is left out, as `draws` gives it. The scale is such that 1.96 deviations cover.
        """
