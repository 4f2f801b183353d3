"""Reading series on Dask workers, and bringing all rows of each series to one of them.

Every task is a function of its inputs, so Dask repeats those of a worker that is lost.
"""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from veilmine.cluster.client import computed, constant, is_dask_frame, persisted, task
from veilmine.cluster.parts import MOST_GROUPS, ClusterParts
from veilmine.data.sums import Parts
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.locations.paths import paths_of, shared_paths
from veilmine.io.names import listing
from veilmine.io.source import TableSource
from veilmine.series.read.containers import SeriesPart, own_name, part_of, parts_of
from veilmine.series.read.pieces import ParsedRows, Piece, collect
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.tables import SeriesReader, SeriesTable


class _Told(NamedTuple):
    """What the client hears of one part: warnings, and its table's title with the used columns."""

    warnings: list[str]
    columns: list[tuple[str, tuple[str, ...]]]


def read_on_workers(
    data: Any, client: Any, options: SeriesOptions, kind: type[SeriesTable], by_clock: bool
) -> Parts:
    """Read `data` into lists of whole series, which stay on workers while they are referred to."""
    opened = partial(SeriesReader, options=options, kind=kind, by_clock=by_clock)
    with_ids = options.series_id is not None or options.wide
    if frame := is_dask_frame(data):
        as_part = partial(part_of, name=own_name(data), options=options, private=kind.private)
        numbered = enumerate(data.to_delayed())
        parts = [task(_frame_part, each, number=n, as_part=as_part) for n, each in numbered]
    else:
        files = shared_paths(data)
        named = parts_of(paths_of(data) or files, options, private=kind.private)
        tables = (part._replace(data=path) for part, path in zip(named, files, strict=True))
        parts = [constant(own) for each in tables for own in (_split(each) if with_ids else [each])]
    # A file that is one series stays on the worker that reads it.
    count = min(len(parts), MOST_GROUPS) if with_ids else int(frame)
    read = [task(_read, p, number=n, groups=count, opened=opened) for n, p in enumerate(parts)]
    shares = [[task(_share, each, group=group) for each in read] for group in range(count or 1)]
    gathered = [task(_gather, *own, options=options, by_clock=by_clock) for own in shares]
    heard = task(_warnings, *(task(_told, each) for each in read))
    *groups, heard = persisted([*(gathered if count else shares[0]), heard], client)
    for message in computed(heard, client):
        if not kind.private:
            warn(message)
    return ClusterParts(groups, client)


def _split(file: SeriesPart) -> list[SeriesPart]:
    """A part for each run of row groups, or the file itself if it has none."""
    return [
        file._replace(data=part, title=f"{file.title}, from row group {at} on", may_be_empty=True)
        for part in TableSource(file.data).partitions()
        for at in (part.row_groups or ())[:1]
    ] or [file]


def _frame_part(frame: Any, *, number: int, as_part: Callable[[Any], SeriesPart]) -> SeriesPart:
    title = f"the table, from partition {number} on"
    return as_part(frame)._replace(title=title, may_be_empty=True)


def _read(
    part: SeriesPart, *, number: int, groups: int, opened: Callable[[SeriesPart], SeriesReader]
) -> tuple[list[Any], _Told]:
    """The part's pieces dealt to so many `groups`, or with none its series as one."""
    with held_warnings() as warnings:
        table = (reader := opened(part)).first_table
        roles = table.roles if table else None
        if not groups and part.one_of_several and roles and (roles.wide or roles.series_id):
            flag = "`--wide`" if roles.wide else f"`--series-id {roles.series_id}`"
            raise InputError(f"These files hold several series each. On a cluster, add {flag}.")
        shares: list[Any] = [[] for _ in range(groups)] or [reader.read()]
        pieces = table.pieces(reader.options) if table and groups else []
        if not part.is_table:
            pieces = [
                Piece(Series(part.name, np.empty(0), owner=part.name), ParsedRows.of(part.data))
            ]
        for at, piece in enumerate(pieces):  # The variables of one id stay together.
            group = zlib.crc32(piece.known.owner.encode(errors="replace")) % groups
            shares[group].append(replace(piece, known=replace(piece.known, order=(number, at))))
    title = part.title.partition(", from ")[0]
    return shares, _Told(warnings, [(title, (*roles.times, *roles.values))] if roles else [])


def _share(read: tuple[list[Any], _Told], *, group: int) -> Any:
    return read[0][group]


def _told(read: tuple[list[Any], _Told]) -> _Told:
    return read[1]


def _gather(*shares: list[Piece], options: SeriesOptions, by_clock: bool) -> list[Series]:
    pieces = (piece for share in shares for piece in share)
    return collect(pieces, options, by_clock=by_clock, spill=True)


def _warnings(*told: _Told) -> list[str]:
    """The distinct ones, unless the parts of one table were read by different columns."""
    chosen: dict[str, tuple[str, ...]] = {}
    for title, columns in (pair for each in told for pair in each.columns):
        if chosen.setdefault(title, columns) != columns:
            raise InputError(
                f"One part of {title} seems to hold its series in {listing(chosen[title])}, and "
                f"another in {listing(columns)}. Name the columns with `--value` and `--time`."
            )
    return list(dict.fromkeys(message for each in told for message in each.warnings))
