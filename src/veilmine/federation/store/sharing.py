"""What `site share` fixes for good: a data set's files, its kind, and whom runs protect.

The owner's flags decide, and where they are silent the top of the files does. How the cells are
written is not fixed: whatever the owner leaves open, each private run votes on under noise.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.checks import as_texts
from veilmine.data.column_names import IDENTIFIER_NAME, NAMES_A_PERSON
from veilmine.data.declared import declare
from veilmine.data.schema.domain import with_missing
from veilmine.errors import InputError, held_warnings, warn
from veilmine.federation.options import ShareSpec
from veilmine.federation.store.datasets import Dataset, are_baskets, series_options
from veilmine.federation.store.documents import checked_name
from veilmine.federation.store.local_names import LocalNames
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.layout.exact.scan import header_of
from veilmine.io.layout.votes import settle
from veilmine.io.locations.paths import dataset_files, named_paths, paths_of, rereadable_files
from veilmine.io.names import find_name, listing
from veilmine.io.options import ReadOptions
from veilmine.series.look import SeriesLook
from veilmine.series.parameters import WindowParameters
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.exact import ExactSeriesTable
from veilmine.series.read.private import PrivateSeriesTable
from veilmine.series.read.series_options import MeterOptions
from veilmine.series.read.tables import SeriesReader
from veilmine.series.read.votes import interval_end_error
from veilmine.series.units import SeriesSource

_UNITS = {
    "table": ("row", "person"),
    "baskets": ("basket", "person"),
    "series": ("window", "series", "person"),
    "events": ("person",),
}
_PERSON = re.compile(
    r"(?i)^(patient|person|customer|client|household|member|user|subject|participant|respondent|"
    r"student|employee|case|account|meter|pid|uid)s?$"
)
_OF_SERIES = MeterOptions.options().keys() - ReadOptions.options().keys()
_MANY_IDS = 20
_FEW_VOTERS = 2000
"""At epsilon 1, a site's own noisy votes may decide nothing among fewer units."""
_STRAY_CELLS = 2.0
"""Taken as the noise of exact votes, so that a few odd cells refuse no file."""


def new_dataset(name: str, data: Any, spec: ShareSpec, allowed: Sequence[str]) -> Dataset:
    """Return the data set that an owner describes, whose policy has `allowed` some units."""
    reading = spec.keywords(MeterOptions, ReadOptions)
    baskets, options = are_baskets(reading), series_options(reading).reading
    if options.row_weight is not None:
        raise InputError("Sites count every row as one, so they cannot take `--row-weight`.")
    named = named_paths(data) or dataset_files(data)
    paths = rereadable_files(
        paths_of(named),
        if_database="A site cannot tell when the rows of a database have changed.",
        otherwise="A site reads its data anew for each run. Save it, and share the file.",
    )
    # A run brings its own schema, so all that counts of this one is what it calls missing.
    reading |= {"schema": None, "missing": with_missing(options).missing}
    unsaid = ReadOptions(header=None)
    fields = {
        "name": checked_name("data set", name),
        "files": list(dict.fromkeys(str(Path(path).absolute()) for path in named or ())),
        "reading": {key: own for key, own in reading.items() if own != getattr(unsaid, key, None)},
        "variable": (spec.variable or name).strip(),
        "unit": (spec.unit or "").strip() or None,
        "allow_exact_counts": spec.allow_exact_counts,
        "person": spec.person,
        "max_rows": spec.max_rows,
        "local_names": LocalNames.of(spec.rename, spec.recode, baskets=baskets),
        "header": [] if baskets else _header_in(paths, options),
    }
    try:
        dataset = msgspec.convert(msgspec.to_builtins(fields), Dataset)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"Cannot share {name}: {error}.") from None
    person, local = dataset.person, dataset.local_names.local(dataset.agreed_person or "")
    if person and not baskets and not find_name(person, [local or ""]):
        raise InputError(f"`--rename` gives the name of `--person {person!r}` to another column.")
    dataset = with_kind_and_unit(dataset, allowed, spec.privacy_unit)
    if dataset.holds_rows:
        _check_reading(dataset)
    if dataset.privacy_unit != "person" and spec.privacy_unit is None:
        _check_persons(dataset)
    return dataset


def with_kind_and_unit(dataset: Dataset, allowed: Sequence[str], stated: str | None) -> Dataset:
    """Return the data set with its kind, and the unit that is `stated` or else follows from it."""
    files, reading = dataset.files_with_rows(dataset.series_options().reading), dataset.reading
    roles = None if dataset.holds_baskets else _series_columns(dataset, files)
    if dataset.holds_baskets or "item" in reading:
        kind = "baskets" if dataset.holds_baskets else "events"
    elif reading.keys() & _OF_SERIES or dataset.unit or stated in ("window", "series"):
        kind = "series"
    elif stated or dataset.person or reading.keys() & {"columns", "drop"}:
        kind = "table"
    elif files:
        kind = "series" if roles and not roles.unused else "table"
    else:
        return msgspec.structs.replace(dataset, holds_rows=False)
    if dataset.person and not find_name(
        reading.get("series_id") or dataset.person, [dataset.person]
    ):
        raise InputError(
            "A person's readings must be one series. Give `--person` and `--series-id` the same "
            "column, or leave out `--series-id`."
        )
    ids = "series_id" in reading or len(files) > 1 or (roles and (roles.wide or roles.unused))
    whole = kind == "series" and (ids or "window" not in allowed)
    unit = "person" if dataset.person else stated or ("series" if whole else _UNITS[kind][0])
    if unit not in _UNITS[kind]:
        raise InputError(
            f"These are {kind}, so the unit is one {' or '.join(_UNITS[kind])}, not one {unit}."
            if kind != "events"
            else "Events need `--person`: the column that says whose they are."
        )
    return msgspec.structs.replace(dataset, kind=kind, privacy_unit=unit, holds_rows=bool(files))


