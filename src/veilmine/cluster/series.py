"""Reading series on Dask workers, and bringing all rows of each series to one of them."""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from veilmine.cluster.client import computed, constant, is_dask_frame, persisted, task
from veilmine.cluster.parts import MOST_GROUPS, ClusterParts
from veilmine.data.sums import Bounded, Parts
from veilmine.errors import InputError, held_warnings
from veilmine.io.locations.paths import paths_of, shared_paths
from veilmine.io.names import listing
from veilmine.io.source import TableSource
from veilmine.privacy.dp.series_units import SeriesSource
from veilmine.series.motifs.local_words import LocalSource
from veilmine.series.read.containers import Part, own_name, part_of, parts_of
from veilmine.series.read.exact import ExactReader, ExactTable
from veilmine.series.read.pieces import Collector, ParsedRows, Piece
from veilmine.series.read.private import PrivateReader, PrivateTable
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.tables import SeriesTable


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
        return 16 * sum(len(piece.rows.values[0]) for share in self.shares for piece in share)


@dataclass(frozen=True)
class _Plan:
    options: SeriesOptions
    by_clock: bool
    private: bool

    def table(self, part: Part) -> SeriesTable:
        kind = PrivateTable if self.private else ExactTable
        return kind(part, self.options, by_clock=self.by_clock)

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
        named = parts_of(paths_of(data) or files, options, private=private)
        tables = [part._replace(data=path) for part, path in zip(named, files, strict=True)]
        if options.series_id is None and not options.wide:
            read = [task(_read_file, file=each, plan=plan) for each in tables]
            groups = persisted(read, client)
            return groups, _join_outlines(
                computed([task(_outline, each) for each in groups], client)
            )
        parts = [constant(part) for table in tables for part in _split_file(table)]
    count = 1 if options.series_id is None and not options.wide else min(len(parts), MOST_GROUPS)
    cuts = [task(_cut_part, part, groups=count, plan=plan) for part in parts]
    shares = ([task(_take_share, cut, group=group) for cut in cuts] for group in range(count))
    groups = [task(_gather_series, *own, plan=plan) for own in shares]
    *groups, outline = persisted(
        [*groups, task(_join_outlines, [task(_outline, c) for c in cuts])], client
    )
    return groups, computed(outline, client)


def private_parts(data: Any, client: Any, options: SeriesOptions, by_clock: bool) -> Parts:
    """The series of a private run, in groups that workers hold."""
    groups, _ = spread(data, client, options, by_clock=by_clock, private=True)
    return ClusterParts(groups, client).mapped(partial(_as_source, options))


def _as_source(options: SeriesOptions, held: Held) -> Bounded[SeriesSource]:
    return Bounded(SeriesSource(None, options, str(options.privacy_unit), held.source.series))


def _split_file(file: Part) -> list[Part]:
    """A part for each run of row groups, or the file itself if it has none."""
    return [
        file._replace(data=part, title=f"{file.title}, from row group {at} on", may_be_empty=True)
        for part in TableSource(file.data).partitions()
        for at in (part.row_groups or ())[:1]
    ] or [file]


def _frame_part(frame: Any, *, name: str, number: int, plan: _Plan) -> Part:
    part = part_of(frame, name, plan.options, private=plan.private)
    return part._replace(title=f"the table, from partition {number} on", may_be_empty=True)


def _read_file(*, file: Part, plan: _Plan) -> Held:
    collector = plan.collector()
    with held_warnings() as warnings:
        table = plan.table(file)
        pieces = table.pieces(plan.options)
        pieces = map(_of_one_file, pieces) if file.one_of_several else pieces
        collector.add_table(file.name, pieces, table.cleaning)
    return Held(LocalSource(collector.finish(), examples=0), Outline(tuple(warnings)))


def _of_one_file(piece: Piece) -> Piece:
    """The piece, unless its series may go on in a file that another worker reads."""
    if (roles := piece.columns) and (roles.wide or roles.series_id):
        flag = "`--wide`" if roles.wide else f"`--series-id {roles.series_id}`"
        raise InputError(f"These files hold several series each. On a cluster, add {flag}.")
    return piece


def _cut_part(part: Part, *, groups: int, plan: _Plan) -> _Cut:
    cleaning: Counter[str] = Counter()
    columns = set()
    with held_warnings() as warnings:
        if part.is_table:
            table = plan.table(part)
            pieces, cleaning = list(table.pieces(plan.options)), table.cleaning
            used = (piece.columns for piece in pieces[:1] if piece.columns)
            title = part.title.partition(", from ")[0]
            columns = {(title, (*each.times, *each.values)) for each in used}
        else:
            reader = PrivateReader if plan.private else ExactReader
            readings = reader(part.data, plan.options, by_clock=plan.by_clock).parts[0].data
            pieces = [Piece(part.name, part.name, ParsedRows([readings]))]
    shares: list[list[Piece]] = [[] for _ in range(groups)]
    for piece in pieces:  # The variables of one id stay together.
        shares[zlib.crc32(piece.owner.encode(errors="replace")) % groups].append(piece)
    names = tuple(dict.fromkeys(name for piece in pieces for name in (piece.owner, piece.series)))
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
