"""The arguments that several commands share."""

from typing import Annotated

from veilmine.cli.command import Argument

Data = Annotated[
    list[str],
    Argument(
        "DATA",
        "CSV or TSV (gzipped or not), Parquet, Feather, xlsx, JSON Lines, Stata, SPSS or SAS "
        "files, a folder or pattern of them, sqlite:///FILE or postgresql://HOST/DATABASE; - is "
        "standard input.",
    ),
]
Source = Annotated[
    list[str], Argument("SOURCE", "A .vmine model, or data files; - is standard input.")
]
ModelFile = Annotated[str, Argument("MODEL", "A .vmine file.")]
