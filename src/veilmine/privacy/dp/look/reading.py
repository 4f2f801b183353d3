"""Reading a source in a private run: its declared layout, the noisy votes, and then its cells."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from veilmine._runtime.arrays import Ints
from veilmine.data.declared import declare
from veilmine.data.hierarchy import Hierarchy
from veilmine.data.schema.document import Schema, read_schema
from veilmine.data.sums import Bounded, Source, SumQuery, View
from veilmine.errors import InputError
from veilmine.guarantee.options import MAX_ROWS
from veilmine.io.layout.held import HeldReader
from veilmine.io.layout.layout import ANSWERS, Layout
from veilmine.io.layout.reader import Batch, Reader
from veilmine.io.layout.votes import settle
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.python_rows import filled_keys
from veilmine.privacy.dp.bounded_rows import OwnedRows, bounded_cells
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.queries import NewItems, distinct_spellings
from veilmine.privacy.dp.noisy_sums import Sums

FIRST_VOTE_SHARE, SECOND_VOTE_SHARE = 0.001, 0.019
KEY_SHARE, KEY_DELTA = 0.02, 0.01


class Ballots(NamedTuple):
    """The exact tallies of the units' votes."""

    tallies: Ints


@dataclass(frozen=True, eq=False)
class _ByLayout:
    """What a holder needs to read its source as the run's initiator does."""

    layout: Layout
    schema: dict[str, Any] | None

    def needs(self) -> Sequence[str]:
        return self.layout.names

    def fits(self, units: Source) -> bool:
        layout, baskets = self.layout, bool(units.options.baskets)
        return layout.baskets == baskets != bool(layout.columns) and layout.weight is None

    def reader(self, units: Source) -> Reader:
        options = replace(units.options, schema=self.schema, baskets=self.layout.baskets)
        if self.layout.columns:
            options = replace(options, columns=self.layout.names, drop=())
        return declare(units.data, options, units.person)


@dataclass(frozen=True, eq=False)
class Voting(_ByLayout, View[Source, Ballots]):
    """Each unit's answers to the questions of a declared `layout`."""

    def apply(self, units: Source) -> Bounded[Ballots]:
        return Bounded(Ballots(self.reader(units).votes(self.layout)))


@dataclass(frozen=True)
class Votes(SumQuery[Ballots]):
    """The tallies of so many `questions`. A unit gives one answer to each."""

    questions: int

    @property
    def norm(self) -> float:
        return math.nextafter(math.sqrt(self.questions), math.inf)

    def fits(self, rows: Ballots) -> bool:
        return len(rows.tallies) == self.questions * ANSWERS

    def total(self, rows: Ballots) -> Ints:
        return rows.tallies


@dataclass(frozen=True, eq=False)
class ReadCells(_ByLayout, View[Source, OwnedRows]):
    """The rows as a finished `layout` reads them, with each person bounded to `max_rows`."""

    max_rows: int
    hierarchy: Hierarchy | None = None

    def fits(self, units: Source) -> bool:
        most = 1 if units.person is None else MAX_ROWS
        return 1 <= self.max_rows <= most and super().fits(units)

    def apply(self, units: Source) -> Bounded[OwnedRows]:
        reader = self.reader(units)
        batches, groups = reader.read(self.layout), units.options.groups
        if (hierarchy := self.hierarchy) is not None and self.layout.baskets:
            batches = (each._replace(rows=hierarchy.applied(each.rows, groups)) for each in batches)
        return bounded_cells(batches, reader.options, units, self.max_rows, self.needs())


@dataclass(frozen=True, eq=False)
class ReadKeys(View[Source, OwnedRows]):
    """The keys of each row's filled cells, as a basket, where no header names the columns."""

    def fits(self, units: Source) -> bool:
        return isinstance(units.data, HeldReader) and units.data.layout.unnamed

    def apply(self, units: Source) -> Bounded[OwnedRows]:
        reader = declare(units.data, units.options, units.person)
        keys = (
            Batch(filled_keys(each.rows[0], reader.options.missing), each.persons)
            for each in reader.read(reader.layout)
        )
        return bounded_cells(keys, ReadOptions(), units, 1, ())


