"""Association rules from itemsets: generation, ranking, and pruning of redundant rules."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine._runtime.compiled import kernel
from veilmine.itemsets.request import RuleRequest
from veilmine.itemsets.rules.subsets import TooManyRules
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import PAD, Sets, batches, dictionary_order, lengths_of

MAX_RULES = 5_000_000
MAX_CANDIDATES = 100_000_000
_CANDIDATES_AT_ONCE = 1 << 21


@dataclass
class RuleGenerator:
    """Generates, prunes and ranks the rules of the itemsets in the table of some `tests`.

    Where rules are judged by risk, the logarithms of their risk ratios stand in for lift.
    """

    tests: RuleTests
    request: RuleRequest
    highest_confidence: float = 0.0
    highest_lift: float = 0.0
    """Among the rules that were confident enough."""
    cut: int = 0
    """How many wanted rules `top` has left out."""
    _candidates: int = 0

    def candidates(self, wholes: Ints, *, reduce: bool) -> Ints:
        """The rules that reach the thresholds. With a target, a consequent is one of its items.

        If they are very many, `reduce` drops along the way those that `best` would drop.
        """
        lengths, targets = lengths_of(self.tests.table.sets[wholes]), self.tests.space.targets
        order = np.argsort(lengths, kind="stable")  # A rule can only be pruned by a shorter one.
        wholes, lengths = wholes[order], lengths[order]
        sizes = 2 ** np.minimum(lengths, 32) if targets is None else lengths
        parts, reduced = [np.empty((0, 3), np.int64)], 0
        with progress.task("Making rules", len(wholes)) as advance:
            for part in batches(sizes, _CANDIDATES_AT_ONCE):
                parts += self._split(wholes[part], targets)
                held = sum(map(len, parts))
                if not reduce and held > MAX_RULES:
                    raise TooManyRules
                if reduce and held > min(2 * reduced + _CANDIDATES_AT_ONCE // 2, MAX_RULES):
                    parts = [self._reduced(np.concatenate(parts))]
                    reduced = len(parts[0])
                advance(part.stop - part.start)
        return np.concatenate(parts)

    def best(self, rules: Ints) -> Ints:
        """The wanted ones among these rules, best first."""
        with progress.task("Ranking rules", 1):
            ranked = self._ranked(self._reduced(rules))
        if self.request.prune and not self.request.reshuffles:
            ranked = ranked[np.sort(np.unique(ranked[:, 0], return_index=True)[1])]
        self.cut += len(ranked) - len(ranked[: self.request.top])
        return ranked[: self.request.top]

    def _split(self, wholes: Ints, targets: Ints | None) -> Iterator[Ints]:
        """Move items to the consequent in rising order, for as long as the confidence holds."""
        table, request, least = self.tests.table, self.request, 1 - self.tests.origin.request.slack
        rules = np.column_stack([wholes, wholes, np.zeros_like(wholes)])
        moved = np.full(len(wholes), PAD)
        while len(rules):
            sets = table.sets[rules[:, 1]]
            movable = sets > moved[:, None] if targets is None else np.isin(sets, targets)
            owners, places = np.nonzero(movable & (sets[:, 1:2] != PAD).any(axis=1, keepdims=True))
            self._candidates += len(owners)
            if self._candidates > MAX_CANDIDATES or len(owners) > 2 * MAX_RULES:
                raise TooManyRules
            rules, moved = rules[owners], sets[owners, places].astype(np.int64)
            rules[:, 1] = table.without(rules[:, 1], moved)
            confidence = self._measure(rules, "confidence")
            self.highest_confidence = confidence.max(initial=self.highest_confidence)
            confident = confidence >= request.confidence * least
            rules, moved = rules[confident], moved[confident]
            rules[:, 2] = table.including(rules[:, 2], moved)
            lift = self._measure(rules, "lift")
            self.highest_lift = lift.max(initial=self.highest_lift)
            yield rules[lift >= (request.min_lift or 0) * least]
            if targets is not None:
                return

    def _measure(self, rules: Ints, name: str) -> Floats:
        counts = self.tests.table.counts
        value: Floats = counts[rules[:, 0]] / counts[0 if name == "support" else rules[:, 1]]
        return value / (counts[rules[:, 2]] / counts[0]) if name == "lift" else value

    def _rank(self, rules: Ints, name: str) -> Floats:
        """The measure by which a higher rule comes first."""
        if name != "lift" or not self.request.by_risk:
            return self._measure(rules, name)
        effects, direction = self.tests.effects(rules), self.request.direction
        return (
            abs(effects) if direction == "both" else -effects if direction == "lower" else effects
        )

    def _reduced(self, rules: Ints) -> Ints:
        top, origin = self.request.top, self.tests.origin
        if self.request.prune:
            # A wider range asks for less, just as a missing item does.
            antecedents = origin.items.implied(self.tests.table.sets[rules[:, 1]])
            rivals, strength = rules[:, 2], self._measure(rules, "confidence")
            if self.request.by_risk:
                effects = self.tests.effects(rules)
                rivals, strength = 2 * rivals + (effects < 0), np.abs(effects)
            margin = origin.request.equal_within
            rules = rules[find_improving_rules(antecedents, rivals, strength, margin)]
        elif top is not None and len(rules) > top:
            self.cut += len(rules) - top
            values = self._rank(rules, self.request.sort_by)
            rules = self._ranked(rules[values >= np.partition(values, -top)[-top] - 1e-9])[:top]
        if len(rules) > MAX_RULES:
            raise TooManyRules
        return rules

    def _ranked(self, rules: Ints) -> Ints:
        """By the chosen measure, then by the other two, and then the shorter rule first."""
        sets = self.tests.table.sets
        ranks = np.empty(len(sets), np.int64)
        ranks[dictionary_order(sets, lengths_of(sets))] = np.arange(len(sets))
        names = dict.fromkeys([self.request.sort_by, "confidence", "support", "lift"])
        keys = [-self._rank(rules, name).round(12) for name in names]
        return rules[np.lexsort([ranks[rules[:, 0]] * len(sets) + ranks[rules[:, 1]], *keys[::-1]])]


def find_improving_rules(
    antecedents: Sets, consequents: Ints, confidences: Floats, margin: float
) -> Flags:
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
