"""The options of commands that read data."""

from dataclasses import dataclass
from typing import Annotated, Any, cast

from typer import Argument, Option

from veilmine.cli.command import comma_separated
from veilmine.errors import InputError
from veilmine.io.options import Cuts, ReadKeywords, ReadOptions, cut_points

Data = Annotated[
    list[str],
    Argument(
        metavar="DATA",
        help="CSV or TSV (gzipped or not), Parquet, Feather, xlsx, JSON Lines, Stata, SPSS or SAS "
        "files, a folder or pattern of them, sqlite:///FILE or "
        "postgresql://HOST/DATABASE; - is standard input.",
    ),
]
CutsOption = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=A,B", help="Start this column's bins at these numbers. Repeatable."),
]


@dataclass(frozen=True, kw_only=True)
class FileReading:
    """How a file is laid out: all that a series needs."""

    no_header: Annotated[
        bool, Option("--no-header", help="The first row is data; columns become c1, c2, ...")
    ] = False
    separator: Annotated[
        str | None,
        Option(metavar="CHAR", help="Between cells: one character, tab or space. Default: found."),
    ] = None
    encoding: Annotated[
        str, Option(metavar="NAME", help="Of text files, such as cp1252 or utf-16.")
    ] = "utf-8"
    decimal: Annotated[
        str | None,
        Option(metavar=".|,", help="The decimal mark; the other one may then separate thousands."),
    ] = None
    skip_rows: Annotated[
        int | None, Option(metavar="N", help="Lines above the header. Default: found.")
    ] = None
    skip_empty_rows: Annotated[
        bool, Option("--skip-empty-rows", help="Do not count rows whose cells are all empty.")
    ] = False
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of a workbook. Default: the first.")
    ] = None
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table or view to read from a database.")
    ] = None
    query: Annotated[
        str | None, Option(metavar="SQL", help="In place of --table: a SELECT that gives the rows.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(metavar="TOKEN", help="Read this value, such as NA, as an empty cell. Repeatable."),
    ] = None

    def __post_init__(self) -> None:
        self.options()

    def keywords(self) -> ReadKeywords:
        """For a library function's `**reading`."""
        keywords = ReadKeywords(
            separator=self.separator,
            encoding=self.encoding,
            decimal=cast(Any, self.decimal),  # `ReadOptions` checks it.
            skip_rows=self.skip_rows,
            skip_empty_rows=self.skip_empty_rows,
            sheet=self.sheet,
            table=self.table,
            query=self.query,
            missing=tuple(self.missing or ()),
        )
        if self.no_header:
            keywords["header"] = False
        return keywords

    def options(self) -> ReadOptions:
        return ReadOptions(**self.keywords())


@dataclass(frozen=True, kw_only=True)
class Reading(FileReading):
    """Every option for reading a table or baskets."""

    columns: Annotated[list[str] | None, Option(metavar="A,B", help="Keep only these columns.")] = (
        None
    )
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Leave these columns out.")] = None
    categorical: Annotated[
        list[str] | None, Option(metavar="A,B", help="Never cut these columns into bins.")
    ] = None
    bins: Annotated[
        str | None,
        Option(
            metavar="N|auto",
            help=f"Bins of a numeric column; auto goes by the data. Default: {ReadOptions.bins}.",
        ),
    ] = None
    cuts: CutsOption = None
    schema: Annotated[
        str | None,
        Option(metavar="FILE", help="A Frictionless Table Schema with categories and bounds."),
    ] = None
    baskets: Annotated[
        bool, Option("--baskets", help="One basket a line: commas, or spaces as in FIMI and SPMF.")
    ] = False
    basket_id: Annotated[
        str | None, Option(metavar="COL", help="In a table of one item a row: the basket's column.")
    ] = None
    item: Annotated[
        str | None, Option(metavar="COL", help="In a table of one item a row: the item's column.")
    ] = None
    row_weight: Annotated[
        str | None, Option(metavar="COL", help="Weigh each row by this column, which is not mined.")
    ] = None

    def keywords(self) -> ReadKeywords:
        keywords: ReadKeywords = {
            **super().keywords(),
            "columns": comma_separated(self.columns),
            "drop": comma_separated(self.drop),
            "categorical": comma_separated(self.categorical),
            "schema": self.schema,
            "baskets": self.baskets or None,
            "basket_id": self.basket_id,
            "item": self.item,
        }
        if self.bins is not None:  # Left unsaid, a model that learns on keeps its own.
            keywords["bins"] = cast(Any, parse_bins(self.bins))  # `ReadOptions` checks it.
        if self.row_weight is not None:
            keywords["row_weight"] = self.row_weight
        if self.cuts:
            keywords["cuts"] = parse_cuts(self.cuts)
        return keywords


def parse_cuts(given: list[str] | None) -> Cuts:
    """The cut points of each `COLUMN=A,B,...`; those of a column named twice add up."""
    texts: dict[str, list[str]] = {}
    for each in given or ():
        name, _, points = each.rpartition("=")
        if not name.strip():
            raise InputError(f"Write --cuts as COLUMN=A,B,..., such as age=18,65, not {each!r}.")
        texts.setdefault(name.strip(), []).extend(points.split(","))
    return {name: cut_points(own, f"--cuts of {name!r}") for name, own in texts.items()}


def parse_bins(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:
        return text.lower()
