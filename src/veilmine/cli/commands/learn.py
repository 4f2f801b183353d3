"""`veilmine learn` and `veilmine merge`."""

from os.path import realpath
from typing import Annotated

import typer
from typer import Argument

from veilmine.api.specs import (
    LearnSpec,
)
from veilmine.cli.arguments import Data
from veilmine.cli.command import command
from veilmine.cli.output import save_model, tell_saved
from veilmine.io.locations.outputs import check_output
from veilmine.io.output.options import ModelOutput

STREAM_CHECKPOINT_SECONDS = 5.0


def register(app: typer.Typer) -> None:
    command(
        app,
        example="veilmine learn patients.csv -o patients.vmine",
        common="epsilon person schema ledger baskets",
    )(learn)
    command(app, example="veilmine merge north.vmine south.vmine -o all.vmine")(merge)


def learn(data: Data, output: ModelOutput, spec: LearnSpec) -> None:
    """Read a table or baskets once, and save their density.

    With --epsilon, the result is a differentially private release.
    """
    path = output.output
    check_output(path, release=spec.epsilon is not None, force=output.force)
    options = spec.keywords()
    streaming = "-" in data and spec.scheduler is None and spec.epsilon is None
    seconds = options.setdefault("checkpoint_seconds", STREAM_CHECKPOINT_SECONDS * streaming)

    from veilmine.api.learn import learn as learn_model
    from veilmine.density.revisions import updating

    saving = path if seconds else None
    updates = spec.update is not None and realpath(str(spec.update)) == realpath(path)
    with updating(path if updates else None):
        model = learn_model(data, checkpoint=saving, **options)
        if saving is None:
            save_model(model, output)
        else:
            tell_saved(model, path)


def merge(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Working models, or private releases.")
    ],
    output: ModelOutput,
) -> None:
    """Make one model of the rows of several, even with different categories or bins."""
    from veilmine.api.learn import merge as merge_models

    save_model(merge_models(models), output)
