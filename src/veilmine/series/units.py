"""The units that private motifs and shapes protect: one window, or one series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from veilmine.data.sums import Bounded
from veilmine.errors import InputError
from veilmine.guarantee.provenance import Unit
from veilmine.io.names import listing
from veilmine.series.parameters import WindowParameters
from veilmine.series.read.columns import INDEX_ID
from veilmine.series.read.private import PrivateSeriesTable
from veilmine.series.read.readings import Series
from veilmine.series.read.series_options import SeriesOptions
from veilmine.series.read.tables import SeriesReader

UNITS = ("window", "series")
FEW_SERIES = " With few series, --privacy-unit window hides single windows, but not habits."
UNSEEN = (
    "Unreadable cells and windows with a gap are passed over in silence; a run without --epsilon, "
    "for your own eyes, reports them."
)


@dataclass(frozen=True, eq=False)
class SeriesSource:
    """The series of one holder, and the `unit` that a private run on them protects."""

    data: Any
    options: SeriesOptions
    unit: str
    series: Sequence[Series] | None = None
    """In place of `data`: those that have been read for the run."""

    @classmethod
    def of(cls, options: SeriesOptions, series: Sequence[Series]) -> "Bounded[SeriesSource]":
        """Series that have been read by the options of a private run, as one part of its rows."""
        return Bounded(cls(None, options, str(options.privacy_unit), series))

    def read(self, windows: WindowParameters) -> list[Series]:
        """The series that have readings. No message depends on those."""
        series = self.series
        if series is None:
            options = self.options.within_unit(self.unit, windows.window, windows.step)
            series = SeriesReader(
                self.data, options, PrivateSeriesTable, by_clock=windows.by_clock
            ).read()
        return [each for each in series if len(each)]


def check_unit(unit: str, asked: WindowParameters) -> None:
    """Refuse an unknown unit, and what would let one window's readings change windows elsewhere."""
    if unit not in UNITS:
        raise InputError(f"`--privacy-unit` must be window or series, not {unit!r}.")
    mixed = asked.step is not None and type(asked.window) is not type(asked.step)
    conflicts = {
        "`--normalize series`": asked.normalize == "series",
        "`--max-windows`": asked.max_windows is not None,
        "`--offset` with a duration": asked.by_clock and asked.offset,
        "a duration for only one of `--window` and `--step`": mixed,
    }
    for option, given in conflicts.items():
        if given and unit == "window":
            raise InputError(
                f"`--privacy-unit window` cannot take {option}: one window would then change many "
                "others. Change that, or use `--privacy-unit series`."
            )


def protected_unit(reader: SeriesReader, stated: str | None) -> Unit:
    """The unit that is `stated`, or else a whole series wherever the data tells series apart."""
    table = reader.first_table
    roles = table.roles if table else None
    ids = reader.options.series_id or (roles and roles.series_id)
    several = bool(roles and roles.wide) or all(part.one_of_several for part in reader.parts)
    keyed = table is not None and table.reader.layout.keyed  # No header shows its other keys.
    if not (stated or ids) and roles and (roles.unused or (keyed and not several)):
        others = f"Column {listing(roles.unused, ' or ')}" if roles.unused else "Another key"
        raise InputError(
            f"{others} may tell people apart. If so, name it with `--series-id`, which hides each "
            "whole series. "
            + "If each file or column is one person's, add `--privacy-unit series`. " * several
            + "To hide only single windows, add `--privacy-unit window`."
        )
    if (stated or ("series" if ids or several else "window")) == "window":
        return Unit("window")
    return Unit("series", None if ids == INDEX_ID else ids or None)


def not_covered(unit: str, *, by_clock: bool) -> tuple[str, ...]:
    """The limits that a guarantee for this unit states."""
    limits = ["The layout of the files is taken as public."]
    if unit == "window" and not by_clock:
        limits.append(
            "Windows are cut by position, so adding or losing part of one moves the later "
            "ones, as an unreadable or repeated time does. A duration for `--window` does not."
        )
    return tuple(limits)
