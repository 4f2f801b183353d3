"""A source in parts of whole units, so that memory is bounded and workers can share the rows.

The data is scanned once. If it is large, its rows are dealt out by person or basket and wait on
disk, as does all that a view makes of them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from veilmine._runtime.spill import Spill, Spilled
from veilmine._runtime.threads import serially
from veilmine.data.declared import declare
from veilmine.data.loading import read_units
from veilmine.data.schema.domain import without_selection
from veilmine.data.sums import Bounded, Parts, Source
from veilmine.io.layout.held import Dealt, HeldReader, joined, owners_of
from veilmine.io.layout.scan import PERSON, Written
from veilmine.io.lists import with_item
from veilmine.io.names import match_name
from veilmine.io.readers import frames

T = TypeVar("T")

PART_ROWS = 1 << 18
_BASKET_ROWS = 2
"""A basket takes about as much memory as so many rows."""
MOST_PARTS = 256
"""Past this, the parts of dealt rows grow: putting each together visits every batch."""


class ReadRows(NamedTuple):
    """The data of a part in an exact run: batches as `read_rows` gives them."""

    batches: list[Any]


@dataclass(frozen=True, eq=False)
class Scan:
    """How the rows of a `source` are scanned, and put together again as a part of it.

    A private run has a `reader`, which holds what it has declared and no row.
    """

    source: Source
    reader: HeldReader | None = None

    def rows(self, data: Any) -> Iterator[Written]:
        """Yield the rows of the source, or of a partition of it."""
        options, person = self.source.options, self.source.person
        if self.reader is not None:
            yield from declare(data, options, person).lines
            return
        for batch in read_units(data, without_selection(options), person=person):
            ids = batch.persons
            if person is not None and ids is None:
                ids = batch.rows[match_name(person, batch.rows.schema.names, option=PERSON)]
            yield Written.of(batch.rows, {} if ids is None else {PERSON: ids})

    def part(self, rows: Sequence[Written]) -> Bounded[Source]:
        """Return the source that has these rows."""
        rows = [each._replace(part=None) for each in rows]
        if self.reader is not None:
            return Bounded(replace(self.source, data=self.reader.holding(rows)))
        batches = [
            each.units
            if hasattr(each.units, "schema") or not each.beside
            else with_item(each.units, f"{self.source.person}=", each.beside[PERSON])
            for each in rows
        ]
        return Bounded(replace(self.source, data=ReadRows(batches)))


def in_parts(source: Source, *, private: bool) -> Source:
    """Return the source with its `parts`. Only the top of it is read before the first view."""
    # Other threads would read several batches ahead of those that are being dealt out.
    start = partial(_started, private=private)
    scan, rows = start(source) if source.person is None else serially(start, source)
    most: float = PART_ROWS // (_BASKET_ROWS if source.options.baskets else 1)
    most = math.inf if frames.is_frame(source.data) else most  # That is in memory anyway.
    return replace(source, data=scan.reader, parts=LocalParts(_scanned(scan, rows, most)))


def _started(source: Source, *, private: bool) -> tuple[Scan, Iterator[Written]]:
    scan = Scan(replace(source, data=()))
    if not private:
        rows = scan.rows(source.data)
        return scan, chain(list(islice(rows, 1)), rows)
    reader = declare(source.data, source.options, source.person)
    return replace(scan, reader=HeldReader(reader)), reader.lines


class LocalParts(Parts):
    """One part in memory, or several on disk."""

    def __init__(self, parts: Iterator[Any]) -> None:
        self._coming = parts

    @cached_property
    def _parts(self) -> list[Any]:
        return list(self._coming)

    def mapped(self, function: Callable[[Any], Any]) -> Parts:
        made, spill = map(function, self._loaded()), Spill()
        return LocalParts(iter(list(map(spill.store, made) if len(self._parts) > 1 else made)))

    def added(self, function: Callable[[Any], T], add: Callable[[T, T], T]) -> T:
        return reduce(add, map(function, self._loaded()))

    def _loaded(self) -> Iterator[Any]:
        return (each.load() if isinstance(each, Spilled) else each for each in self._parts)


def _scanned(scan: Scan, rows: Iterator[Written], most: float) -> Iterator[Any]:
    """Yield the one part of a small source, or else the spilled parts of about `most` rows."""
    runs, spill = _runs(rows, most), Spill()
    first = [next(runs, [])]
    if sum(len(each.kinds) for each in first[0]) < most:
        yield scan.part(first[0])
    elif not owners_of(first[0][0]):
        yield from (spill.store(scan.part(run)) for run in chain(map(first.pop, [0]), runs))
    else:
        waiting, size, dealt = Spill(), 0, []
        for run in chain(map(first.pop, [0]), runs):
            size += sum(len(each.kinds) for each in run)
            dealt += [waiting.store(Dealt.of(each)) for each in joined(run)]
            run.clear()
        count = min(math.ceil(size / most), MOST_PARTS)
        for at in range(count):
            yield spill.store(scan.part(joined([each.load().share(at, count) for each in dealt])))


def _runs(rows: Iterator[Written], most: float) -> Iterator[list[Written]]:
    run, size = [], 0
    for written in rows:
        run.append(written)
        if (size := size + len(written.kinds)) >= most:
            del written
            yield run
            run, size = [], 0
    if run:
        yield run
