"""`veilmine learn` and `veilmine merge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from veilmine.cli.frame import command
from veilmine.cli.learning import Learning, Scheduler
from veilmine.cli.reading import Data, Reading
from veilmine.cli.terminal import tell
from veilmine.data.formats import check_writable
from veilmine.density.settings import LearnKeywords
from veilmine.errors import InputError

if TYPE_CHECKING:
    from veilmine.density.model import Model

Target = Annotated[
    Path, Option("--output", "-o", metavar="MODEL", help="The .vmine file to write.")
]

STREAM_CHECKPOINT_SECONDS = 5.0


def register(app: typer.Typer) -> None:
    command(app, example="veilmine learn patients.csv -o patients.vmine")(learn)
    command(app, example="veilmine merge north.vmine south.vmine -o all.vmine")(merge)


def learn(
    data: Data,
    output: Target,
    reading: Reading,
    learning: Learning,
    update: Annotated[
        str | None, Option(metavar="MODEL", help="Go on from this model, with its settings.")
    ] = None,
    min_support: Annotated[
        float | None, Option(metavar="S", help="Baskets: the lowest support that will be mined.")
    ] = None,
    checkpoint: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="Save this often while reading; 0 for never. Default: "
            f"{STREAM_CHECKPOINT_SECONDS:g} for standard input, never for files.",
        ),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Read a table or baskets once, and save their density."""
    check_model_target(output, data)
    options: LearnKeywords = {**reading.keywords(), **learning.keywords()}
    if min_support is not None:
        options["min_support"] = min_support
    if checkpoint is None:
        checkpoint = STREAM_CHECKPOINT_SECONDS if "-" in data and not scheduler else 0

    from veilmine.learning import learn as learn_model

    saving = output if checkpoint else None
    model = learn_model(
        data,
        update=update,
        checkpoint=saving,
        checkpoint_seconds=checkpoint,
        scheduler=scheduler,
        **options,
    )
    save_model(model, output)


def merge(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Working models.")],
    output: Target,
) -> None:
    """Make one model of the rows of several, even with different categories or bins."""
    check_model_target(output, [])
    from veilmine.density.model import merge as merge_models

    save_model(merge_models(models), output)


def check_model_target(output: Path, data: list[str]) -> None:
    check_writable(output)
    if output.exists() and any(Path(path).exists() and output.samefile(path) for path in data):
        raise InputError(f"The model would overwrite the data in {output}. Name another file.")


def save_model(model: "Model", output: Path) -> None:
    from veilmine.density.model import NO_GUARANTEE

    model.save(output)
    kind = "items" if model.density.domain.baskets else "columns"
    tell(f"Wrote {output}: {model.rows:,} rows, {len(model.columns):,} {kind}.")
    tell(model.guarantee["summary"] if model.guarantee else NO_GUARANTEE)
