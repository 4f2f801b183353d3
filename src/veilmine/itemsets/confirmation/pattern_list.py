"""`PatternList`: itemsets or rules to count in rows, with their items as text."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.items import is_comparison
from veilmine.errors import InputError
from veilmine.io.names import name_key
from veilmine.io.options import ReadOptions, columns_in
from veilmine.io.output.saved import read_result
from veilmine.itemsets.confirmation.written import written_document, written_lines
from veilmine.itemsets.results.facts import Facts
from veilmine.itemsets.results.patterns import Patterns
from veilmine.itemsets.sets import PAD, Sets, empty_sets, renumber_items, stack, tidy, unique_sets

MAX_PATTERNS = 100_000
_SIGNS = [space + sign for space in ("", " ") for sign in "=<>!"]


@dataclass(frozen=True, eq=False)
class PatternList:
    """The patterns of a result, with only the items that they use, and their earlier figures."""

    result: Patterns[Any]

    @classmethod
    def of(cls, result: Patterns[Any], keys: Sequence[str]) -> "PatternList":
        """The list with these columns of the result."""
        columns = {key: result._values[key] for key in keys}
        sides = {key: own for key, own in columns.items() if own.ndim == 2}
        used = np.setdiff1d(stack([*sides.values()]), PAD)
        names = sorted({*(result._item_names[at] for at in used), *chain(*result._facts.strata)})
        places = {name: at for at, name in enumerate(names)}
        numbers = np.array([places.get(name, PAD) for name in result._item_names])
        columns |= {key: renumber_items(own, numbers) for key, own in sides.items()}
        return cls(replace(result, _item_names=names, _values=columns))

    def __len__(self) -> int:
        return len(self.result)

    @property
    def facts(self) -> Facts:
        return self.result._facts

    @property
    def names(self) -> Sequence[str]:
        """The items, sorted."""
        return self.result._item_names

    @property
    def sides(self) -> dict[str, Sets]:
        """The `items`, or the `antecedents` and the `consequents`."""
        return {key: own for key, own in self.result._values.items() if own.ndim == 2}

    @property
    def of_rules(self) -> bool:
        return "consequents" in self.result._values

    @property
    def private(self) -> bool:
        """Whether nothing but noisy answers went into the list."""
        privacy = self.result.privacy
        return privacy is not None and privacy.noisy and not privacy.exact

    @property
    def written(self) -> bool:
        """Whether someone wrote the list down, so that it has no figures from any rows."""
        figures = (own for own in self.result._values.values() if own.ndim == 1)
        return self.result.privacy is None and all(np.isnan(own).all() for own in figures)

    def stating(self, **facts: Any) -> "PatternList":
        """The list with these of its facts changed."""
        changed = msgspec.structs.replace(self.facts, **facts)
        return PatternList(replace(self.result, _facts=changed))

    def blank(self, figure: float) -> "PatternList":
        """The list with one `figure` for all that rows gave, and only the facts that define it."""
        kept = ("adjusted_for", "strata", "direction", "target", "given")
        facts = {key: getattr(self.facts, key) for key in kept}
        blank = Facts(rows=0, method="ison", min_support=0, **facts)
        values = dict.fromkeys(self.result._values, np.full(len(self), figure)) | self.sides
        return PatternList(type(self.result)(self.names, values, blank, None, "", ()))

    @cached_property
    def outcomes(self) -> list[int]:
        """An item of each column in the consequents of rules for a target.

        A row in which that column is empty says nothing of the rule. So after those of `names`,
        each adds an item that holds where its column is known.
        """
        aimed = self.of_rules and self.facts.target
        items = np.setdiff1d(self.sides["consequents"], PAD).tolist() if aimed else []
        return list({columns_in(self.names[item]): item for item in items}.values())

    @property
    def layers(self) -> int:
        """How often each pattern is counted: among all rows, and then in each of any strata."""
        return 1 + math.prod(map(len, self.facts.strata)) * bool(self.facts.strata)

    @cached_property
    def events(self) -> tuple[Sets, Ints]:
        """The itemsets to count, the empty one first; and their places, by pattern and layer.

        A row of places is an itemset, or a rule's whole, antecedent and consequent; and last its
        base, the rows that say something of it.
        """
        sides, known = [*self.sides.values()], np.full(len(self.names), PAD)
        columns = [columns_in(name) for name in self.names] if self.outcomes else []
        bases = {columns[item]: len(self.names) + at for at, item in enumerate(self.outcomes)}
        known[: len(columns)] = [bases.get(column, PAD) for column in columns]
        base = np.sort(renumber_items(sides[-1], known), axis=1)
        base[:, 1:][base[:, 1:] == base[:, :-1]] = PAD
        strata = [*product(*([*map(self.names.index, own)] for own in self.facts.strata))]
        layers = stack([empty_sets(1), np.array(strata, np.int32)[: self.layers - 1]])
        base = np.hstack([base.repeat(self.layers, axis=0), np.tile(layers, (len(self), 1))])
        parts = [*[np.hstack(sides)] * self.of_rules, *sides, empty_sets(len(self))]
        parts = [tidy(np.hstack([own.repeat(self.layers, axis=0), base])) for own in parts]
        first, places = unique_sets(listed := stack([empty_sets(1), *parts]))
        return listed[first], places[1:].reshape(len(parts), len(base)).T

    def mentioned(self, columns: Sequence[str]) -> list[str]:
        """Those of a table's columns that the items or the evidence speak of."""
        texts = [name_key(text) for text in chain(self.names, *self.facts.evidence)]
        heads = {name: tuple(name_key(name) + sign for sign in _SIGNS) for name in columns}
        return [name for name, own in heads.items() if any(t.startswith(own) for t in texts)]

    def reading(self, options: ReadOptions) -> ReadOptions:
        """The options, with what the items say of the data: its form, and the columns to join."""
        if options.item is not None:
            joined = columns_in(options.groups, self.names, *self.facts.evidence)
            return replace(options, groups=joined)
        baskets = options.baskets is None and self.names and not any(map(is_comparison, self.names))
        return replace(options, baskets=True) if baskets else options


def read_patterns(
    result: Any, most: int = MAX_PATTERNS, *, significant: bool = False
) -> PatternList:
    """At `most` so many patterns: of a result, its `to_dict()`, its file, or a written list.

    Only rules can be asked to be `significant`.
    """
    is_path = isinstance(result, str | os.PathLike)
    name = str(result) if is_path else "The list"
    lines = written_lines(result) if is_path else result
    if isinstance(lines, list | tuple) and all(isinstance(line, str) for line in lines):
        result = written_document(lines, name)
    if isinstance(result, str | os.PathLike | Mapping):
        if (kind := read_result(result, itemgetter("kind"))) not in ("itemsets", "rules"):
            raise InputError(f"{name} holds {kind[:20]}, and this counts only itemsets or rules.")
        result = read_result(result, Patterns._restore)
    if not isinstance(result, Patterns):
        raise InputError(
            "confirm() takes what frequent_itemsets() or association_rules() returned, patterns "
            f"as lines of text, or the path of either, not a {type(result).__name__}."
        )
    patterns = PatternList.of(result, result._record._fields)
    if len(patterns) * patterns.layers > most:
        strata = f" in each of {patterns.layers - 1:,} strata" * (patterns.layers > 1)
        raise InputError(
            f"{name} lists {len(result):,} patterns{strata}, and the limit is {most:,}. Save "
            "fewer with `--top`, `--prune` or a higher `--min-support`."
        )
    if significant and not patterns.of_rules:
        raise InputError(
            "`--significant` is for rules, and the result lists itemsets. Leave it out."
        )
    return patterns
