"""`veilmine protect` and `audit`: t-closeness."""

from typing import Annotated, Any

import veilmine as vm
from veilmine.cli.arguments import ModelFile
from veilmine.cli.command import Argument, command
from veilmine.cli.output import Output, emit, protection_of, save_model
from veilmine.cli.terminal import tell
from veilmine.errors import RefusedError
from veilmine.io.output.options import ModelOutput
from veilmine.privacy.closeness.options import AuditOptions, ProtectOptions
from veilmine.spec import option


@command("veilmine protect patients.vmine --sensitive diagnosis --t 0.2 -o release.vmine")
def protect(
    model: ModelFile,
    spec: ProtectOptions,
    output: ModelOutput,
    format: str | None = option(None, "NAME", "Of the cost: table, json or csv."),
) -> None:
    """Make a t-close release of a model, and print which supports it moved."""
    import pyarrow as pa

    from veilmine.density.model import load

    printing, working = Output(format=format), load(model)
    release = vm.protect(working, **spec.keywords())
    cost = vm.compare(working, release)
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


@command("veilmine audit release.vmine --sensitive diagnosis", common="sensitive order output")
def audit(
    source: Annotated[list[str], Argument("SOURCE", "A release, a model or a table.")],
    spec: AuditOptions,
    output: Output,
) -> None:
    """Measure t of a release from its file, or k, l and t of a table, and list the worst groups.

    Exits with 3 if a release does not keep the t that it states.
    """
    import pyarrow as pa

    found = vm.audit(source, **spec.keywords())
    emit(
        output,
        table=lambda: pa.Table.from_pylist(found["worst"]),
        document=lambda: found,
        heading=_verdict(found),
    )
    if found["holds"] is False:
        raise RefusedError("The release does not keep the t that it states. Do not hand it on.")


def _verdict(found: dict[str, Any]) -> str:
    error = f" +/- {found['error']:.1g}" if found["error"] else ""
    lines = [
        f"t {'=' if found['exact'] else '>='} {found['t']:.4f}{error} ({found['distance']}) for "
        f"{', '.join(found['sensitive'])}, over {found['groups']:,} groups."
    ]
    if found["source"] == "table":
        lines.append(f"k = {found['k']:,} and l = {found['l']:,}, if all other columns are known.")
    else:
        stated = found["guarantee"]
        lines.append("The file states: " * bool(stated) + protection_of(stated))
    if found["holds"] is not None:
        lines.append(f"Recomputed from its trees, that {'holds' if found['holds'] else 'FAILS'}.")
    if not found["exact"]:
        lines.append("Only the likeliest rows were tried, so others may reveal more.")
    return "\n".join(lines)
