"""`CountSource`: the interface through which growing trees ask for histograms of the rows.

Growth sees nothing but integer counts that add up, so the rows may be local or spread over sites
whose answers are summed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal, Protocol

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints


@dataclass(frozen=True, eq=False)
class Slots:
    """The codes of a column that splits tell apart. With `rest`, one more slot takes all others."""

    column: int
    codes: tuple[int, ...]
    rest: bool

    def __len__(self) -> int:
        return len(self.codes) + self.rest


@dataclass(frozen=True, eq=False)
class TreePlan:
    """What one tree predicts, and from which columns it may."""

    target: Slots
    target_size: int
    predictors: tuple[Slots, ...]

    @cached_property
    def starts(self) -> Ints:
        """Where each predictor's slots begin in a histogram."""
        return np.array([0, *accumulate(len(each.codes) + each.rest for each in self.predictors)])

    @cached_property
    def columns(self) -> Ints:
        """Those of the predictors, and last the target's."""
        return np.array([each.column for each in (*self.predictors, self.target)])

    @cached_property
    def histogram_shape(self) -> tuple[int, int]:
        """A row for every slot of every predictor, and a column for every slot of the target."""
        return int(self.starts[-1]), len(self.target)


@dataclass(frozen=True, eq=False)
class Question:
    """The next counts that a tree needs.

    - `root`: one histogram of all rows.
    - `splits`: each row of `splits` is (node, predictor, slot, side). The node gains two children,
      numbered in this order after all nodes so far: rows with that slot, then the others. The
      answer has the histogram of child `side` (0 or 1); its sibling's follows by subtraction.
    - `leaves`: the weight of every code of the target, for each leaf in the order of the nodes.
    """

    kind: Literal["root", "splits", "leaves"]
    shape: tuple[int, ...]
    """Of the answer."""
    splits: Indexes | None = None


class GrowingTree(Protocol):
    """A growing tree. It has a `question` until it is complete."""

    plan: TreePlan
    question: Question | None
    limits: Floats
    """As `SplitRule.limits` gives them."""
    max_leaves: int

    def receive(self, counts: Ints) -> None: ...

    def complete(self, splits: Indexes, counts: Ints) -> None:
        """Take all splits and the leaves' counts, from a source that grew the tree itself."""


class CountSource(Protocol):
    def totals(self) -> Ints:
        """The weight of every code, column after column."""

    def pairs(self, features: Ints) -> Ints:
        """The weight of the rows that hold both of two features, for every pair.

        Features are positions in `totals`, ascending; the diagonal has each one's own weight.
        """

    def answer(self, growers: Sequence[GrowingTree]) -> None:
        """Answer the questions of each tree, in any interleaving, until none has one left."""
