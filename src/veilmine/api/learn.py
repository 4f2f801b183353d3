"""`learn`: a model of rows, made on one machine, on Dask or with differential privacy."""

import math
import os
from collections.abc import Iterable
from typing import Any

from veilmine.api.specs import LearnSpec
from veilmine.cluster.client import is_dask_frame
from veilmine.density import model as working
from veilmine.density.model import Model
from veilmine.density.revisions import updating
from veilmine.density.settings import ModelOptions
from veilmine.errors import InputError, warn
from veilmine.io.locations.outputs import check_output, input_files
from veilmine.spec import takes


@takes(LearnSpec)
def learn(data: Any, spec: LearnSpec) -> Model:
    """Read a table or baskets once, and return their density.

    With an `epsilon`, the result is a differentially private release.

    Args:
        data: A path or several, a pandas, Polars, Arrow or Dask frame, a list of rows or baskets,
            or an iterable of such batches.
    """
    options = spec.keywords(ModelOptions)
    update, checkpoint, scheduler = spec.update, spec.checkpoint, spec.scheduler
    if spec.budget is not None:
        from veilmine.api.private_runs import private_release

        if checkpoint is not None:
            raise InputError("A private release is made at once. Leave out `--checkpoint`.")
        return private_release(data, spec)
    if spec.target is not None and spec.item is None:
        warn("Not used, as a model without `--epsilon` has no budget to direct: `--target`.")
    if checkpoint is not None and not 0 < spec.checkpoint_seconds < math.inf:
        raise InputError(
            f"Checkpoints need a positive number of seconds, not {spec.checkpoint_seconds}."
        )
    on_dask = scheduler is not None or is_dask_frame(data)
    if on_dask and checkpoint is not None:
        raise InputError("A run on Dask makes no checkpoints. Leave out `--checkpoint`.")
    if checkpoint is not None:
        check_output(checkpoint, input_files([data, *spec.files()]), force=spec.force)
    with updating(checkpoint):
        start = None if update is None else working.as_model(update)
        if on_dask:
            from veilmine.cluster.tables import learn_on_cluster

            return learn_on_cluster(data, scheduler, start, **options)
        saving = None if checkpoint is None else (checkpoint, spec.checkpoint_seconds)
        return working.learn(data, start=start, saving=saving, **options)


def merge(models: Iterable[Model | str | os.PathLike[str]]) -> Model:
    """One model of the rows of several `models` or paths, which may differ in categories and bins.

    Working models give a working model, with the settings of the first. Private releases give a
    release, at no further cost, whose guarantee states what they cost together.
    """
    models = list(models)
    parts = [working.as_model(each) for each in models]
    if all(each.privacy is None for each in parts):
        merged = working.merge(parts)
    else:
        from veilmine.privacy.releases import merge_releases

        merged = merge_releases(parts)
    merged._made_from(models)
    return merged
