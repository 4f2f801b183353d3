"""The level-wise search for frequent itemsets or sequences. Its choices cost no privacy."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from veilmine._runtime.arrays import Flags
from veilmine.itemsets.sets import stack
from veilmine.privacy.dp.baskets.counting import PatternCounter
from veilmine.privacy.dp.baskets.levels import Level


@dataclass(eq=False)
class LevelSearch:
    """What is believed of the patterns so far, down to the `lowest` count that matters.

    Attributes:
        favoured: Items whose patterns come first where there are too many.
        skipped: The highest count that a pattern may have which a limit kept from being counted.
    """

    counter: PatternCounter
    lowest: float
    favoured: Sequence[int] = ()
    levels: list[Level] = field(default_factory=list)
    skipped: float = 0.0

    def count_items(self, width: int, part: float, typical: float) -> None:
        self.count_level(Level.of_items(width, self.counter.units), part, typical)

    def candidates(self, length: int, most: int, clear: float = 0) -> tuple[Level, float]:
        """`Level.extended`, for the patterns of this length whose parents may all be frequent.

        A parent's count must also be `clear` deviations of its noise.
        """
        below = self.levels[length - 2]
        frequent = below.upper(1) >= self.lowest
        drowned = below.counts < clear * np.sqrt(self.counter.of(below.sets).noise)
        level, skipped = below.extended(
            frequent & ~drowned, most, self.counter.ordered, self.favoured
        )
        return level, float(below.upper(1)[frequent & drowned].max(initial=skipped))

    def count_level(self, level: Level, part: float, typical: float) -> None:
        """Count those of a level that are new. It takes the place of any of its length."""
        self.counter.count(level.sets[self.counter.uncounted(level.sets)], part, typical)
        level.settle(self.counter.of(level.sets))
        self.levels[level.sets.shape[1] - 1 :] = [level]

    def count_again(self, chosen: Sequence[Flags], part: float) -> None:
        """Count the `chosen` patterns of each level once more."""
        pairs = list(zip(self.levels, chosen, strict=False))
        sizes = np.concatenate([level.counts[own] for level, own in pairs])
        self.counter.count_again(
            stack([level.sets[own] for level, own in pairs]), sizes, part, self.lowest
        )
        self.settle()

    def settle(self) -> None:
        """Update every level's beliefs from all that has been counted."""
        for level in self.levels:
            level.settle(self.counter.of(level.sets))
