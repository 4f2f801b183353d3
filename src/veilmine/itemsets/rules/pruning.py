"""Dropping the rules that say no more than a simpler rule does."""

import numpy as np

from veilmine._runtime.compiled import kernel
from veilmine.io.arrow import Flags, Floats, Ints
from veilmine.itemsets.sets import PAD, Sets, lengths_of


def improving(antecedents: Sets, consequents: Ints, confidences: Floats, margin: float) -> Flags:
    """Which rules beat, by over `margin`, each kept rule from fewer of their antecedents."""
    order = np.lexsort([lengths_of(antecedents), consequents])
    sets = np.ascontiguousarray(antecedents[order])
    signatures = np.zeros(len(sets), np.int64)
    for column in sets.T.astype(np.int64):
        signatures |= (column != PAD) << (column & 63)
    kept = np.zeros(len(sets), np.bool_)
    rivals = np.empty(len(sets), np.int64)
    _keep(sets, signatures, consequents[order], confidences[order], margin, rivals, kept)
    flags = np.empty_like(kept)
    flags[order] = kept
    return flags


@kernel
def _keep(
    sets: Sets,
    signatures: Ints,
    consequents: Ints,
    confidences: Floats,
    margin: float,
    rivals: Ints,
    kept: Flags,
) -> None:
    """The signatures of the group's kept rules move to the front, where they scan quickly."""
    count = 0
    for rule in range(len(sets)):
        if rule > 0 and consequents[rule] != consequents[rule - 1]:
            count = 0
        own, beaten = signatures[rule], False
        for place in range(count):
            if signatures[place] & ~own:
                continue
            rival, matched = rivals[place], 0
            if confidences[rival] + margin < confidences[rule]:
                continue
            for item in sets[rule]:
                matched += item != PAD and item == sets[rival, matched]
            beaten = sets[rival, matched] == PAD  # A rival is shorter, so it ends in padding.
            if beaten:
                break
        if not beaten:
            kept[rule], rivals[count], signatures[count] = True, rule, own
            count += 1
