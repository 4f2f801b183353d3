"""`PatternList`: the itemsets or rules of a saved result, as text, with their earlier figures."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy, guarantee_of
from veilmine.io.output.saved import read_result
from veilmine.itemsets.results.result import Result
from veilmine.itemsets.results.saved import restore_patterns
from veilmine.itemsets.sets import PAD, Sets, empty_sets, stack, tidy

MAX_PATTERNS = 100_000


@dataclass(frozen=True, eq=False)
class PatternList:
    """Patterns to count, in order.

    Attributes:
        of_rules: Whether they are rules.
        names: The items, sorted.
        sets: For each itemset, its items' numbers. For each rule, three rows: its whole, its
            antecedent and its consequent.
        earlier: The saved support of each pattern, and for rules the confidence and lift.
        given: The evidence that they were mined under. A row meets one statement of every entry.
        min_support: The threshold that they were mined at.
        privacy: What protects the result that they come from.
    """

    of_rules: bool
    names: tuple[str, ...]
    sets: Sets
    earlier: Mapping[str, Floats]
    given: Sequence[Sequence[str]]
    min_support: float
    privacy: Privacy | None

    @property
    def private(self) -> bool:
        """Whether nothing but noisy answers went into the list."""
        return self.privacy is not None and self.privacy.noisy and not self.privacy.exact

    @property
    def written(self) -> bool:
        """Whether someone wrote the list down, so that it has no figures from any rows."""
        return self.privacy is None and all(np.isnan(own).all() for own in self.earlier.values())

    def __len__(self) -> int:
        return len(self.earlier["support"])

    @cached_property
    def distinct(self) -> tuple[Sets, Ints]:
        """The itemsets to count, the empty one first; and their places, as `[pattern, event]`."""
        sets, places = np.unique(stack([empty_sets(1), self.sets]), axis=0, return_inverse=True)
        return sets, places.ravel()[1:].reshape(len(self), 3 if self.of_rules else 1)

    def to_dict(self) -> dict[str, Any]:
        """The least from which `read_patterns` gives this list again."""
        texts = [[self.names[at] for at in row if at != PAD] for row in self.sets.tolist()]
        columns: dict[str, list[Any]] = {"items": texts}
        if self.of_rules:
            columns = {"antecedents": texts[1::3], "consequents": texts[2::3]}
        for name, values in self.earlier.items():
            columns[name] = [each if math.isfinite(each) else None for each in values.tolist()]
        listed = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        return {
            "min_support": self.min_support,
            "guarantee": guarantee_of(self.privacy),
            "given": [list(each) for each in self.given],
            "rules" if self.of_rules else "itemsets": listed,
        }


def read_patterns(result: Any, most: int = MAX_PATTERNS) -> PatternList:
    """The patterns of a result, of its `to_dict()` or of its JSON file; at `most` so many."""
    name = str(result) if isinstance(result, str | os.PathLike) else "The result"
    if isinstance(result, str | os.PathLike | Mapping):
        result = read_result(result, restore_patterns)
    if not isinstance(result, Result):
        raise InputError(
            "confirm() takes what frequent_itemsets() or association_rules() returned, or the "
            f"path of its JSON, not a {type(result).__name__}."
        )
    if len(result) > most:
        raise InputError(
            f"{name} lists {len(result):,} patterns, and the limit is {most:,}. Save fewer with "
            "`--top`, `--prune` or a higher `--min-support`."
        )
    columns, of_rules = result._estimates(slice(None)), result.kind == "rules"
    if of_rules:
        left, right = columns["antecedents"], columns["consequents"]
        by_part = stack([tidy(np.hstack([left, right])), left, right])
        sets = by_part[np.arange(len(by_part)).reshape(3, -1).T.ravel()]
    else:
        sets = columns["items"]
    used = np.unique(sets[sets != PAD])
    figures = ("support", "confidence", "lift") if of_rules else ("support",)
    return PatternList(
        of_rules=of_rules,
        names=tuple(result._item_names[at] for at in used),
        sets=tidy(np.where(sets == PAD, PAD, np.searchsorted(used, sets)).astype(np.int32)),
        earlier={key: columns[key] for key in figures},
        given=[[each] if isinstance(each, str) else each for each in result._given()],
        min_support=result.min_support,
        privacy=result.privacy,
    )
