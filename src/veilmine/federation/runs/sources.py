"""A shared data set as the source of a run: its shared columns, under the agreed names.

Each cell is translated by itself, by the owner's `LocalNames` and by the site's own noisy votes
alone, so private runs may too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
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
from veilmine.errors import InputError, as_written
from veilmine.federation.protocol.messages import Propose, ProtocolError, RunRequest
from veilmine.federation.store.account import Account
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import History, request_digest
from veilmine.federation.store.local_names import LocalNames
from veilmine.federation.store.policy import Policy, PolicyError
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
from veilmine.series.look import SeriesLook
from veilmine.series.read.private import PrivateSeriesTable
from veilmine.series.read.tables import SeriesReader
from veilmine.series.units import SeriesSource


class SitePoll(NamedTuple):
    """A site's exact votes on how its files are written, which one unit moves by `norm` in L2."""

    tallies: Ints
    norm: float
    settled: Callable[[Floats, float], Any]
    """From the tallies with noise, and its deviation, to the source as they say to read it."""


@dataclass(frozen=True, eq=False)
class Holding:
    """A data set at its site, as it was when a run was proposed."""

    folder: Folder
    dataset: Dataset
    policy: Policy
    stamps: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Folder, policy: Policy, asked: Propose) -> "Holding":
        """Return the data set of a proposal, unless it is not what the run is on."""
        if asked.dataset not in folder.dataset_files():
            raise PolicyError(f"It shares no data set named {asked.dataset}.")
        dataset = folder.settled_dataset(asked.dataset)
        for what in ("variable", "unit"):
            if (own := getattr(dataset, what)) != (theirs := getattr(asked, what)):
                own, theirs = (repr(text) if text else "not given" for text in (own, theirs))
                raise PolicyError(f"Its {what} is {own}, and the run's is {theirs} (`--{what}`).")
        folder.ledgers(dataset)  # One that is missing stops every run.
        dataset.check_kind(asked.job.data)
        return cls(folder, dataset, policy)

    @property
    def account(self) -> Account:
        return Account(self.folder, self.dataset, self.policy)

    def unchanged(self) -> AbstractContextManager[None]:
        """Refuse to go on if the files change within the block, or have since the first."""
        return self.dataset.unchanged(self.stamps)

    def shared(self, request: RunRequest, notes: list[str]) -> "SharedRows | SharedSeries":
        """Return what a run may read, or refuse a column that is not shared. Nothing is read."""
        dataset, period = self.dataset, request.noise.period if request.noise else None
        # Where a row is a basket, the owner has to drop its date, or that would be an item.
        dates = [period.column] if period and not dataset.reading.get("baskets") else []
        for name in (*request.columns, *dates):
            if not dataset.shares(name):
                raise PolicyError(f"Its owner does not share {name!r:.60}. Leave that column out.")
        if request.data == "series":
            options, unit = dataset.series_options(), dataset.series_unit
            files = dataset.paths() if request.noise else dataset.files_with_rows(options.reading)
            return SharedSeries(files, options, unit, holding=self, request=request, notes=notes)
        schema = request.options.get("schema")
        try:
            # Any other value would be taken for the path of a file at this site.
            schema = None if schema is None else read_schema(dict(schema)).to_document()
        except (ValueError, TypeError) as error:
            raise ProtocolError(f"a schema that cannot be used: {str(error)[:300]}") from None
        return SharedRows(dataset, request.columns, schema, period)


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedSeries(SeriesSource):
    """A site's series, with the policy and the history that limit what a run may see of them."""

    holding: Holding
    request: RunRequest
    notes: list[str]

    def exact(self) -> "SharedSeries":
        return self

    def blank(self) -> "SharedSeries":
        """Return these series with no reading, on which a private run's questions are checked."""
        return replace(self, series=())

    def poll(self, view: Any) -> SitePoll:
        """Read the series for a private search, and return their votes."""
        asked = view.parameters
        options = self.options.within_unit(self.unit, asked.window, asked.step)
        reader = SeriesReader(self.data, options, PrivateSeriesTable, by_clock=asked.by_clock)
        if (table := reader.first_table) and table.roles and not table.roles.times:
            options = replace(options, time=False)
        look, read = SeriesLook(options, asked), replace(self, series=reader.read())

        def settled(tallies: Floats, sigma: float) -> SharedSeries:
            voted = look.settle(tallies, sigma)
            return read if voted == options else replace(self, options=voted)

        return SitePoll(look.total(read), look.norm, settled)

    def check(self, view: Any) -> None:
        """Refuse a search that the policy rules out, or that does not suit these series."""
        asked, policy = getattr(view, "parameters", None), self.holding.policy
        if self.request.noise and asked:
            try:
                self.options.within_unit(self.unit, asked.window, asked.step)
            except InputError as error:
                raise PolicyError(as_written(error)) from None
        if asked and hasattr(asked, "word"):
            policy.check_words(asked.word, asked.alphabet)
            if self.request.noise:
                policy.check_level(view.privacy_level)
        elif policy.min_privacy_level:
            raise PolicyError(
                "Shapes have no privacy level, and it asks for one (min_privacy_level)."
            )
        elif (own := len(self.options.variables) or 1) != (
            len(getattr(view, "variables", ())) or 1
        ):
            raise PolicyError(f"Its shapes have another number of variables: {own} (`--value`).")

    def pool(self, center: float, scale: float) -> None:
        """Put a pooled scaling on record. Its initiator can steer it, so a new one is a new run."""
        self.notes.append(f"Pooled center={center!r} scale={scale!r}")
        asked, most = request_digest(self.request.view), self.holding.policy.max_exact_runs
        self.change_history(lambda history: history.pooling(asked, (center, scale), most=most))

    def change_history(self, change: Callable[[History], History]) -> None:
        self.holding.folder.change_history(self.holding.dataset.name, change)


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
        own, missing = self.dataset.read_options(), with_missing(ReadOptions(schema=self.schema))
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