def find_columns(sums: Sums[Source], choice: ReadOptions, allowance: Allowance) -> list[str]:
    """The columns of rows that have no header: a schema's, and the keys that many rows have."""
    if not ReadKeys().fits(sums.source):
        raise InputError(
            "The rows have no header, and sites agree on the columns before any is read. Name "
            "them in `--columns` or a `--schema`."
        )
    passed = allowance.select(sums.view(ReadKeys()), NewItems(()), KEY_SHARE, KEY_DELTA)
    if not (found := distinct_spellings(dict.fromkeys(passed.keys, 0) | {**(passed.counts or {})})):
        raise InputError(
            "The rows have no header, and no key is common enough to be found under this budget. "
            "Name the columns in `--columns` or a `--schema`. If each row is a basket, add "
            "`--baskets`; one JSON array of rows must be in a .json file."
        )
    if "c1" in found and choice.header and choice.baskets is None:
        raise InputError(
            "The rows are lists, and a private run does not look at them to tell baskets from a "
            "table. Add `--baskets` or `--no-baskets`."
        )
    stated = [field.name for field in read_schema(choice.schema).fields]
    found.sort(key=lambda name: (re.sub(r"\d+$", "", name), len(name), name))  # c2 before c10
    unread = [*choice.drop, *filter(None, [sums.source.person, choice.row_weight])]
    names = [*stated, *(name for name in found if not find_name(name, stated))]
    return [name for name in names if not find_name(name, unread)]


def public_schema(options: ReadOptions) -> Schema | None:
    """The schema of a private run, if it has one. One that was drafted from rows is refused."""
    schema = None if options.schema is None else read_schema(options.schema)
    if schema is not None and schema.draft:
        raise InputError(
            "This `--schema` is a draft that was read from the rows without noise, so it can give "
            "them away. Leave it out, and the run finds columns and values under noise; or make "
            "one with 'veilmine schema --epsilon'. If all that it lists is public knowledge, "
            'remove its "draft" entry.'
        )
    return schema


def open_reader(source: Source, choice: ReadOptions) -> Reader:
    """The reader of the columns that the run's options and schema choose. It has read no row."""
    own, schema = source.options, public_schema(choice)
    columns = choice.columns or (own.columns if schema is None or schema.partial else ())
    options = replace(
        own,
        schema=None if schema is None else schema.to_document(),
        columns=columns,
        drop=choice.drop,
        categorical=(*own.categorical, *choice.categorical),
    )
    return declare(source.data, options, source.person)


def read_cells(
    sums: Sums[Source],
    choice: ReadOptions,
    allowance: Allowance,
    max_rows: int,
    hierarchy: Hierarchy | None = None,
) -> tuple[Sums[OwnedRows], Layout]:
    """The sums over the cells, and the layout that noisy votes gave. A misread stops the run."""
    layout, schema = open_reader(sums.source, choice).layout, public_schema(choice)
    document = None if schema is None else schema.to_document()
    ballots, votes = sums.view(Voting(layout, document)), Votes(layout.questions)
    tallies, sigma = allowance.measure(ballots, votes, FIRST_VOTE_SHARE)
    # The first count tells how many units there are, and so how much noise their votes can bear.
    wanted = tallies[:ANSWERS].max() / 100
    if sigma > wanted:
        share = allowance.enough(ballots, votes.norm, wanted, SECOND_VOTE_SHARE)
        more, less = allowance.measure(ballots, votes, share)
        variance = 1 / (sigma**-2 + less**-2)
        tallies, sigma = (tallies / sigma**2 + more / less**2) * variance, math.sqrt(variance)
    layout = settle(layout, tallies, sigma)
    return sums.view(ReadCells(layout, document, max_rows, hierarchy)), layout
