"""A shared data set as the source of a run: its shared columns, under the agreed names.

Each cell is translated by itself and by the owner's `LocalNames` alone, so private runs may too.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from veilmine.data.declared import declare, stated_column
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import with_missing
from veilmine.data.sums import Source
from veilmine.errors import InputError, as_written
from veilmine.federation.protocol.messages import ProtocolError, Request
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import History, request_digest
from veilmine.federation.store.local_names import LocalNames
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.guarantee.provenance import Period
from veilmine.io.cells import text_array
from veilmine.io.layout.exact.reading import read_exact
from veilmine.io.layout.layout import ColumnLayout, Layout
from veilmine.io.lists import list_lengths
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.basket_arrays import from_items
from veilmine.io.readers.objects import texts_of
from veilmine.io.source import TableSource
from veilmine.privacy.dp.series_units import SeriesSource
from veilmine.series.motifs.privacy_level import PrivacyLevels
from veilmine.series.parameters import MotifParameters


@dataclass(frozen=True, eq=False)
class Holding:
    """A data set at its site, as it was when a run was proposed."""

    folder: Folder
    dataset: Dataset
    policy: Policy
    stamps: dict[str, Any] = field(default_factory=dict)

    def unchanged(self) -> AbstractContextManager[None]:
        """Refuse to go on if the files change within the block, or have since the first."""
        return self.dataset.unchanged(self.stamps)

    def check_columns(self, names: Sequence[str]) -> None:
        for name in names:
            if not self.dataset.shares(name):
                raise PolicyError(f"Its owner does not share {name!r:.60}. Leave that column out.")

    def source(self, request: Request, notes: list[str]) -> "Source | SharedSeries":
        """Return the data as a run may read it. Nothing is read yet."""
        dataset, private = self.dataset, request.noise is not None
        if request.data == "series":
            unit = "window" if dataset.privacy_unit == "window" else "series"
            options = dataset.series_options()
            files = dataset.paths() if private else dataset.files_with_rows(options.reading)
            return SharedSeries(files, options, unit, holding=self, request=request, notes=notes)
        schema = request.options.get("schema")
        try:
            # Any other value would be taken for the path of a file at this site.
            schema = None if schema is None else read_schema(dict(schema)).to_document()
        except (ValueError, TypeError) as error:
            raise ProtocolError(f"a schema that cannot be used: {str(error)[:300]}") from None
        if (period := request.noise.period if request.noise else None) is not None:
            # Where a row is a basket, the owner has to drop its date, or that would be an item.
            self.check_columns([period.column] * (not dataset.reading.get("baskets")))
        return table_source(dataset, request.columns, schema, private=private, period=period)


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedSeries(SeriesSource):
    """A site's series, with the policy and the history that limit what a run may see of them."""

    holding: Holding
    request: Request
    notes: list[str]

    def check(self, view: Any) -> None:
        """Refuse a search that the policy rules out, or that does not suit these series."""
        asked, policy = getattr(view, "parameters", None), self.holding.policy
        if self.request.noise and asked:
            try:
                self.options.within_unit(self.unit, asked.window, asked.step)
            except InputError as error:
                raise PolicyError(as_written(error)) from None
        if isinstance(asked, MotifParameters):
            policy.check_words(asked.word, asked.alphabet)
            if self.request.noise:
                levels = PrivacyLevels.of(asked, asked.public_scaling, None)
                policy.check_level(levels.run if levels else None)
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


@dataclass(frozen=True)
class _Batches:
    """Batches that are read anew each time that they are asked for."""

    read: Callable[[], Iterator[pa.RecordBatch]]

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.read()


def table_source(
    dataset: Dataset,
    columns: Sequence[str],
    schema: Any,
    *,
    private: bool,
    period: Period | None = None,
) -> Source:
    """Return a site's table, baskets or events, with numbers and dates spelled plainly.

    A private run reads the agreed `columns`, by the layout that `share` settled. An exact one
    reads all that are shared, and has no `data` if there is no row.
    """
    names, person, baskets = dataset.local_names, dataset.person, dataset.holds_baskets
    fields = read_schema(schema).fields if schema and not baskets else ()
    stated = {names.local(each.name) or "": stated_column(each) for each in fields}
    missing = with_missing(ReadOptions(schema=schema)).missing
    own = dataset.read_options()
    own = replace(own, missing=[*own.missing, *missing])
    if period is not None:
        period = dataset.own_period(period)
        own = replace(own, period=period, date_order=period.order or own.date_order)
    if not baskets and dataset.kind != "events" and private:
        own = replace(own, columns=[names.local(each) or each for each in columns], drop=())
    files = dataset.paths() if private else dataset.files_with_rows(own)

    def read() -> Iterator[pa.RecordBatch]:
        if private:
            reader = declare(files, own, person)
            batches = reader.read(_with_stated(dataset.layout or reader.layout, stated))
        else:
            said = [msgspec.structs.replace(each, name=name) for name, each in stated.items()]
            source = TableSource(files, own)
            batches = read_exact(source, baskets=baskets, person=person, stated=said)
        for batch in batches:
            rows = (_agreed_baskets if baskets else _agreed_rows)(batch.rows, names)
            yield rows.append_column(dataset.agreed_person, batch.persons) if person else rows

    chosen = (
        [names.agreed(each) for each in own.columns] if private or dataset.kind == "events" else []
    )
    agreed = ReadOptions(
        columns=() if baskets else chosen,
        categorical=() if baskets else [names.agreed(name) for name in own.categorical],
        decimal=".",
        baskets=baskets,
    )
    return Source(_Batches(read) if files else (), agreed, dataset.agreed_person, dataset.max_rows)


def _with_stated(layout: Layout, stated: Mapping[str, ColumnLayout]) -> Layout:
    """Return a site's layout, with what the run's schema says of its columns."""
    columns = []
    for own in layout.columns:
        if (name := find_name(own.name, list(stated))) is not None:
            said = stated[name]
            spelled = {"name": own.name, "mark": own.mark, "order": own.order or said.order}
            own = msgspec.structs.replace(said, **spelled, stored=own.stored)
        columns.append(own)
    return msgspec.structs.replace(layout, columns=tuple(columns))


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
