"""`PatternList`: the itemsets or rules of a saved result, as text, with their earlier figures."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.items import is_comparison
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy, guarantee_of
from veilmine.io.options import ReadOptions, columns_in
from veilmine.io.output.saved import read_result
from veilmine.itemsets.confirmation.written import written_document, written_lines
from veilmine.itemsets.request import Direction, RuleRequest
from veilmine.itemsets.results.patterns import Rules
from veilmine.itemsets.results.result import MinedResult
from veilmine.itemsets.results.saved import restore_patterns
from veilmine.itemsets.sets import PAD, Sets, empty_sets, renumber_items, stack, tidy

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
        target: The outcome that rules were mined for, or those that were written down. A row in
            which a rule's outcome is empty then says nothing of that rule.
        direction: The change in risk that rules claim.
        adjusted: Whether they claim it only within the strata of some columns.
    """

    of_rules: bool
    names: tuple[str, ...]
    sets: Sets
    earlier: Mapping[str, Floats]
    given: Sequence[Sequence[str]]
    min_support: float
    privacy: Privacy | None
    target: str | None = None
    direction: Direction | None = None
    adjusted: bool = False

    def check_confirmable(self, *, significant: bool) -> None:
        """Refuse a list whose new counts would not test what it claims."""
        if significant and not self.of_rules:
            raise InputError(
                "`--significant` is for rules, and the result lists itemsets. Leave it out."
            )
        if self.adjusted:
            raise InputError(
                "These rules were adjusted, and crude counts may show the opposite. To test them "
                "on other rows, run 'veilmine rules' there with the same `--adjust`."
            )

    @property
    def private(self) -> bool:
        """Whether nothing but noisy answers went into the list."""
        return self.privacy is not None and self.privacy.noisy and not self.privacy.exact

    @property
    def of_baskets(self) -> bool:
        """Whether the items can only be those of baskets, as none names a column."""
        return bool(self.names) and not any(map(is_comparison, self.names))

    @property
    def written(self) -> bool:
        """Whether someone wrote the list down, so that it has no figures from any rows."""
        return self.privacy is None and all(np.isnan(own).all() for own in self.earlier.values())

    def __len__(self) -> int:
        return len(self.earlier["support"])

    @cached_property
    def outcomes(self) -> list[int]:
        """An item of each column in the consequents of rules for a `target`.

        After those of `names`, each adds an item that holds where its column is known.
        """
        items = np.setdiff1d(self.sets[2::3], PAD).tolist() if self.of_rules and self.target else []
        return list({columns_in(self.names[item]): item for item in items}.values())

    @cached_property
    def events(self) -> tuple[Sets, Ints]:
        """The itemsets to count, the empty one first; and their places, as `[pattern, event]`.

        A pattern's last event is its base: the rows that say something of it.
        """
        size, known = 3 if self.of_rules else 1, np.full(len(self.names), PAD)
        columns = [columns_in(name) for name in self.names] if self.outcomes else []
        bases = {columns[item]: len(self.names) + at for at, item in enumerate(self.outcomes)}
        known[: len(columns)] = [bases.get(column, PAD) for column in columns]
        base = np.sort(renumber_items(self.sets[size - 1 :: size], known), axis=1)
        base[:, 1:][base[:, 1:] == base[:, :-1]] = PAD
        parts = [tidy(np.hstack([self.sets[at::size], base])) for at in range(size)]
        listed = stack([empty_sets(1), *parts, tidy(base)])
        sets, places = np.unique(listed, axis=0, return_inverse=True)
        return sets, places.ravel()[1:].reshape(size + 1, len(self)).T

    @property
    def antecedents(self) -> "PatternList":
        """The itemsets that are the antecedents of these rules."""
        names, sets = _used(self.names, self.sets[1::3])
        return replace(self, of_rules=False, names=names, sets=sets)

    def reading(self, options: ReadOptions) -> ReadOptions:
        """The options, with what the items say of the data: its form, and the columns to join."""
        if options.item is not None:
            return replace(options, groups=columns_in(options.groups, self.names, *self.given))
        baskets = options.baskets is None and self.of_baskets
        return replace(options, baskets=True) if baskets else options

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
            "target": self.target,
            "direction": self.direction,
            "given": [list(each) for each in self.given],
            "rules" if self.of_rules else "itemsets": listed,
        }


def read_patterns(result: Any, most: int = MAX_PATTERNS) -> PatternList:
    """At `most` so many patterns: of a result, its `to_dict()`, its file, or a written list."""
    is_path = isinstance(result, str | os.PathLike)
    name = str(result) if is_path else "The list"
    lines = written_lines(result) if is_path else result
    if isinstance(lines, list | tuple) and all(isinstance(line, str) for line in lines):
        result = written_document(lines, name)
    if isinstance(result, str | os.PathLike | Mapping):
        result = read_result(result, restore_patterns)
    if not isinstance(result, MinedResult):
        raise InputError(
            "confirm() takes what frequent_itemsets() or association_rules() returned, patterns "
            f"as lines of text, or the path of either, not a {type(result).__name__}."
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
    names, sets = _used(result._item_names, sets)
    wanted = result._wanted if isinstance(result, Rules) else RuleRequest()
    figures = ("support", "confidence", "lift") if of_rules else ("support",)
    return PatternList(
        of_rules=of_rules,
        names=names,
        sets=sets,
        earlier={key: columns[key] for key in figures},
        given=[[each] if isinstance(each, str) else each for each in result._given()],
        min_support=result.min_support,
        privacy=result.privacy,
        target=result._origin.request.target,
        direction=wanted.direction,
        adjusted=bool(wanted.adjust),
    )


def _used(names: Sequence[str], sets: Sets) -> tuple[tuple[str, ...], Sets]:
    """The names of the items that these itemsets hold, and the itemsets numbered by those."""
    used = np.unique(sets[sets != PAD])
    renumbered = np.where(sets == PAD, PAD, np.searchsorted(used, sets)).astype(np.int32)
    return tuple(names[at] for at in used), tidy(renumbered)
