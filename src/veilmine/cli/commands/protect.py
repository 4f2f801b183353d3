"""`veilmine protect`, `audit` and `schema`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from veilmine.cli.command import comma_separated, command
from veilmine.cli.commands.learn import Target, check_target, save_model
from veilmine.cli.options.learning import ModelFile
from veilmine.cli.options.reading import Data, Reading
from veilmine.cli.output import Output, emit
from veilmine.cli.terminal import tell
from veilmine.errors import RefusedError

if TYPE_CHECKING:
    from veilmine.privacy.closeness.distance import Ordered


def register(app: typer.Typer) -> None:
    command(app, example="veilmine schema patients.csv -o draft.json")(schema)
    command(
        app,
        example="veilmine protect patients.vmine --sensitive diagnosis --t 0.2 -o release.vmine",
    )(protect)
    command(app, example="veilmine audit release.vmine --sensitive diagnosis")(audit)


@dataclass(frozen=True, kw_only=True)
class Sensitive:
    """Which columns are sensitive, and how distance between their values is measured."""

    sensitive: Annotated[
        list[str] | None, Option(metavar="A,B", help="The sensitive columns, taken together.")
    ] = None
    ordered: Annotated[
        bool | None,
        Option(
            "--ordered/--unordered",
            help="One column's values are ranks, or categories. Default: ranks if it is binned.",
            show_default=False,
        ),
    ] = None
    order: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="Its values from low to high, if they are text."),
    ] = None

    def ranking(self) -> "Ordered":
        from veilmine.privacy.closeness.distance import ranking

        return ranking(self.ordered, None if self.order is None else comma_separated(self.order))


def protect(
    model: ModelFile,
    t: Annotated[float, Option("--t", metavar="T", help="From 0 to 1; smaller protects more.")],
    output: Target,
    secret: Sensitive,
    min_group: Annotated[
        int, Option(metavar="N", help="Pool what the model expects in fewer rows than this.")
    ] = 10,
    format: Annotated[
        str | None, Option("--format", metavar="NAME", help="Of the cost: table, json or csv.")
    ] = None,
) -> None:
    """Make a t-close release of a model, and print which supports it moved."""
    check_target(output, [model], what="working model")
    printing, ordered = Output(format=format), secret.ranking()
    import pyarrow as pa

    from veilmine.density.model import load
    from veilmine.privacy.closeness.compare import compare
    from veilmine.privacy.closeness.protect import protect as protect_model

    working, sensitive = load(model), comma_separated(secret.sensitive)
    release = protect_model(working, sensitive=sensitive, t=t, ordered=ordered, min_group=min_group)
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
    secret: Sensitive,
    reading: Reading,
    output: Output,
) -> None:
    """Measure t of a release from its file, or k, l and t of a table, and list the worst groups.

    Exits with 3 if a release does not keep the t that it states.
    """
    import pyarrow as pa

    from veilmine.privacy.closeness.audit import audit as audit_source

    sensitive = comma_separated(secret.sensitive)
    found = audit_source(
        source, sensitive=sensitive, ordered=secret.ranking(), **reading.keywords()
    )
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
    reading: Reading,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The JSON file to write.")
    ] = None,
    person: Annotated[
        str | None,
        Option(metavar="COL", help="Leave this column out, and list what ten people hold."),
    ] = None,
) -> None:
    """Draft a schema from rows. Review it before it counts as public."""
    if output is not None:
        check_target(output, data)
    import json

    from veilmine._runtime.atomic import atomic_write
    from veilmine.data.schema.draft import draft_schema
    from veilmine.io.output.escaping import escape_controls

    draft = draft_schema(data, person=person, **reading.keywords())
    text = json.dumps(draft, indent=2, ensure_ascii=False)
    if output is None:
        print(escape_controls(text, keep="\n"))
    else:
        with atomic_write(output) as file:
            file.write(f"{text}\n".encode())
        tell(f"Wrote {output}.")
