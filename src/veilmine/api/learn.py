"""`learn`: a model of rows, made on one machine, on Dask or with differential privacy."""

import math
import os
from typing import Any, Unpack

from veilmine.checks import keywords
from veilmine.cluster.client import is_dask_frame
from veilmine.density import model as working
from veilmine.density.model import Model
from veilmine.density.revisions import updating
from veilmine.density.settings import LearnKeywords
from veilmine.errors import InputError, warn
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.budget import Budget


@keywords
def learn(
    data: Any,
    *,
    update: Model | str | os.PathLike[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 60,
    scheduler: Any = None,
    epsilon: float | None = None,
    delta: float | None = None,
    ledger: str | os.PathLike[str] | None = None,
    person: str | None = None,
    max_rows: int | None = None,
    max_items: int | None = None,
    target: str | None = None,
    **options: Unpack[LearnKeywords],
) -> Model:
    """Read a table or baskets once, and return their density.

    With an `epsilon` and a public `schema`, the result is a differentially private release.

    Args:
        data: A path or several, a pandas, Polars, Arrow or Dask frame, a list of rows or baskets,
            or an iterable of such batches.
        update: A working model, or its path, to go on from. It is not changed.
        checkpoint: A file to save the model to while rows arrive, and at their end.
        checkpoint_seconds: About how often that is done.
        scheduler: An address, "local" or a `distributed.Client`: Dask workers then read the files.
            A Dask frame needs none, and runs where its `compute` would.
        epsilon: The privacy budget of a release, which hides one row, person or basket.
        delta: With `epsilon`, the chance that its bound fails: 1e-9.
        ledger: The file of a total budget to charge.
        person: The column that says whose row it is, to hide all the rows of one person.
        max_rows: The most rows that all those of one `person` count as: 1.
        max_items: With `epsilon`, a basket of more items weighs less; None chooses under noise.
        target: A column or item on which to spend most of `epsilon`, for what goes with it.
    """
    bounds: Any = {"ledger": ledger, "person": person, "max_rows": max_rows, "max_items": max_items}
    if (budget := Budget.asked(epsilon, delta, **bounds)) is not None:
        from veilmine.privacy.dp.release import learn_privately

        if is_dask_frame(data) or any(each is not None for each in (update, checkpoint, scheduler)):
            raise InputError(
                "A private release is made at once, on one machine. With `--epsilon`, leave out "
                "`--update`, `--checkpoint`, `--scheduler` and Dask frames."
            )
        settings, reading = working.settings_for(None, options)
        density, privacy = learn_privately(
            data, budget, settings, ReadOptions(**reading), target=target, **bounds
        )
        return working.model_of(density, settings, privacy=privacy)
    if target is not None:
        warn("Not used, as a model without `--epsilon` has no budget to direct: `--target`.")
    if checkpoint is not None and not 0 < checkpoint_seconds < math.inf:
        raise InputError(
            f"Checkpoints need a positive number of seconds, not {checkpoint_seconds}."
        )
    on_dask = scheduler is not None or is_dask_frame(data)
    if on_dask and checkpoint is not None:
        raise InputError("A run on Dask makes no checkpoints. Leave out `--checkpoint`.")
    with updating(checkpoint):
        start = None if update is None else working.as_model(update)
        if on_dask:
            from veilmine.cluster.tables import learn_on_cluster

            return learn_on_cluster(data, scheduler, start, **options)
        saving = None if checkpoint is None else (checkpoint, checkpoint_seconds)
        return working.learn(data, start=start, saving=saving, **options)
