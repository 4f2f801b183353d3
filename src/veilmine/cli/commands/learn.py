"""`veilmine learn` and `veilmine merge`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from veilmine.cli.command import command
from veilmine.cli.options.learning import Learning, Scheduler
from veilmine.cli.options.privacy import Privacy, check_spared
from veilmine.cli.options.reading import Data, Reading
from veilmine.cli.terminal import tell
from veilmine.density.settings import LearnKeywords
from veilmine.errors import InputError
from veilmine.io.locations.formats import check_writable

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
    privacy: Privacy,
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
    person: Annotated[
        str | None, Option(metavar="COL", help="With --epsilon: protect all rows of one person.")
    ] = None,
    max_rows: Annotated[
        int | None,
        Option(metavar="N", help="With --person: the most rows that each counts as. Default: 1."),
    ] = None,
    max_items: Annotated[
        int | None,
        Option(metavar="N", help="With --epsilon: larger baskets weigh less. Default: chosen."),
    ] = None,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="With --epsilon: spend it on this column or item."),
    ] = None,
) -> None:
    """Read a table or baskets once, and save their density.

    With --epsilon and a public --schema, the result is a differentially private release.
    """
    check_target(output, [*data, *filter(None, [reading.schema])])
    check_spared(privacy.ledger, output)
    options: LearnKeywords = {**reading.keywords(), **learning.keywords()}
    if min_support is not None:
        options["min_support"] = min_support
    if checkpoint is None:
        plain = scheduler is None and privacy.epsilon is None
        checkpoint = STREAM_CHECKPOINT_SECONDS if "-" in data and plain else 0

    from veilmine.api.learn import learn as learn_model

    saving = output if checkpoint else None
    with _taking_turns(output, [update] if update else []):
        try:
            model = learn_model(
                data,
                update=update,
                checkpoint=saving,
                checkpoint_seconds=checkpoint,
                scheduler=scheduler,
                epsilon=privacy.epsilon,
                delta=privacy.delta,
                ledger=privacy.ledger,
                person=person,
                max_rows=max_rows,
                max_items=max_items,
                target=target,
                **options,
            )
        except BaseException as error:
            for note in getattr(error, "__notes__", ()):  # What the checkpoint holds.
                tell(note)
            raise
        if saving is None:
            model.save(output)
    _tell_saved(model, output)


def merge(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Working models.")],
    output: Target,
) -> None:
    """Make one model of the rows of several, even with different categories or bins."""
    check_target(output, [])
    from veilmine.density.model import merge as merge_models

    with _taking_turns(output, models):
        save_model(merge_models(models), output)


def _taking_turns(output: Path, models: Sequence[str]) -> AbstractContextManager[None]:
    """The lock on `output`, if it is one of the `models` that it will be made from."""
    from veilmine.density.revisions import updating

    return updating(output if realpath(output) in map(realpath, models) else None)


def check_target(output: Path, inputs: Sequence[str], what: str = "data") -> None:
    """Refuse a file that cannot be written, or that the result is made from."""
    check_writable(output)
    if output.exists() and any(Path(path).exists() and output.samefile(path) for path in inputs):
        raise InputError(f"The result would overwrite the {what} in {output}. Name another file.")


def save_model(model: "Model", output: Path) -> None:
    model.save(output)
    _tell_saved(model, output)


def _tell_saved(model: "Model", output: Path) -> None:
    from veilmine.density.model import NO_GUARANTEE

    kind = "items" if model.density.domain.baskets else "columns"
    tell(f"Wrote {output}: {model.rows:,} rows, {len(model.columns):,} {kind}.")
    if model.density.weighted is not None:
        tell(str(model.density.weighted))
    tell(model.guarantee["summary"] if model.guarantee else NO_GUARANTEE)
