"""The options that say where a command's result goes. Importing this loads no heavy package."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from veilmine.errors import InputError, warn
from veilmine.io.locations.formats import TABLE_FORMATS, check_writable, format_of, picture_format
from veilmine.spec import Option, Spec, option, required, whole


def _path(flag: str, given: str) -> Path:
    return Path(given)


class Force(Spec, heading="Output"):
    force: bool = option(False, "", "Replace a release, or a private result, with what is none.")


class RecommendOption(Spec, heading="Applying"):
    top: int | None = option(None, "K", "Recommend K items, or next events.", whole())


class ModelOutput(Force):
    output: Path = required(
        "MODEL", "The .vmine file to write.", _path, flag="--output -o", writes=True
    )


class Output(Force):
    """`--format` and `-o`, checked before the work starts.

    A command with formats of its own takes a subclass that names them in `extra_formats`, and in
    `extensions` those whose extension is not their name. One that can list other `rows` of the
    result names in `exact_rows` those that no private result has.
    """

    extra_formats: ClassVar[tuple[str, ...]] = ()
    extensions: ClassVar[Mapping[str, str]] = {}
    exact_rows: ClassVar[tuple[str, ...]] = ()

    format: str | None = option(None, "NAME", "One of `listed`.")
    output: Path | None = option(
        None,
        "FILE",
        "Write a file, in its extension's format.",
        _path,
        writes=True,
        flag="--output -o",
    )

    @classmethod
    def listed(cls) -> str:
        return ", ".join(("table (the default), json, jsonl, csv, tsv", *cls.extra_formats))

    @classmethod
    def options(cls) -> Mapping[str, Option]:
        own = dict(super().options())
        return own | {"format": replace(own["format"], help=f"One of {cls.listed()}.")}

    @property
    def rows(self) -> str | None:
        """The keyword of `Result.to_arrow`, if other rows than the patterns are wanted."""
        return None

    def _check(self) -> None:
        if self.output == Path("-"):
            self._set(output=None)
        asked = self.format.lower() if self.format else None
        if asked not in (None, "table", *TABLE_FORMATS, *self.extra_formats):
            raise InputError(f"Unknown --format {self.format!r}. Choose from {self.listed()}.")
        if self.output is not None:
            check_writable(self.output)
            asked = self._format_of_file(self.output, asked)
        elif asked == "parquet":
            raise InputError("Parquet is not for printing. Write it with -o FILE.parquet.")
        self._set(format=asked or "table")

    def _format_of_file(self, path: Path, asked: str | None) -> str:
        known = {name: name for name in (*TABLE_FORMATS, *self.extra_formats)} | {**self.extensions}
        extension = format_of(path)
        if extension in known:
            if asked not in (None, known[extension]):
                warn(f"{path} is written as {known[extension]}, by its extension, not as {asked}.")
            return known[extension]
        if asked is None and extension != "txt":
            raise InputError(
                f"Cannot tell a format from the name {path}. End it in one of "
                f"{', '.join(f'.{name}' for name in (*known, 'txt'))}, or add --format."
            )
        return asked or "table"


class PlotOutput(Output):
    plot: Path | None = option(None, "FILE", "Draw it, as .png, .svg or .pdf.", _path, writes=True)

    def _check(self) -> None:
        if self.plot is not None:
            picture_format(self.plot)
        if self.plot and self.output and self.plot.resolve() == self.output.resolve():
            raise InputError("--plot and --output name the same file. Name two.")
