"""A site's rows as the source of a run: its shared columns, under the agreed names.

Each cell is translated by itself, by the owner's `LocalNames` and by the site's own noisy votes
alone, so private runs may too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.declared import declare, stated_column
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import with_missing
from veilmine.data.sums import Source
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.local_names import LocalNames
from veilmine.federation.store.policy import PolicyError
from veilmine.guarantee.provenance import Period
from veilmine.io.cells import text_array
from veilmine.io.layout.exact.reading import read_exact
from veilmine.io.layout.layout import ColumnLayout, Layout
from veilmine.io.layout.reader import Batch, Reader
from veilmine.io.layout.votes import settle
from veilmine.io.lists import from_items, list_lengths
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import texts_of
from veilmine.io.source import TableSource


class SitePoll(NamedTuple):
    """A site's exact votes on how its files are written, which one unit moves by `norm` in L2."""

    tallies: Ints
    norm: float
    settled: Callable[[Floats, float], Any]
    """From the tallies with noise, and its deviation, to the source as they say to read it."""


@dataclass(frozen=True, eq=False)
class SharedRows:
    """A site's table, baskets or events. Its sources have numbers and dates spelled plainly.

    A private run reads the agreed `columns`, or else all that are shared, within any `period`.
    """

    dataset: Dataset
    columns: Sequence[str] = ()
    schema: dict[str, Any] | None = None
    period: Period | None = None

    def exact(self) -> Source:
        """Return all shared columns as votes without noise read them. It may have no `data`."""
        dataset, options = self.dataset, self._options
        files = dataset.files_with_rows(options)
        terms = {"baskets": dataset.holds_baskets, "person": dataset.person, "stated": self._stated}
        columns = options.columns if dataset.kind == "events" else ()
        source = self._source(lambda: read_exact(TableSource(files, options), **terms), columns)
        return source if files else replace(source, data=())

    def blank(self) -> Source:
        """Return the columns with no row, on which a private run's questions are checked."""
        return replace(self.private(), data=())

    def declared(self) -> Source:
        """Return the shared names of any header, with no row: all that a run may propose."""
        dataset, blank = self.dataset, self.blank()
        if dataset.kind != "table" or (layout := self._reader().layout).unnamed:
            return blank
        agreed = dict.fromkeys(map(dataset.local_names.agreed, layout.names))
        names = [*filter(dataset.shares, agreed)]
        header = pa.table(dict.fromkeys([*names, *filter(None, [blank.person])], text_array([])))
        return replace(blank, data=header, options=replace(blank.options, columns=names))

    def private(self, layout: Layout | None = None) -> Source:
        """Return the rows by a settled `layout`, or else by what is declared of it."""

        def read() -> Iterator[Batch]:
            reader = self._reader()
            return reader.read(layout or reader.layout)

        return self._source(read, self._chosen.columns)

    def poll(self, view: object = None) -> SitePoll:
        """Read the rows, and return their votes."""
        reader = self._reader()
        declared, ordered = reader.layout, self._options.date_order is not None

        def settled(tallies: Floats, sigma: float) -> Source:
            # A site may well have few rows in a period, but then it must be sure of its dates.
            if self.period and not ordered and self.dataset.holds_rows and tallies[0] < 3 * sigma:
                raise PolicyError(
                    "Hardly any of its rows lie in the `--period`, or it cannot read their dates. "
                    "Its owner must give 'veilmine site share' their --date-order: dmy, mdy or ymd."
                )
            voted = settle(msgspec.structs.replace(declared, in_period=False), tallies, sigma)
            # What a column holds is for the votes of all sites, which see more.
            pairs = zip(voted.columns, declared.columns, strict=True)
            columns = tuple(msgspec.structs.replace(each, kind=own.kind) for each, own in pairs)
            return self.private(msgspec.structs.replace(voted, columns=columns))

        return SitePoll(reader.votes(), declared.norm, settled)

    @cached_property
    def _options(self) -> ReadOptions:
        own = self.dataset.read_options()
        # A run that called a basket's first date missing would move it to a later period.
        missing = with_missing(ReadOptions(schema=None if own.item else self.schema))
        period = self.period and self.dataset.own_period(self.period)
        return replace(own, missing=[*own.missing, *missing.missing], period=period)

    @cached_property
    def _chosen(self) -> ReadOptions:
        if self.dataset.kind != "table" or not self.columns:
            return self._options
        local = self.dataset.local_names.local
        return replace(self._options, columns=[local(n) or n for n in self.columns], drop=())

    @cached_property
    def _stated(self) -> list[ColumnLayout]:
        """What the run's schema says of the columns, under this site's names."""
        dataset, local = self.dataset, self.dataset.local_names.local
        fields = (
            read_schema(self.schema).fields if self.schema and not dataset.holds_baskets else ()
        )
        return [stated_column(replace(each, name=local(each.name) or "")) for each in fields]

    def _reader(self) -> Reader:
        """Return a private run's reader. The schema has no say in where the header is."""
        reader = declare(self.dataset.paths(), self._chosen, self.dataset.person)
        stated, columns = Layout(tuple(self._stated)), []
        for own in reader.layout.columns:
            said = stated.column(own.name) or own
            spelled = {"name": own.name, "mark": own.mark, "order": own.order or said.order}
            columns.append(msgspec.structs.replace(said, **spelled, stored=own.stored))
        reader.layout = msgspec.structs.replace(reader.layout, columns=tuple(columns))
        return reader

    def _source(self, read: Callable[[], Iterable[Batch]], columns: Sequence[str]) -> Source:
        dataset, names = self.dataset, self.dataset.local_names
        agreed = ReadOptions(decimal=".", baskets=dataset.holds_baskets)
        if not agreed.baskets:
            categorical = list(map(names.agreed, self._options.categorical))
            agreed = replace(agreed, columns=[*map(names.agreed, columns)], categorical=categorical)
        return Source(_Translated(dataset, read), agreed, dataset.agreed_person, dataset.max_rows)


@dataclass(frozen=True)
class _Translated:
    """A site's batches under the agreed names, read anew each time that they are asked for."""

    dataset: Dataset
    read: Callable[[], Iterable[Batch]]

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        dataset, person = self.dataset, self.dataset.agreed_person
        translated = _agreed_baskets if dataset.holds_baskets else _agreed_rows
        for batch in self.read():
            rows = translated(batch.rows, dataset.local_names)
            yield rows.append_column(person, batch.persons) if person else rows


def _agreed_rows(batch: pa.RecordBatch, names: LocalNames) -> pa.RecordBatch:
    """Return the batch renamed and recoded, without columns whose names others have taken."""
    columns = {}
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if find_name(name, list(names.rename)) or names.local(name) == name:
            columns[names.agreed(name)] = _replaced(cells, names.values_of(name))
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def _agreed_baskets(baskets: pa.ListArray, names: LocalNames) -> pa.RecordBatch:
    owners, items = np.repeat(np.arange(len(baskets)), list_lengths(baskets)), baskets.flatten()
    renamed = from_items(owners, _replaced(items, names.rename), len(baskets), ())
    return pa.RecordBatch.from_arrays([renamed], names=["items"])


def _replaced(cells: pa.Array, spellings: dict[str, str]) -> pa.Array:
    if not spellings:
        return cells
    coded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    texts = [text or "" for text in texts_of(coded.dictionary).to_pylist()]
    return text_array([spellings.get(text, text) for text in texts]).take(coded.indices)
