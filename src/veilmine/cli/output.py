"""Where a command's result goes, and in which format."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from veilmine._runtime import progress
from veilmine.errors import InputError, warn
from veilmine.io.locations.formats import TABLE_FORMATS, check_writable, format_of
from veilmine.io.output.escaping import escape_controls
from veilmine.spec import Option, Spec, option

if TYPE_CHECKING:
    from veilmine.io.output.writing import TableOrBatches
    from veilmine.itemsets.results.result import Result

_ROWS_ON_A_TERMINAL = 50


class Output(Spec, heading="Output"):
    """`--format` and `-o`, checked before the work starts.

    A command with formats of its own takes a subclass that names them in `extra_formats`, and in
    `extensions` those whose extension is not their name.
    """

    extra_formats: ClassVar[tuple[str, ...]] = ()
    extensions: ClassVar[Mapping[str, str]] = {}

    format: str | None = option(None, "NAME", "One of `listed`.")
    output: Path | None = option(
        None,
        "FILE",
        "Write a file, in its extension's format.",
        lambda _, path: Path(path),
        flag="--output -o",
    )

    @classmethod
    def listed(cls) -> str:
        return ", ".join(("table (the default), json, jsonl, csv, tsv", *cls.extra_formats))

    @classmethod
    def options(cls) -> Mapping[str, Option]:
        own = dict(super().options())
        return own | {"format": replace(own["format"], help=f"One of {cls.listed()}.")}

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


def check_spared(ledger: str | os.PathLike[str] | None, *outputs: Path | None) -> None:
    """Refuse to write a result over the ledger."""
    if ledger is not None and any(
        each and each.resolve() == Path(ledger).resolve() for each in outputs
    ):
        raise InputError(f"The result would overwrite the ledger {ledger}. Name another file.")


def show(result: "Result[Any]", output: Output, *, whole: bool) -> None:
    """Print or write a result; a terminal gets only its start, unless it is wanted `whole`."""
    readable = output.format == "table"
    cut = readable and output.output is None and sys.stdout.isatty() and not whole
    part = slice(_ROWS_ON_A_TERMINAL if cut else None)
    emit(
        output,
        table=(lambda: result._readable(part)) if readable else result.to_arrow,
        document=result.to_dict,
        heading=result._heading(),
        extras=result._export().writers(),
    )
    if cut and len(result) > _ROWS_ON_A_TERMINAL:
        more = len(result) - _ROWS_ON_A_TERMINAL
        progress.note(f"... and {more:,} more. See them with --top K, -o FILE or a pipe.")
    if not readable or output.output is not None:
        progress.note(" ".join([result._heading().splitlines()[0], *result._row_notes()]))
    if result.guarantee is None:
        remedy = "learn --epsilon" if result._origin.domain.baskets else "protect"
        progress.note(f"This result has no formal privacy guarantee; see `veilmine {remedy}`.")
    elif not readable or output.output is not None:
        progress.note(result.guarantee["summary"])


def emit(
    output: Output,
    *,
    table: "Callable[[], TableOrBatches]",
    document: Callable[[], object] | None = None,
    heading: str = "",
    text: Callable[[], str] | None = None,
    extras: Mapping[str, Callable[[BinaryIO], object]] | None = None,
) -> None:
    """Print or write a result, building only the form that was asked for.

    `table` gives a table or a stream of batches, and `document` the JSON (default: the rows as a
    list of objects). The readable form is `heading` and then `text`, or else the table. Each of
    `extras` writes its format to an open binary file.
    """
    from veilmine.io.output.printed_table import readable_blocks
    from veilmine.io.output.writing import batches_of, json_text, write_rows

    chosen = output.format or "table"
    with _destination(output.output) as file:
        if extras and chosen in extras:
            extras[chosen](file)
        elif chosen == "json" and document is not None:
            file.write(f"{json_text(document())}\n".encode())
        elif chosen == "table":
            for prose in filter(None, (heading, text() if text else "")):
                file.write((escape_controls(prose.removesuffix("\n"), keep="\n") + "\n").encode())
            if text is None:
                for block in readable_blocks(batches_of(table())):
                    file.write(block.encode())
        else:
            write_rows(table(), file, chosen)


@contextmanager
def _destination(path: Path | None) -> Iterator[BinaryIO]:
    from veilmine.io.output.writing import open_output

    if path is not None:
        with open_output(path) as file:
            yield file
    elif sys.stdout.isatty():
        # Collected first, so that progress bars are gone and no format can drive the terminal.
        collected = io.BytesIO()
        yield collected
        sys.stdout.write(
            escape_controls(collected.getvalue().decode(errors="replace"), keep="\n\t")
        )
    else:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
