"""`veilmine protect`, `audit` and `schema`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from veilmine.api.specs import SchemaSpec
from veilmine.cli.arguments import Data, ModelFile
from veilmine.cli.command import command
from veilmine.cli.output import Output, emit, save_model
from veilmine.cli.terminal import tell
from veilmine.errors import RefusedError
from veilmine.io.locations.outputs import keep_on_failure
from veilmine.io.output.options import Force, ModelOutput
from veilmine.privacy.closeness.options import AuditOptions, ProtectOptions
from veilmine.spec import option


class _SchemaFile(Force):
    output: str | None = option(
        None, "FILE", "The JSON file to write.", flag="--output -o", writes=True
    )


def register(app: typer.Typer) -> None:
    command(
        app, example="veilmine schema patients.csv -o draft.json", common="epsilon person output"
    )(schema)
    command(
        app,
        example="veilmine protect patients.vmine --sensitive diagnosis --t 0.2 -o release.vmine",
    )(protect)
    command(
        app,
        example="veilmine audit release.vmine --sensitive diagnosis",
        common="sensitive order output",
    )(audit)


def protect(
    model: ModelFile,
    output: ModelOutput,
    spec: ProtectOptions,
    format: Annotated[
        str | None, Option("--format", metavar="NAME", help="Of the cost: table, json or csv.")
    ] = None,
) -> None:
    """Make a t-close release of a model, and print which supports it moved."""
    printing = Output(format=format)
    import pyarrow as pa

    from veilmine.density.model import load
    from veilmine.privacy.closeness.compare import compare
    from veilmine.privacy.closeness.protect import protect as protect_model

    working = load(model)
    release = protect_model(working, **spec.keywords())
    cost = compare(working, release)
    save_model(release, output)
    tell("The cost comes from the working model. Do not hand it on with the release.")
    emit(
        printing,
        table=lambda: pa.Table.from_pylist(cost["moved"]),
        document=lambda: cost,
        heading="Supports of items and pairs moved by {mean_move:.2g} on average and at most "
        "{largest_move:.2g}; without a sensitive item, at most {largest_move_elsewhere:.2g}. "
        "Rare values pooled: {pooled_values:,}.".format(**cost),
    )


def audit(
    source: Annotated[list[str], Argument(metavar="SOURCE", help="A release, a model or a table.")],
    spec: AuditOptions,
    output: Output,
) -> None:
    """Measure t of a release from its file, or k, l and t of a table, and list the worst groups.

    Exits with 3 if a release does not keep the t that it states.
    """
    import pyarrow as pa

    from veilmine.privacy.closeness.audit import audit as audit_source

    found = audit_source(source, **spec.keywords())
    emit(
        output,
        table=lambda: pa.Table.from_pylist(found["worst"]),
        document=lambda: found,
        heading=_verdict(found),
    )
    if found["holds"] is False:
        raise RefusedError("The release does not keep the t that it states. Do not hand it on.")


def _verdict(found: dict[str, Any]) -> str:
    from veilmine.density.model import NO_GUARANTEE

    error = f" +/- {found['error']:.1g}" if found["error"] else ""
    lines = [
        f"t {'=' if found['exact'] else '>='} {found['t']:.4f}{error} ({found['distance']}) for "
        f"{', '.join(found['sensitive'])}, over {found['groups']:,} groups."
    ]
    if found["source"] == "table":
        lines.append(f"k = {found['k']:,} and l = {found['l']:,}, if all other columns are known.")
    else:
        stated = found["guarantee"]
        lines.append(f"The file states: {stated['summary']}" if stated else NO_GUARANTEE)
    if found["holds"] is not None:
        lines.append(f"Recomputed from its trees, that {'holds' if found['holds'] else 'FAILS'}.")
    if not found["exact"]:
        lines.append("Only the likeliest rows were tried, so others may reveal more.")
    return "\n".join(lines)


def schema(
    data: Data,
    spec: SchemaSpec,
    target: _SchemaFile,
) -> None:
    """Find the columns, values and bins: under noise with --epsilon, or as a draft to review."""
    output = target.output
    import json

    from veilmine._runtime.atomic import atomic_write
    from veilmine.api.schema import draft_schema
    from veilmine.io.output.escaping import escape_controls

    draft = draft_schema(data, **spec.keywords())
    text = json.dumps(draft, indent=2, ensure_ascii=False)
    keep_on_failure(lambda kept: Path(kept).write_bytes(text.encode()), ".json")
    if output is None:
        print(escape_controls(text, keep="\n"))
    else:
        with atomic_write(output) as file:
            file.write(f"{text}\n".encode())
        tell(f"Wrote {output}.")
    if "guarantee" in draft:
        tell(draft["guarantee"]["summary"])
