"""The options that the commands on series share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option

from veilmine.cli.output import Output
from veilmine.errors import InputError

Window = Annotated[
    str | None,
    Option(metavar="N|DURATION", help="Readings, or 1d, 1w, ... Leave out for suggestions."),
]
Step = Annotated[
    str | None, Option(metavar="N|DURATION", help="Between windows. Default: the window.")
]
Offset = Annotated[int, Option(metavar="N", help="Readings to skip at the start of each series.")]


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """The base of what `motifs` and `shapes` search for. Both have a field `bounds`."""

    def keywords(self) -> dict[str, Any]:
        """For `find_motifs` or `find_shapes`. Options that were not given are left out."""
        keywords = {name: value for name, value in asdict(self).items() if value is not None}
        if "bounds" in keywords:
            keywords["bounds"] = _parse_bounds(keywords["bounds"])
        return keywords


@dataclass(frozen=True, kw_only=True)
class RunColumns:
    """How a table becomes series, as far as a federated run may say."""

    value: Annotated[
        str | None,
        Option(metavar="COL", help="The readings, or several: A,B. Default: found."),
    ] = None
    time: Annotated[
        str | None, Option(metavar="COL", help="The timestamps, or DATE,TIME. Default: found.")
    ] = None
    no_time: Annotated[
        bool, Option("--no-time", help="Ignore timestamps: rows are in order and evenly spaced.")
    ] = False
    series_id: Annotated[
        str | None, Option(metavar="COL", help="Tells series apart. Default: one for each file.")
    ] = None
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy|ymd", help="How to read dates such as 01/02/2024.")
    ] = None
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Convert zoned timestamps to this clock, as in Europe/Paris."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        """For a library function's `**reading`."""
        keywords = asdict(self)
        if keywords.pop("no_time"):
            if self.time is not None:
                raise InputError("--no-time contradicts --time. Leave one out.")
            keywords["time"] = False
        return keywords


@dataclass(frozen=True, kw_only=True)
class SeriesColumns(RunColumns):
    """How a table becomes series."""

    wide: Annotated[
        bool, Option("--wide", help="Each column of readings is a series: a column a meter.")
    ] = False
    resample: Annotated[
        str | None, Option(metavar="DURATION", help="Average the readings to 30min, 1h, ...")
    ] = None
    fill_gaps: Annotated[
        str | None,
        Option(metavar="N|DURATION", help="Bridge gaps up to this long by a line; 0 for none."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        """For a library function's `**reading`."""
        unset = [name for name in ("wide", "resample", "fill_gaps") if not getattr(self, name)]
        return {name: value for name, value in super().keywords().items() if name not in unset}


@dataclass(frozen=True, kw_only=True)
class PageOutput(Output):
    extra_formats = ("html",)


def _parse_bounds(text: str) -> tuple[float, float]:
    """The two numbers of `--bounds`."""
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--bounds must be LO,HI, such as 0,500, not {text!r}.") from None
    return low, high
