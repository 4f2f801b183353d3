"""`veilmine inspect`."""

from typing import TYPE_CHECKING, Any

import typer

from veilmine.cli.arguments import ModelFile
from veilmine.cli.command import command
from veilmine.cli.output import Output, emit

if TYPE_CHECKING:
    import pyarrow as pa


def register(app: typer.Typer) -> None:
    command(app, example="veilmine inspect patients.vmine")(inspect)


def inspect(model: ModelFile, output: Output) -> None:
    """What a model holds: its protection, its columns, and which depend on which."""
    from veilmine.density.model import load

    described = load(model).describe()
    emit(
        output,
        table=lambda: _column_table(described["columns"]),
        document=lambda: described,
        heading=_heading(described),
    )


def _heading(described: dict[str, Any]) -> str:
    from veilmine.density.model import NO_GUARANTEE

    kind = "items" if described["baskets"] else "columns"
    lines = [
        described["guarantee"]["summary"] if described["guarantee"] else NO_GUARANTEE,
        f"{described['rows']:,} rows, {len(described['columns']):,} {kind}, "
        f"{described['chains']} chains, {described['leaves']:,} leaves.",
    ]
    if own := described.get("weighted"):
        lines.append(f"Weighted by {own['column']}: {own['effective_rows']:,.0f} effective rows.")
    if half_life := described["settings"]["half_life"]:
        lines.append(f"{described['rows_seen']:,} rows were seen; the half-life is {half_life:g}.")
    if floor := described["support_floor"]:
        lines.append(f"It can be mined at supports above {floor:.3g}.")
    if described["left_out"]:
        lines.append(f"Left out: {', '.join(described['left_out'])}.")
    return "\n".join(lines)


def _column_table(columns: list[dict[str, Any]]) -> "pa.Table":
    import numpy as np
    import pyarrow as pa

    from veilmine.io.arrow import arrow_numbers
    from veilmine.io.cells import text_array

    commonest = [
        max(each["values"].items(), key=lambda v: v[1], default=("", 0.0)) for each in columns
    ]
    fields = {
        "column": text_array([each["name"] for each in columns]),
        "kind": text_array([each["kind"] for each in columns]),
        "values": arrow_numbers(np.array([len(each["values"]) for each in columns])),
        "commonest": text_array([label for label, _ in commonest]),
        "share": arrow_numbers(np.array([share for _, share in commonest])),
        "depends on": text_array([", ".join(list(each["depends_on"])[:3]) for each in columns]),
    }
    return pa.Table.from_arrays(list(fields.values()), names=list(fields))
