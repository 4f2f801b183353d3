"""`learn`: the one entry to every way of making a model from rows."""

import math
import os
from typing import Any, Unpack

from veilmine.cluster.client import is_dask_frame
from veilmine.density import model as working
from veilmine.density.model import Model
from veilmine.density.settings import LearnKeywords
from veilmine.errors import InputError
from veilmine.privacy.dp.budget import Budget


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
    **options: Unpack[LearnKeywords],
) -> Model:
    """Read a table or baskets once, and return their density.

    `data` is a path or several, a pandas, Polars or Arrow frame, a list of rows or baskets, or an
    iterable of such batches. The result goes on from the model `update`, which is not changed.
    While rows arrive, it is saved to `checkpoint` about every `checkpoint_seconds`.

    With a `scheduler` (an address, "local" or a `distributed.Client`), Dask workers read the files.
    A Dask frame needs none, and then runs where its `compute` would.

    With an `epsilon` and a public `schema`, the result is a differentially private release, charged
    to the `ledger`. It protects one row; or one `person`, of whom `max_rows` (1) rows are kept; or
    one basket, cut to `max_items` (20) items.
    """
    bounds: Any = {"ledger": ledger, "person": person, "max_rows": max_rows, "max_items": max_items}
    if (budget := Budget.asked(epsilon, delta, **bounds)) is not None:
        from veilmine.privacy.dp.release import learn_privately

        if is_dask_frame(data) or any(each is not None for each in (update, checkpoint, scheduler)):
            raise InputError(
                "A private release is made at once, on one machine. With --epsilon, leave out "
                "--update, --checkpoint, --scheduler and Dask frames."
            )
        return learn_privately(data, budget, **bounds, **options)
    if checkpoint is not None and not 0 < checkpoint_seconds < math.inf:
        raise InputError(
            f"Checkpoints need a positive number of seconds, not {checkpoint_seconds}."
        )
    start = None if update is None else working.as_model(update)
    if scheduler is not None or is_dask_frame(data):
        from veilmine.cluster.tables import learn_on_cluster

        if checkpoint is not None:
            raise InputError("A run on Dask makes no checkpoints. Leave out --checkpoint.")
        return learn_on_cluster(data, scheduler, start, **options)
    saving = None if checkpoint is None else (checkpoint, checkpoint_seconds)
    return working.learn(data, start=start, saving=saving, **options)
