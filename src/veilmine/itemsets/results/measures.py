"""The measures of a rule, with the names and the conventions of mlxtend."""

import numpy as np

from veilmine._runtime.arrays import Floats, Ints


def rule_measures(counts: Ints, total: Ints | int) -> dict[str, Floats]:
    """mlxtend's measures, from the counts of each rule's whole and sides, and of all rows."""
    joint, antecedent, consequent = counts.T
    both, left, right = joint / total, antecedent / total, consequent / total
    confidence, leverage = joint / antecedent, both - left * right
    return {
        "antecedent support": left,
        "consequent support": right,
        "support": both,
        "confidence": confidence,
        "lift": confidence / right,
        "representativity": np.ones(len(joint)),  # An empty cell is known to hold no item.
        "leverage": leverage,
        "conviction": _ratio(1 - right, 1 - confidence, np.inf),
        "zhangs_metric": _ratio(leverage, np.maximum(both * (1 - left), left * (right - both)), 0),
        "jaccard": joint / (antecedent + consequent - joint),
        "certainty": _ratio(confidence - right, 1 - right, 0),
        "kulczynski": (confidence + joint / consequent) / 2,
    }


def _ratio(above: Floats, below: Floats, otherwise: float) -> Floats:
    ratio: Floats = np.divide(above, below, np.full(len(above), float(otherwise)), where=below != 0)
    return ratio
