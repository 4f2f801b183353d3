"""`Hierarchy`: items and their ever wider groups, from a public table."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa

from veilmine.errors import InputError, as_written, warn
from veilmine.io.labels import label_key, one_spelling
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.lists import from_items, list_array, list_owners
from veilmine.io.names import find_name, listing, match_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import is_collection, texts_of


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A row for each item: the item, then its group in each of the other `columns`, or None.

    With a `level`, an item is replaced by its value in that column. Without one, it is joined by
    its groups, each as `COLUMN=value`. An item may have several rows.
    """

    columns: tuple[str, ...]
    rows: Sequence[tuple[str | None, ...]]
    level: int | None = None

    def __post_init__(self) -> None:
        """One from a partner must fail here, and not only if a site's rows hold an item."""
        width = len(self.columns)
        if {*map(len, self.rows)} - {width} or not 0 <= (self.level or 0) < width:
            raise ValueError("a hierarchy's rows and level must fit its columns")

    @cached_property
    def lineages(self) -> list[tuple[str, ...]]:
        """What each row's item becomes, the narrowest first."""
        if self.level is not None:
            return [(own,) if (own := row[self.level]) else () for row in self.rows]
        prefixes = ["", *(f"{column}=" for column in self.columns[1:])]
        return [
            tuple(p + own for p, own in zip(prefixes, row, strict=True) if own) for row in self.rows
        ]

    @cached_property
    def replacements(self) -> dict[str, list[str]]:
        """The items that stand for each listed one."""
        found: dict[str, list[str]] = {}
        for row, items in zip(self.rows, self.lineages, strict=True):
            found.setdefault(str(row[0]), []).extend(items)
        return found

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        return {label_key(item): own for item, own in self.replacements.items()}

    def listed(self, item: str) -> list[str] | None:
        """The `replacements` of an item, failing that of its `label_key`."""
        found = self.replacements.get(item)
        return self._by_key.get(label_key(item)) if found is None else found

    def standing_for(self, item: str, joined: Sequence[str] = ()) -> list[str]:
        """What an item becomes. At a `level` an unlisted one goes, unless of a `joined` column."""
        found = self.listed(item)
        return [item] * (self.level is None or _is_of(item, joined)) if found is None else found

    @property
    def items(self) -> list[str]:
        """Every item that a listed one can become: the public list of a private run."""
        return list(dict.fromkeys(chain(*self.replacements.values())))

    def check(self, items: Sequence[str], joined: Sequence[str] = ()) -> None:
        """Refuse data with these `items` if none is listed, and warn of those that get no group."""
        items = [own for own in items if not _is_of(own, joined)]
        unknown = [item for item in items if not self.listed(item)]
        if unknown and len(unknown) == len(items):
            raise InputError(
                f"The `--hierarchy` knows no item of the data, such as {unknown[0][:60]!r}. Its "
                f"first column, {self.columns[0]!r}, must hold the items as the data spells them."
            )
        if unknown:
            some = (
                f"{len(unknown):,} of the first {len(items):,} items, such as {unknown[0][:60]!r}"
            )
            warn(
                f"The `--hierarchy` lacks {some}, which count for no group."
                if self.level is None
                else f"Left out {some}: the `--hierarchy` gives them no {self.columns[self.level]}."
            )

    def applied(self, baskets: pa.ListArray, joined: Sequence[str] = ()) -> pa.ListArray:
        """The baskets with each item replaced, and each once. No basket affects another."""
        coded = baskets.flatten().dictionary_encode()
        lists = [self.standing_for(item, joined) for item in coded.dictionary.to_pylist()]
        each = list_array(lists).take(coded.indices)
        owners = list_owners(baskets)[list_owners(each)]
        return from_items(owners, each.flatten(), len(baskets), ())


def _is_of(item: str, columns: Sequence[str]) -> bool:
    return "=" in item and find_name(item.partition("=")[0], columns) is not None


def lineages_among(
    lineages: Iterable[Sequence[str]], items: Iterable[str]
) -> list[tuple[str, ...]]:
    """The lineages cut down to these items, where at least an item and one group are left."""
    known = set(items)
    kept = {tuple(item for item in line if item in known) for line in lineages}
    return sorted(line for line in kept if len(line) > 1)


def read_hierarchy(source: Any, level: str | None = None) -> Hierarchy | None:
    """The hierarchy in a file or a frame, whose first column holds the items; None for None."""
    if source is None or isinstance(source, Hierarchy):
        return source
    if isinstance(source, Mapping) and not any(map(is_collection, source.values())):
        source = {"item": [*source], "group": [*source.values()]}
    try:
        batches = list(read_table(source, ReadOptions()))
    except InputError as error:
        advice = (
            ". The reading options are for the data: save this as UTF-8, under one header line."
        )
        told = re.sub(r"\. [^.]*`--.*", advice, as_written(error))
        raise InputError(f"Cannot read the `--hierarchy`. {told}") from None
    columns = tuple(batches[0].schema.names)
    if len(columns) < 2:
        raise InputError(
            "A `--hierarchy` needs a column of items and then their groups, not "
            f"{listing(columns)}."
        )
    cells = ([texts_of(column).to_pylist() for column in batch.columns] for batch in batches)
    rows = [row for each in cells for row in zip(*each, strict=True) if row[0] is not None]
    for at, name in enumerate(columns[1:], 1):
        spelled = one_spelling(Counter(row[at] for row in rows if row[at]))
        if name in spelled:
            raise InputError(
                f"The `--hierarchy` seems to have no header, as {name!r} is a group too. Name its "
                "columns in a first line."
            )
        if any(old != new for old, new in spelled.items()):
            rows = [(*row[:at], spelled.get(row[at]), *row[at + 1 :]) for row in rows]
    if all(row[0].endswith(".0") for row in rows):  # So pandas writes ids beside an empty cell.
        rows += [(row[0][:-2], *row[1:]) for row in rows]
    place = None if level is None else columns.index(match_name(level, columns, option="`--level`"))
    return Hierarchy(columns, list(dict.fromkeys(rows)), place)
