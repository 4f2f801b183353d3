"""Shared noise: each site adds a part, and the parts of those that do not collude are enough.

A sum of discrete Gaussians is close to one, but is not one. Its cost is bounded in Kairouz, Liu and
Steinke, "The Distributed Discrete Gaussian Mechanism for Federated Learning with Secure
Aggregation" (2021), Theorem 1 and Proposition 14: https://arxiv.org/abs/2102.06387
"""

import math
from dataclasses import dataclass

# From this scale on, the bound's extra term is under a fifth of the headroom, for up to 128 sites
# and 2^24 counts. So the scale of a part does not depend on how long the vector is.
_LEAST_SCALE = 1.5
_HEADROOM = 1.001


def rho_of_sum(scale: float, parts: int, sensitivity: float, length: int) -> float:
    """The zCDP cost of adding `parts` discrete Gaussians to each of `length` integers.

    One unit moves the integers by at most `sensitivity` in L2.
    """
    if scale < 0.5:
        raise ValueError("The bound on sums of discrete Gaussians needs a scale of at least 1/2.")
    decay = 2 * math.pi**2 * scale * scale
    tau = 10 * sum(math.exp(-decay * k / (k + 1)) for k in range(1, parts))
    return (sensitivity / (math.sqrt(parts) * scale) + tau * math.sqrt(length)) ** 2 / 2


@dataclass(frozen=True)
class SharedNoise:
    """A group of `sites`, of which up to `colluders` may take their own parts off a sum.

    Whoever opens the sum knows its own part, and so is one of the colluders.
    """

    sites: int
    colluders: int

    def __post_init__(self) -> None:
        if not 1 <= self.colluders < self.sites:
            raise ValueError(f"{self.sites} sites cannot withstand {self.colluders} colluders.")

    @property
    def parts(self) -> int:
        """How many parts stay unknown to the colluders."""
        return self.sites - self.colluders

    def scale(self, full: float) -> float:
        """The scale of one site's part of noise whose scale is `full`. It is never more."""
        return min(full, max(_LEAST_SCALE, _HEADROOM * full / math.sqrt(self.parts)))
