"""`learn`: the one entry to every way of making a model from rows."""

import math
import os
from typing import Any, Unpack

from veilmine.cluster.connection import is_dask_frame
from veilmine.density import model as working
from veilmine.density.model import Model
from veilmine.density.settings import LearnKeywords
from veilmine.errors import InputError


def learn(
    data: Any,
    *,
    update: Model | str | os.PathLike[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 60,
    scheduler: Any = None,
    **options: Unpack[LearnKeywords],
) -> Model:
    """Read a table or baskets once, and return their density.

    `data` is a path or several, a pandas, Polars or Arrow frame, a list of rows or baskets, or an
    iterable of such batches. The result goes on from the model `update`, which is not changed.
    While rows arrive, it is saved to `checkpoint` about every `checkpoint_seconds`.

    With a `scheduler` (an address, "local" or a `distributed.Client`), Dask workers read the files.
    A Dask frame needs none, and then runs where its `compute` would.
    """
    if checkpoint is not None and not 0 < checkpoint_seconds < math.inf:
        raise InputError(
            f"Checkpoints need a positive number of seconds, not {checkpoint_seconds}."
        )
    start = None if update is None else working.as_model(update)
    if scheduler is not None or is_dask_frame(data):
        from veilmine.cluster.learning import learn_on_cluster

        if checkpoint is not None:
            raise InputError("A run on Dask makes no checkpoints. Leave out --checkpoint.")
        return learn_on_cluster(data, scheduler, start, **options)
    saving = None if checkpoint is None else (checkpoint, checkpoint_seconds)
    return working.learn(data, start=start, saving=saving, **options)
