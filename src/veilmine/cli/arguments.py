"""The arguments that several commands share."""

from typing import Annotated

from typer import Argument

Data = Annotated[
    list[str],
    Argument(
        metavar="DATA",
        help="CSV or TSV (gzipped or not), Parquet, Feather, xlsx, JSON Lines, Stata, SPSS or SAS "
        "files, a folder or pattern of them, sqlite:///FILE or "
        "postgresql://HOST/DATABASE; - is standard input.",
    ),
]
Source = Annotated[
    list[str],
    Argument(metavar="SOURCE", help="A .vmine model, or data files; - is standard input."),
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A .vmine file.")]
