"""`veilmine inspect`, `query`, `sample` and `score`: asking a model."""

from typing import TYPE_CHECKING, Annotated, Any

from veilmine.cli.arguments import Data, ModelFile
from veilmine.cli.command import Argument, command
from veilmine.cli.output import Output, emit, protection_of, table_of
from veilmine.density.query.options import GivenOption, SampleOptions
from veilmine.io.options import ReadOptions
from veilmine.spec import option

if TYPE_CHECKING:
    from veilmine.density.model import Model


def _opened(path: str) -> "Model":
    from veilmine.density.model import load

    return load(path)


@command("veilmine inspect patients.vmine")
def inspect(model: ModelFile, output: Output) -> None:
    """What a model holds: its protection, its columns, and which depend on which."""
    described = _opened(model).describe()
    emit(
        output,
        table=lambda: table_of([*map(_column_row, described["columns"])]),
        document=lambda: described,
        heading=_heading(described),
    )


def _heading(described: dict[str, Any]) -> str:
    kind = "items" if described["baskets"] else "columns"
    lines = [
        protection_of(described["guarantee"]),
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


def _column_row(column: dict[str, Any]) -> dict[str, Any]:
    label, share = max(column["values"].items(), key=lambda each: each[1], default=("", 0.0))
    return {
        "column": column["name"],
        "kind": column["kind"],
        "values": len(column["values"]),
        "commonest": label,
        "share": share,
        "depends on": list(column["depends_on"])[:3],
    }


@command("veilmine query patients.vmine smoker=yes --given 'age>=60'")
def query(
    model: ModelFile,
    items: Annotated[list[str], Argument("ITEM", "Such as job=nurse, 'age<40' or 'age=[30,40)'.")],
    evidence: GivenOption,
    output: Output,
) -> None:
    """The probability of all the items together, with a 95% interval for the population."""
    from veilmine.density.uncertainty.accuracy import ALTERED, UNRECORDED

    loaded, given = _opened(model), evidence.given
    estimate, column = loaded.query(items, given=given), loaded._stream.settings.row_weight
    numbers = {name: getattr(estimate, name) for name in ("probability", "error", "low", "high")}
    asked = ", ".join(items) + (f" | {', '.join(given)}" if given else "")
    if estimate.low is None:
        interval = f"\n{ALTERED if estimate.altered else UNRECORDED}"
    else:
        interval = f" (95% interval {estimate.low:.4g} to {estimate.high:.4g})"
    if column is not None:
        interval += f"\nWeighted by {column}."
    emit(
        output,
        table=lambda: table_of([numbers]),
        document=lambda: {**numbers, **({"altered": True} if estimate.altered else {})},
        text=lambda: f"P({asked}) = {estimate.probability:.4g}{interval}",
    )


@command("veilmine sample patients.vmine -n 1000 -o synthetic.csv", common="n given output")
def sample(model: ModelFile, spec: SampleOptions, output: Output) -> None:
    """Draw synthetic rows. They have the model's protection, and no more."""
    batches = _opened(model).sample_batches(**spec.keywords())
    emit(output, table=lambda: batches)


@command("veilmine score patients.vmine new.csv --outliers 10", common="outliers output")
def score(
    model: ModelFile,
    data: Data,
    reading: ReadOptions,
    output: Output,
    outliers: int | None = option(
        None, "K", "Only the K least probable rows, numbered from 0, lowest first."
    ),
) -> None:
    """The natural logarithm of each row's probability, in the order of the rows."""
    import pyarrow as pa

    from veilmine.io.arrow import arrow_numbers

    if outliers is None:
        scores = _opened(model).score_samples(data, **reading.keywords())
        table = pa.Table.from_arrays([arrow_numbers(scores)], names=["log_density"])
    else:
        table = _opened(model).outliers(data, top=outliers, **reading.keywords())
    emit(output, table=lambda: table)
