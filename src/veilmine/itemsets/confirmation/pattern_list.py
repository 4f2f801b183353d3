"""`PatternList`: the itemsets or rules of a saved result, as text, with their earlier figures."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy, guarantee_of
from veilmine.itemsets.results.result import Result
from veilmine.itemsets.sets import PAD, Sets, empty_sets, pad_itemsets, stack, tidy

MAX_PATTERNS = 100_000
MAX_LENGTH = 100
MAX_BYTES = 1 << 27

_Item = Annotated[str, msgspec.Meta(min_length=1)]
_Items = Annotated[list[_Item], msgspec.Meta(min_length=1, max_length=MAX_LENGTH)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1.000001)]
_FEWER = "Save fewer with `--top`, `--prune` or a higher `--min-support`."


class _Itemset(msgspec.Struct):
    items: _Items
    support: _Share


class _Rule(msgspec.Struct):
    antecedents: _Items
    consequents: _Items
    support: _Share
    confidence: _Share | None
    lift: Annotated[float, msgspec.Meta(ge=0)] | None


class _Document(msgspec.Struct):
    """Other keys are ignored, so that the results of earlier and later releases open."""

    min_support: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    guarantee: dict[str, Any] | None = None
    given: list[_Item | _Items] = []
    itemsets: list[_Itemset] | None = None
    rules: list[_Rule] | None = None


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
    if isinstance(result, Result):
        _check_count(name, len(result), most)
        result = result.to_dict()
    try:
        if isinstance(result, Mapping):
            saved = msgspec.convert(result, _Document)
        else:
            saved = msgspec.json.decode(_content(result), type=_Document)
        if (saved.itemsets is None) == (saved.rules is None):
            raise msgspec.ValidationError("it needs one list, of `itemsets` or of `rules`")
        privacy = None if saved.guarantee is None else Privacy.from_dict(saved.guarantee)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is damaged, or is not the JSON of itemsets or rules: {str(error)[:200]}. "
            "Write it with `veilmine rules ... -o RESULT.json`, or `veilmine itemsets`."
        ) from None
    listed = saved.rules or saved.itemsets or []
    _check_count(name, len(listed), most)
    texts = [each.items for each in saved.itemsets or ()]
    for rule in saved.rules or ():
        if shared := set(rule.antecedents) & set(rule.consequents):
            raise InputError(f"{name} is damaged: a rule has {min(shared)[:60]!r} on both sides.")
        texts += [rule.antecedents + rule.consequents, rule.antecedents, rule.consequents]
    names = sorted({item for items in texts for item in items})
    numbers = {item: number for number, item in enumerate(names)}
    flat = np.array([numbers[item] for items in texts for item in set(items)], np.int32)
    figures = ("support",) if saved.rules is None else ("support", "confidence", "lift")
    return PatternList(
        of_rules=saved.rules is not None,
        names=tuple(names),
        sets=tidy(pad_itemsets(flat, np.array([len(set(items)) for items in texts], np.int64))),
        earlier={key: np.array([getattr(each, key) for each in listed], float) for key in figures},
        given=[[each] if isinstance(each, str) else each for each in saved.given],
        min_support=saved.min_support,
        privacy=privacy,
    )


def _content(path: Any) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            "confirm() takes what frequent_itemsets() or association_rules() returned, or the "
            f"path of its JSON, not a {type(path).__name__}."
        )
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the result {path}: {error.strerror}. Check the path."
        ) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"The result {path} is over {MAX_BYTES >> 20} MB. {_FEWER}")
    return content.removeprefix(b"\xef\xbb\xbf")


def _check_count(name: str, count: int, most: int) -> None:
    if count > most:
        raise InputError(f"{name} lists {count:,} patterns, and the limit is {most:,}. {_FEWER}")
