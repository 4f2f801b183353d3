"""Printing or writing a command's result, in the format that was asked for."""

import io
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from veilmine.cli.terminal import tell
from veilmine.io.locations.outputs import keep_on_failure
from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.options import ModelOutput
from veilmine.io.output.options import Output as Output
from veilmine.kinds import kind_named

if TYPE_CHECKING:
    import pyarrow as pa

    from veilmine.density.model import Model
    from veilmine.io.output.result import Result
    from veilmine.io.output.writing import TableOrBatches

_ROWS_ON_A_TERMINAL = 50
_NO_GUARANTEE = (
    "A working model, with no formal privacy guarantee: it is as sensitive as a table of counts."
)


def show(result: "Result", output: Output, source: object = None, *, whole: bool = False) -> None:
    """Print or write a result of any kind. A page is named after the `source`.

    A terminal gets only the start of a long table, unless it is wanted `whole`.
    """
    from veilmine.itemsets.results.tabular import Tabular

    kind = kind_named(result.kind)

    def write_page(file: BinaryIO) -> None:
        from veilmine.report.document import data_name

        file.write(kind.load("page")(result, data_name(source, private=bool(result.guarantee))))

    keep_on_failure(result.save, ".json")
    if plot := getattr(output, "plot", None):
        kind.load("plot")(result, path=plot)
    extras = {**result._writers(), "html": write_page}
    write = partial(emit, output, document=result.to_dict, extras=extras)
    printed = output.format == "table" and output.output is None
    if isinstance(result, Tabular):
        most = _ROWS_ON_A_TERMINAL if printed and sys.stdout.isatty() and not whole else None
        table = (
            partial(result._readable, slice(most)) if output.format == "table" else result._listed
        )
        write(table=table, heading=result._heading())
        if most and len(result) > most:
            tell(f"... and {len(result) - most:,} more. See them with --top K, -o FILE or a pipe.")
        if not printed:
            tell(result._brief())
        if result.guarantee is None:
            tell("This result has no formal privacy guarantee; see --epsilon.")
    elif output.rows:
        write(table=partial(cast(Any, result).to_arrow, rows=output.rows))
    else:
        write(table=result._listed, text=result.__str__)
    if result.guarantee is not None and (output.rows or not printed):
        tell(result.guarantee["summary"])


def save_model(model: "Model", output: ModelOutput) -> None:
    keep_on_failure(model.save, ".vmine")
    model.save(output.output, force=output.force)
    tell_saved(model, output.output)


def tell_saved(model: "Model", output: Path) -> None:
    kind = "items" if model.density.domain.baskets else "columns"
    rows = "people" if model.privacy and model.privacy.counts_people else "rows"
    tell(f"Wrote {output}: {model.rows:,} {rows}, {len(model.columns):,} {kind}.")
    if model.density.weighted is not None:
        tell(str(model.density.weighted))
    tell(protection_of(model.guarantee))


def protection_of(guarantee: Mapping[str, Any] | None) -> str:
    """What protects a model, in words."""
    return guarantee["summary"] if guarantee else _NO_GUARANTEE


def table_of(rows: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> "pa.Table":
    """A few rows as a table of numbers and text. Arrow's own conversion would import pandas."""
    import numpy as np
    import pyarrow as pa

    from veilmine.io.arrow import arrow_numbers
    from veilmine.io.cells import text_array

    def column(cells: list[Any]) -> pa.Array:
        if all(type(cell) in (int, float, type(None)) for cell in cells):
            valid = np.array([cell is not None for cell in cells], np.bool_)
            return arrow_numbers(np.array([cell or 0 for cell in cells]), valid=valid)
        lists = (cell if isinstance(cell, list | tuple) else [cell] for cell in cells)
        return text_array([", ".join(str(e) for e in each if e is not None) for each in lists])

    names = list(names or rows[0])
    return pa.Table.from_arrays([column([row[name] for row in rows]) for name in names], names)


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
