"""`veilmine learn` and `veilmine merge`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from veilmine.api.specs import (
    LearnSpec,
)
from veilmine.cli.arguments import Data, Target
from veilmine.cli.command import command
from veilmine.cli.output import check_spared
from veilmine.cli.terminal import tell
from veilmine.errors import InputError
from veilmine.io.locations.formats import check_writable

if TYPE_CHECKING:
    from veilmine.density.model import Model

STREAM_CHECKPOINT_SECONDS = 5.0


def register(app: typer.Typer) -> None:
    command(
        app,
        example="veilmine learn patients.csv -o patients.vmine",
        common="epsilon person schema ledger baskets",
    )(learn)
    command(app, example="veilmine merge north.vmine south.vmine -o all.vmine")(merge)


def learn(data: Data, output: Target, spec: LearnSpec) -> None:
    """Read a table or baskets once, and save their density.

    With --epsilon and a public --schema, the result is a differentially private release.
    """
    check_target(output, [*data, *filter(None, [spec.schema])])
    check_spared(spec.ledger, output)
    options = spec.keywords()
    streaming = "-" in data and spec.scheduler is None and spec.epsilon is None
    seconds = options.setdefault("checkpoint_seconds", STREAM_CHECKPOINT_SECONDS * streaming)

    from veilmine.api.learn import learn as learn_model

    saving = output if seconds else None
    with _taking_turns(output, [str(spec.update)] if spec.update else []):
        try:
            model = learn_model(data, checkpoint=saving, **options)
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


def check_target(output: Path, inputs: Sequence[Any], what: str = "data") -> None:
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
