"""A latent class model: a mixture of classes, within each of which the columns are independent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]


class LatentClasses(NamedTuple):
    """`probabilities[code, class]` holds each class's distributions, column after column."""

    weights: Singles
    probabilities: Singles

    @classmethod
    def mean(cls, models: Sequence["LatentClasses"]) -> "LatentClasses":
        """The equal mixture of several models."""
        weights = np.concatenate([model.weights for model in models]) / np.float32(len(models))
        return cls(weights, np.hstack([model.probabilities for model in models]))
