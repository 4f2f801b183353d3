"""Online learning in one pass with bounded memory: a density and a buffer of newer rows.

Buffers end at row numbers that depend on the rows alone, so it does not matter how a stream is cut
into batches and calls.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.threads import parallel_map
from veilmine.checks import as_texts
from veilmine.data.domain import Column, Domain
from veilmine.data.hierarchy import read_hierarchy
from veilmine.data.loading import (
    WEIGHTLESS,
    Batch,
    cells_of,
    read_rows,
    stated_columns,
    tally_batch,
)
from veilmine.data.schema.cells import spellings_of
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import stated_cuts, with_missing
from veilmine.data.tally import TableTally, Tally, joined, reweighted
from veilmine.data.weights import WeightedBatch
from veilmine.density.density import Density
from veilmine.density.online.common_domain import Pool
from veilmine.density.online.headroom import Headroom
from veilmine.density.online.update import update_density
from veilmine.density.settings import Settings
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.names import find_name, listing, match_name, name_key
from veilmine.io.options import ReadOptions

BLOCK_ROWS = 1 << 19
"""By default the buffer is checked after each block of this many rows, or fewer if wide."""
BUFFER_CELLS = 12_000_000
"""It is full once its distinct rows hold this many cells, and are at least a block."""
BLOCK_CELLS = 1 << 25

_AGED_UNIT = 1 << 24
_NO_OPTIONS = ReadOptions()


@dataclass(frozen=True, eq=False)
class Stream:
    """The state of online learning: a density and the rows buffered since.

    Immutable, so that input that fails halfway leaves a model as it was.
    """

    settings: Settings
    learned: Density | None = None
    seen: int = 0
    """All rows so far, those in the buffer included."""
    left_out: tuple[str, ...] = ()
    """Columns of the data that the model does without."""
    declared: Mapping[str, Column] = field(default_factory=dict)
    block: int | None = None
    """Set by the first rows of a table, and kept even if columns are left out later."""
    buffer: tuple[Tally, ...] = ()
    held: int = 0
    headroom: Headroom | None = None
    """Present while the buffer is known to be within the limits."""

    @classmethod
    def merged(cls, streams: Sequence["Stream"]) -> "Stream":
        """One stream of the rows of several, with the settings of the first."""
        densities = [stream.density() for stream in streams]
        if len({density.domain.baskets for density in densities}) > 1:
            raise InputError("A model of a table cannot be merged with a model of baskets.")
        for stream in streams[1:]:
            _require_same_weights(streams[0].settings.row_weight, stream.settings.row_weight)
        left_out = tuple(dict.fromkeys(name for each in streams for name in each.flushed.left_out))
        if not densities[0].domain.baskets:
            names = [name for name in densities[0].domain.names if not find_name(name, left_out)]
            densities = [_respell_columns(density, names, left_out) for density in densities]
        missing = tuple(dict.fromkeys(token for each in streams for token in each.settings.missing))
        cuts: dict[str, list[float]] = {}
        for stream in streams:
            for name, own in (stream.settings.cuts or {}).items():
                cuts.setdefault(find_name(name, list(cuts)) or name, []).extend(own)
        settings = replace(streams[0].settings, missing=missing, cuts=cuts)
        pool = Pool([(density, 1.0) for density in densities]).in_effective_rows()
        learned = update_density(pool, settings)
        return cls(settings, learned, sum(stream.seen for stream in streams), left_out)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The columns that further rows need; None for baskets, or before the first row."""
        if self.learned is not None:
            return None if self.learned.domain.baskets else self.learned.domain.names
        first = self.buffer[0] if self.buffer else None
        return first.names if isinstance(first, TableTally) else None

    @property
    def baskets(self) -> bool | None:
        return self.names is None if self.seen else None

    @property
    def weighted(self) -> bool:
        return self.settings.row_weight is not None

    @property
    def rows_to_block_end(self) -> int:
        """The rows after which the buffer may be learned, and its headroom no longer holds."""
        block = self.settings.buffer_rows or self.block or BLOCK_ROWS
        return block - self.held % block

    @cached_property
    def flushed(self) -> "Stream":
        """A copy that has learned its buffer."""
        if not self.buffer:
            return self
        learned = update_density(self._pool(), self.settings)
        gone = tuple(name for name in self.names or () if name not in learned.domain.names)
        left_out = self.left_out + gone
        return replace(self, learned=learned, left_out=left_out, buffer=(), held=0, headroom=None)

    def checked(self) -> "Stream":
        """The stream with its headroom, or an `InputError` if its buffer cannot be learned."""
        if not self.buffer or self.headroom is not None:
            return self
        stream = self._compacted() if len(self.buffer) > 1 else self
        with held_warnings():  # They are given when the buffer is learned.
            return replace(stream, headroom=Headroom.of(stream._pool(), self.settings))

    def held_rows(self) -> Tally | None:
        """Every row so far, with equal ones collapsed; None once any has been learned."""
        if self.learned is not None or not self.buffer:
            return None
        return self.buffer[0] if len(self.buffer) == 1 else joined(self.buffer).collapsed()

    def _pool(self) -> Pool:
        tally, unit, factor = joined(self.buffer), 1, 1.0
        if half_life := self.settings.half_life:
            unit, factor = _AGED_UNIT, 0.5 ** (self.held / half_life)
            ages = np.arange(self.held)[::-1] / half_life
            tally = reweighted(tally, np.rint(0.5**ages * unit).astype(np.int64))
            if tally.row_weights is not None:
                tally = replace(tally, row_weights=tally.row_weights.scaled(0.5**ages))
        elif len(self.buffer) > 1:
            tally = tally.collapsed()
        past = [] if self.learned is None else [(self.learned, factor)]
        return Pool(past, tally, unit, self.declared).in_effective_rows()

    def with_batches(
        self,
        batches: Iterable[Batch | WeightedBatch],
        options: ReadOptions,
        watch: Callable[["Stream"], None] | None = None,
    ) -> "Stream":
        """The stream after these rows. `watch` sees each state as soon as its rows have come."""
        batches = iter(batches)
        if (first := next(batches, None)) is None:
            return self
        stream, names = self, None
        if isinstance(cells := cells_of(first), pa.RecordBatch):
            names = self.names or tuple(cells.schema.names)
            stream = self._opened(cells.schema.names, names, options)
        block = self.settings.buffer_rows or stream.block or BLOCK_ROWS

        def prepare(batch: Batch) -> tuple[Tally, int]:
            tally = tally_batch(batch, names)
            return tally if self.settings.half_life else tally.collapsed(), len(batch)

        pieces = _cut(chain([first], batches), self.held, block)
        # A pool reads ahead, and so would hold back the last rows of a source that falls quiet.
        for tally, count in map(prepare, pieces) if watch else parallel_map(prepare, pieces):
            stream = stream._with(tally, count, block)
            if watch:
                watch(stream)
        return stream

    def _opened(self, present: list[str], names: tuple[str, ...], options: ReadOptions) -> "Stream":
        block = self.block or min(BLOCK_ROWS, BLOCK_CELLS // len(names))
        if not self.seen:
            declared, categorical = stated_columns(names, options)
            settings = replace(self.settings, categorical=sorted(categorical))
            return replace(self, settings=settings, declared=declared, block=block)
        for name, cuts in (options.cuts or {}).items():
            name = match_name(name, names, option="`--cuts`")
            learned = self.learned.domain.columns if self.learned else ()
            for column in (*learned, *self.declared.values()):
                edges = column.bins.edges if column.bins else ()
                if column.name == name and column.closed and edges != tuple(cuts):
                    raise InputError(f"A schema fixed the bins of {name!r}. Learn anew to cut it.")
        extra = [name for name in present if not find_name(name, (*names, *self.left_out))]
        if extra and all(find_name(name, present) for name in names):
            warn(f"The model has no column {listing(extra)}, so that is not learned.")
        return replace(self, left_out=(*self.left_out, *extra), block=block)

    def _with(self, tally: Tally, count: int, block: int) -> "Stream":
        if isinstance(tally, TableTally) and self.names is not None:
            tally = tally.only(self.names)
        stream = replace(
            self,
            buffer=(*self.buffer, tally),
            held=self.held + count,
            seen=self.seen + count,
            # Headroom is reckoned in rows of equal weight.
            headroom=None
            if tally.row_weights
            else self.headroom and self.headroom.after(tally, count),
        )
        if stream.held % block:
            first, *later = stream.buffer
            bulky = sum(each.cells for each in later) > max(first.cells, BUFFER_CELLS)
            return stream._compacted() if bulky or len(later) > 256 else stream
        if self.settings.buffer_rows or self.settings.half_life:
            return stream.flushed
        if fills_buffer(stream.buffer):
            stream = stream._compacted()
        return stream.flushed if fills_buffer(stream.buffer) else stream

    def _compacted(self) -> "Stream":
        tally = joined(self.buffer)
        return replace(self, buffer=(tally if self.settings.half_life else tally.collapsed(),))

    def row_of(self, row: dict[Any, Any], reading: Mapping[str, Any]) -> dict[str, Any]:
        """A row of a table with the stream's columns, in their order and spelling."""
        names = (*(self.names or ()), *as_texts(self.settings.row_weight))
        options = ReadOptions(**reading) if reading else _NO_OPTIONS
        known = (*names, *self.left_out, *options.drop)
        extra = [str(name) for name in row if not find_name(str(name), known)]
        if extra and not options.columns:
            raise InputError(
                f"The model has no column {listing(extra)}. The first row names them all; "
                "give None for those that are empty there."
            )
        spelled = {find_name(str(name), known): value for name, value in row.items()}
        return {name: spelled.get(name) for name in names}

    def density(self) -> Density:
        if (learned := self.flushed.learned) is None:
            raise InputError(WEIGHTLESS if self.weighted else "The model has learned no rows yet.")
        return learned


def configured(stream: Stream, given: Mapping[str, Any]) -> tuple[Stream, Mapping[str, Any]]:
    """The stream with the settings among the keywords, and the keywords that are for reading."""
    reading = {key: given[key] for key in ReadOptions.options() if key in given}
    options = with_missing(ReadOptions(**reading), stream.settings.missing)
    changes = {each.name: given[each.name] for each in fields(Settings) if each.name in given}
    changes["cuts"] = stated_cuts(options, stream.settings.cuts)
    changes["missing"] = options.missing
    changes["row_weight"] = stream.settings.row_weight
    if options.row_weight is not None and stream.seen:
        _require_same_weights(stream.settings.row_weight, options.row_weight)
    elif options.row_weight is not None:
        changes["row_weight"] = options.row_weight
    if options.schema is not None:
        changes["spellings"] = spellings_of(read_schema(options.schema))
    if options.level is None and (hierarchy := read_hierarchy(options.hierarchy)):
        changes["lineages"] = hierarchy.lineages
    elif stream.settings.lineages and stream.seen:
        raise InputError(
            "The model was learned with a `--hierarchy`. Give it again, and no `--level`."
        )
    changes["categorical"] = tuple(
        dict.fromkeys((*stream.settings.categorical, *options.categorical))
    )
    settings = replace(stream.settings, **changes)
    if settings != stream.settings:
        stream = replace(stream, settings=settings, headroom=None)
    return stream, reading


def read_into(
    stream: Stream,
    data: Any,
    reading: Mapping[str, Any],
    watch: Callable[[Stream], None] | None = None,
) -> Stream:
    """The stream after the rows of `data`."""
    options = stream.settings.reading(reading)
    options = replace(options, row_weight=stream.settings.row_weight)
    return stream.with_batches(read_rows(data, options, stream.baskets), options, watch)


def fills_buffer(tallies: Sequence[Tally]) -> bool:
    """Whether the tallies fill the buffer. Unless they are one, collapsed, it may say so early."""
    rows = sum(len(tally.weights) for tally in tallies)
    cells = sum(tally.cells for tally in tallies) + rows
    return cells >= BUFFER_CELLS and (rows >= BLOCK_ROWS or cells >= BLOCK_CELLS)


def _require_same_weights(ours: str | None, theirs: str | None) -> None:
    if (ours and name_key(ours)) != (theirs and name_key(theirs)):
        first, second = (f"weighted by {c!r}" if c else "without weights" for c in (ours, theirs))
        raise InputError(
            f"A model cannot mix rows {first} and rows {second}. Learn them all with the same "
            "`--row-weight`."
        )


def _respell_columns(density: Density, names: list[str], left_out: tuple[str, ...]) -> Density:
    """The density with its columns spelled as in `names`, which must be the same ones."""
    own = density.domain.names
    odd = [name for name in own if not find_name(name, (*names, *left_out))]
    if odd := odd + [name for name in names if not find_name(name, own)]:
        raise InputError(
            f"Models to merge need the same columns, but only some have {listing(odd)}. "
            "Learn them with the same `--columns`."
        )
    columns = [replace(c, name=find_name(c.name, names) or c.name) for c in density.domain.columns]
    return replace(density, domain=Domain(tuple(columns)))


def _cut(batches: Iterable[Batch], held: int, block: int) -> Iterator[Batch]:
    """The batches, cut wherever a block ends."""
    for batch in batches:
        start = 0
        while start < len(batch):
            size = min(block - held % block, len(batch) - start)
            yield batch.slice(start, size)
            start, held = start + size, held + size
