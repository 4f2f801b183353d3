"""Reading series on Dask workers, and bringing all rows of each series to one of them."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from veilmine.cluster.client import computed, constant, is_dask_frame, task
from veilmine.errors import InputError, held_warnings
from veilmine.io.locations.paths import paths_of, shared_paths
from veilmine.io.names import listing
from veilmine.io.source import TableSource
from veilmine.series.fixed.source import fixed_pieces
from veilmine.series.inference.rows import pieces_of
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.read.containers import own_name, series_names
from veilmine.series.read.pieces import Collector, Piece, Table
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.series_source import file_table, in_memory
from veilmine.series.shapes.tracks import track_name, variable_names

MOST_GROUPS = 32


@dataclass(frozen=True)
class Outline:
    """What reading reports to the client. `series` is their order, if they were regrouped."""

    warnings: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    cleaning: Counter[str] = field(default_factory=Counter)
    columns: frozenset[tuple[str, tuple[str, ...]]] = frozenset()
    """Each table's title, with the columns that some part of it was read from."""


@dataclass(frozen=True)
class Held:
    """A group of series on a worker. It keeps no examples, which are readings."""

    source: LocalSource
    outline: Outline = field(default_factory=Outline)

    def __sizeof__(self) -> int:
        """The readings' size, so that Dask sends tasks to them and not them to tasks."""
        return 16 * sum(map(len, self.source.series))


@dataclass(frozen=True)
class _Cut:
    """A part of a table, with its pieces dealt to the groups."""

    shares: list[list[Piece]]
    outline: Outline

    def __sizeof__(self) -> int:
        return 16 * sum(len(piece.values) for share in self.shares for piece in share)


@dataclass(frozen=True)
class _Plan:
    options: SeriesOptions
    by_clock: bool
    private: bool

    def pieces(self, table: Table, cleaning: Counter[str]) -> Iterator[Piece]:
        if self.private:
            return fixed_pieces(table.data, table.name, self.options, by_clock=self.by_clock)
        return pieces_of(table, self.options, cleaning, by_clock=self.by_clock)

    def collector(self) -> Collector:
        return Collector(self.options, by_clock=self.by_clock, spill=True)


def spread(
    data: Any, client: Any, options: SeriesOptions, *, by_clock: bool, private: bool
) -> tuple[list[Any], Outline]:
    """Read `data` into groups, each a `Held` that stays on a worker while it is referred to."""
    plan, name = _Plan(options, by_clock, private), own_name(data)
    if is_dask_frame(data):
        numbered = enumerate(data.to_delayed())
        parts = [task(_frame_part, part, name=name, number=n, plan=plan) for n, part in numbered]
    else:
        files = shared_paths(data)
        paths = zip(files, series_names(paths_of(data) or files), strict=True)
        tables = [file_table(path, name, options) for path, name in paths]
        if options.series_id is None and not options.wide:
            read = [task(_read_file, table=t, plan=plan, alone=len(tables) == 1) for t in tables]
            groups = _persist(read, client)
            return groups, _join_outlines(
                computed([task(_outline, each) for each in groups], client)
            )
        parts = [constant(part) for table in tables for part in _split_file(table)]
    count = 1 if options.series_id is None and not options.wide else min(len(parts), MOST_GROUPS)
    cuts = [task(_cut_part, part, groups=count, plan=plan) for part in parts]
    shares = ([task(_take_share, cut, group=group) for cut in cuts] for group in range(count))
    groups = [task(_gather_series, *own, plan=plan) for own in shares]
    *groups, outline = _persist(
        [*groups, task(_join_outlines, [task(_outline, c) for c in cuts])], client
    )
    return groups, computed(outline, client)


def _persist(results: list[Any], client: Any) -> list[Any]:
    import dask

    # Given a client that is not the default one, dask.persist would fetch the results.
    return list(dask.persist(*results) if client is None else client.persist(results))


def _split_file(table: Table) -> list[Table]:
    """A table for each run of row groups, or the table itself if its file has none."""
    return [
        table._replace(data=part, locate=partial(_row_in, f"{table.title}, from row group {at} on"))
        for part in TableSource(table.data).partitions()
        for at in (part.row_groups or ())[:1]
    ] or [table]


def _row_in(part: str, row: int) -> str:
    return f"{part}, row {row + 1}"


def _frame_part(frame: Any, *, name: str, number: int, plan: _Plan) -> Series | Table | None:
    if plan.private:
        return Table(frame, name)
    if not len(frame):  # A filter may leave a partition empty, which is no fault.
        return None
    part = in_memory(frame, name, plan.options)
    if isinstance(part, Series):
        return part
    return part._replace(locate=partial(_row_in, f"Partition {number}"))


def _read_file(*, table: Table, plan: _Plan, alone: bool) -> Held:
    collector = plan.collector()
    cleaning: Counter[str] = Counter()
    with held_warnings() as warnings:
        pieces = plan.pieces(table, cleaning)
        collector.add_table(table.name, pieces if alone else map(_of_one_file, pieces), cleaning)
    return Held(LocalSource(collector.finish(), examples=0), Outline(tuple(warnings)))


def _of_one_file(piece: Piece) -> Piece:
    """The piece, unless its series may go on in a file that another worker reads."""
    if (roles := piece.columns) and (roles.wide or roles.series_id):
        flag = "`--wide`" if roles.wide else f"`--series-id {roles.series_id}`"
        raise InputError(f"These files hold several series each. On a cluster, add {flag}.")
    return piece


def _cut_part(part: Series | Table | None, *, groups: int, plan: _Plan) -> _Cut:
    cleaning: Counter[str] = Counter()
    pieces: list[Piece] = []
    columns = set()
    with held_warnings() as warnings:
        if isinstance(part, Series):
            pieces = [Piece(part.name, part.read(0, len(part)))]
        elif part is not None:
            pieces = list(plan.pieces(part, cleaning))
            used = (piece.columns for piece in pieces[:1] if piece.columns)
            columns = {(part.title, (*each.times, *each.values)) for each in used}
    shares: list[list[Piece]] = [[] for _ in range(groups)]
    variables = variable_names(plan.options.value)
    for piece in pieces:
        name = track_name(piece.series, variables)  # The variables of a joint shape stay together.
        shares[zlib.crc32(name.encode(errors="replace")) % groups].append(piece)
    names = tuple(dict.fromkeys(piece.series for piece in pieces))
    return _Cut(shares, Outline(tuple(warnings), names, cleaning, frozenset(columns)))


def _take_share(cut: _Cut, *, group: int) -> _Cut:
    return _Cut([cut.shares[group]], Outline())


def _gather_series(*cuts: _Cut, plan: _Plan) -> Held:
    collector = plan.collector()
    for cut in cuts:
        for piece in cut.shares[0]:
            collector.add(piece)
    return Held(LocalSource(collector.finish(), examples=0))


def _outline(read: Held | _Cut) -> Outline:
    return read.outline


def _join_outlines(outlines: list[Outline]) -> Outline:
    chosen: dict[str, tuple[str, ...]] = {}
    for title, columns in (pair for each in outlines for pair in each.columns):
        if chosen.setdefault(title, columns) != columns:
            raise InputError(
                f"One part of {title} seems to hold its series in {listing(chosen[title])}, and "
                f"another in {listing(columns)}. Name the columns with `--value` and `--time`."
            )
    return Outline(
        tuple(dict.fromkeys(message for each in outlines for message in each.warnings)),
        tuple(dict.fromkeys(name for each in outlines for name in each.series)),
        sum((each.cleaning for each in outlines), Counter()),
    )