def _check_reading(dataset: Dataset) -> None:
    """Refuse files that every private run would misread, and say what noisy votes may miss.

    These votes are exact, so only the owner sees them, and nothing of them is kept.
    """
    files = dataset.files_with_rows(dataset.series_options().reading)
    with held_warnings():
        flags = (_series_flags if dataset.kind == "series" else _row_flags)(dataset, files)
    if flags:
        warn(
            f"The data seems to need {' and '.join(flags)}. Share it again with that: a "
            "private run finds it only by noisy votes, for which these may be too few."
        )


def _row_flags(dataset: Dataset, files: Sequence[str]) -> list[str]:
    options = dataset.read_options()
    reader = declare(files, options, dataset.person)
    if reader.layout.unnamed and (first := _first_rows(dataset, files)):
        names = [name for name in first.schema.names if 2 * first[name].null_count <= len(first)]
        if not (names := [name for name in names if not find_name(name, [dataset.person or ""])]):
            return []
        reader = declare(files, replace(options, columns=names, drop=()), dataset.person)
    voted = settle(reader.layout, reader.votes().astype(np.float64), _STRAY_CELLS)
    unseen = voted.form in ("matrix", "joined") and voted.units < _FEW_VOTERS / 4
    if unseen and not dataset.allow_exact_counts:
        raise InputError(
            "These are too few baskets for the noisy votes of a private run to see that their "
            "cells are not their items. Save them with the names of one basket's items a line."
        )
    orders = {each.order for each in voted.columns} - {None, options.date_order}
    flags = [f"`--date-order {order}`" for order in sorted(map(str, orders))]
    if voted.form == "names" and voted.separator == " " != options.separator:
        flags.append("`--separator ' '`")
    return flags if voted.units < _FEW_VOTERS else []


def _series_flags(dataset: Dataset, files: Sequence[str]) -> list[str]:
    options = replace(dataset.series_options(), privacy_unit="series")
    look = SeriesLook(options, WindowParameters(window=2))
    try:
        series = SeriesReader(files, options, PrivateSeriesTable, by_clock=False).read()
    except InputError:  # Only exact runs can read these, and they take their own votes.
        return []
    tally = look.total(SeriesSource(None, options, "series", series))
    voted = look.settle(tally.astype(np.float64), _STRAY_CELLS)
    flags = [f"`--date-order {voted.date_order}`"] * (voted.date_order != options.date_order)
    if voted.interval_end != options.interval_end and not dataset.allow_exact_counts:
        raise interval_end_error(voted.interval_end)  # Votes that missed it would shift each hour.
    if flags and dataset.privacy_unit == "window" and not dataset.allow_exact_counts:
        raise InputError(
            f"The dates seem to need {flags[0]}. Add that: where windows are protected, no vote "
            "may say how dates are read."
        )
    return flags


def _check_persons(dataset: Dataset) -> None:
    """Refuse a unit that follows from an omission, though a column seems to name persons."""
    files, unit, reading = dataset.paths(), dataset.privacy_unit, dataset.reading
    if dataset.kind == "series":
        roles = _series_columns(dataset, files) if len(files) > 1 else None
        if roles and roles.unused and not roles.series_id:
            raise InputError(
                f"Column {listing(roles.unused, ' or ')} may tell people apart. If so, name it "
                "with `--series-id`. If each file is one person's, add `--privacy-unit series`."
            )
        return
    has_columns = dataset.kind == "table" or "item" in reading
    first = _first_rows(dataset, files, every_column=True) if has_columns else None
    known = [*as_texts(reading.get("basket_id")), *as_texts(reading.get("item"))]
    for name in () if first is None else first.schema.names:
        if find_name(name, known):
            continue
        if first and any(each.search(name) for each in (IDENTIFIER_NAME, NAMES_A_PERSON, _PERSON)):
            cells = pc.drop_null(first[name])
            if _MANY_IDS <= len(pc.unique(cells)) < len(cells):
                raise InputError(
                    f"Several rows have the same {name!r}. If they are one person's, add "
                    f"`--person {name!r}`; to protect single {unit}s, add `--privacy-unit {unit}`."
                )


def _first_rows(
    dataset: Dataset, files: Sequence[str], *, every_column: bool = False
) -> pa.RecordBatch | None:
    """Return the first batch of the first file that can be read. Runs report the others."""
    options = dataset.series_options().reading
    options = replace(options, header=True) if dataset.kind and options.header is None else options
    if every_column:
        options = replace(options, columns=(), drop=(), basket_id=None, item=None, baskets=False)
    for file in files:
        with suppress(InputError), held_warnings():
            return next(iter(read_table(file, options)), None)
    return None


def _series_columns(dataset: Dataset, files: Sequence[str]) -> ColumnRoles | None:
    with suppress(InputError), held_warnings():
        for file in files[:1]:
            reader = SeriesReader(file, dataset.series_options(), ExactSeriesTable, by_clock=False)
            return next(reader.tables()).roles
    return None


def _header_in(paths: Sequence[str], options: ReadOptions) -> list[str]:
    """Return the header of the first file that can be read. Runs report the others."""
    for path in paths:
        with suppress(InputError), held_warnings():
            return header_of(path, options)
    return []
