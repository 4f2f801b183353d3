"""Building Dask graphs whose tasks each keep to the one thread that a worker gives them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from veilmine.threads import serially

FAN_IN = 4


def task(function: Callable[..., Any], *inputs: Any, **fixed: Any) -> Any:
    """A delayed call on the results of other tasks. Dask does not look into what is `fixed`."""
    import dask

    call = partial(_alone, partial(function, **fixed))
    return dask.delayed(call, name=function.__name__, pure=False)(*inputs)


def constant(value: Any) -> Any:
    """A value as an input of tasks, sent once however many of them need it."""
    import dask

    return dask.delayed(value, traverse=False)


def reduced(function: Callable[..., Any], results: Sequence[Any], **fixed: Any) -> Any:
    """`function(*results)` as a tree of tasks, whose shape does not depend on the workers."""
    while len(results) > 1:
        groups = [results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN)]
        results = [task(function, *group, **fixed) if group[1:] else group[0] for group in groups]
    return results[0]


def computed(result: Any, client: Any) -> Any:
    """Run the graph on the client's cluster, or without one on Dask's default scheduler."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        return dask.compute(result, scheduler=client)[0]


def _alone(function: Callable[..., Any], *inputs: Any) -> Any:
    return serially(lambda given: function(*given), inputs)
