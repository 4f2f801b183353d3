"""`veilmine learn` and `veilmine merge`."""

from os.path import realpath
from typing import Annotated

import veilmine as vm
from veilmine.api.specs import LearnSpec
from veilmine.cli.arguments import Data
from veilmine.cli.command import Argument, command
from veilmine.cli.output import save_model, tell_saved
from veilmine.io.output.options import ModelOutput

STREAM_CHECKPOINT_SECONDS = 5.0


@command(
    "veilmine learn patients.csv -o patients.vmine",
    common="output epsilon person schema ledger baskets",
)
def learn(data: Data, output: ModelOutput, spec: LearnSpec) -> None:
    """Read a table or baskets once, and save their density.

    With --epsilon, the result is a differentially private release.
    """
    from veilmine.density.revisions import updating

    path, options = output.output, spec.keywords()
    streaming = "-" in data and spec.scheduler is None and spec.epsilon is None
    seconds = options.setdefault("checkpoint_seconds", STREAM_CHECKPOINT_SECONDS * streaming)
    updates = spec.update is not None and realpath(str(spec.update)) == realpath(path)
    with updating(path if updates else None):
        if seconds:
            tell_saved(vm.learn(data, checkpoint=path, **options), path)
        else:
            save_model(vm.learn(data, **options), output)


@command("veilmine merge north.vmine south.vmine -o all.vmine")
def merge(
    models: Annotated[list[str], Argument("MODEL", "Working models, or private releases.")],
    output: ModelOutput,
) -> None:
    """Make one model of the rows of several, even with different categories or bins."""
    save_model(vm.merge(models), output)
