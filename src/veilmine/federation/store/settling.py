"""What `site share` settles for good: a data set's kind, its layout and whom runs protect.

The owner's flags decide. Where they are silent the files do, which only the owner looks at here.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.checks import as_texts
from veilmine.data.column_names import IDENTIFIER_NAME, NAMES_A_PERSON
from veilmine.data.declared import declare
from veilmine.errors import InputError, held_warnings
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.layout.layout import Layout
from veilmine.io.layout.votes import settle
from veilmine.io.names import find_name, listing
from veilmine.privacy.dp.series_look import SeriesLook
from veilmine.privacy.dp.series_units import SeriesSource
from veilmine.series.parameters import WindowParameters
from veilmine.series.read.columns import ColumnRoles
from veilmine.series.read.exact import ExactReader
from veilmine.series.read.private import PrivateReader
from veilmine.series.read.series_options import MeterOptions

if TYPE_CHECKING:
    from veilmine.federation.store.datasets import Dataset

_UNITS = {
    "table": ("row", "person"),
    "baskets": ("basket", "person"),
    "series": ("window", "series", "person"),
    "events": ("person",),
}
_PERSON = re.compile(r"(?i)^(patient|person|customer|client|household|member|user|subject)s?$")
_MANY_IDS = 20


def kind_and_unit(
    dataset: "Dataset", files: Sequence[str], allowed: Sequence[str], earlier: str | None
) -> tuple[Any, Any]:
    """Return the kind and the unit of a data set, of which these `files` have rows."""
    stated, reading = dataset.privacy_unit or earlier, dataset.reading
    roles = None if dataset.holds_baskets else _series_columns(dataset, files)
    if dataset.holds_baskets or "item" in reading:
        kind = "baskets" if dataset.holds_baskets else "events"
    elif reading.keys() & MeterOptions.options() or dataset.unit or stated in ("window", "series"):
        kind = "series"
    elif stated or dataset.person or reading.keys() & {"columns", "drop"}:
        kind = "table"
    elif files:
        kind = "series" if roles and not roles.unused else "table"
    else:
        return None, None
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
    return kind, unit


def layout_of(dataset: "Dataset", files: Sequence[str]) -> Layout:
    """Return the layout that the rows vote for, as in any private run but without the noise."""
    options = dataset.read_options()
    if not (dataset.holds_baskets or options.columns) and (first := _first_rows(dataset, files)):
        # Rows of JSON, or with no header, have no public names until the owner shares them.
        names = [name for name in first.schema.names if not find_name(name, [dataset.person or ""])]
        options = replace(options, columns=names, drop=())
    with held_warnings():
        reader = declare(files, options, dataset.person)
        layout = settle(reader.layout, reader.votes().astype(np.float64), _margin(dataset))
    return msgspec.structs.replace(layout, units=0)


def spelling_of(dataset: "Dataset", files: Sequence[str]) -> dict[str, Any]:
    """Return the options that series vote for, as in a private run but without the noise."""
    options = replace(dataset.series_options(), privacy_unit="series")
    look = SeriesLook(options, WindowParameters(window=2))
    try:
        with held_warnings():
            series = PrivateReader(files, options, by_clock=False).read()
    except InputError:  # Only exact runs can read these, and they take their own votes.
        return {}
    found = look.settle(
        look.total(SeriesSource(None, options, "series", series)).astype(np.float64),
        _margin(dataset),
    )
    stated = {"date_order": found.date_order, "interval_end": found.interval_end}
    stated["decimal"] = found.reading.decimal
    return {name: value for name, value in stated.items() if value is not None}


def _margin(dataset: "Dataset") -> float:
    """Return the noise to allow for, so that it takes ten units to decide how the rest are read."""
    return 0.0 if dataset.allow_exact_counts else 2.0


def check_persons(dataset: "Dataset") -> None:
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
    dataset: "Dataset", files: Sequence[str], *, every_column: bool = False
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


def _series_columns(dataset: "Dataset", files: Sequence[str]) -> ColumnRoles | None:
    with suppress(InputError), held_warnings():
        for file in files[:1]:
            return next(ExactReader(file, dataset.series_options(), by_clock=False).tables()).roles
    return None
