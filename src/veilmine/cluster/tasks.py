"""Building Dask graphs whose tasks each keep to the one thread that a worker gives them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any
from uuid import uuid4

from veilmine._runtime.threads import serially

FAN_IN = 4


def task(function: Callable[..., Any], *inputs: Any, **fixed: Any) -> Any:
    """A delayed call on the results of other tasks. Dask does not look into what is `fixed`."""
    import dask

    call = partial(_run_serially, partial(function, **fixed))
    # Dask shows tasks, and guesses how long they take, by the start of their key.
    key = f"{function.__name__.strip('_')}-{uuid4().hex}"
    return dask.delayed(call, name=key)(*inputs, dask_key_name=key)


def constant(value: Any) -> Any:
    """A value as an input of tasks, sent once however many of them need it."""
    import dask

    return dask.delayed(value, traverse=False)


def spread(make: Callable[[int], Any], count: int, client: Any) -> list[Any]:
    """Tasks that prefer different workers. Dask would queue them all where their input lies."""
    import dask

    threads = {} if client is None else client.nthreads()
    workers = [[address] for address, own in threads.items() for _ in range(own)]
    tasks = []
    for at, preferred in zip(range(count), cycle(workers or [[]]), strict=False):
        with dask.annotate(workers=preferred, allow_other_workers=True):
            tasks.append(make(at))
    return tasks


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


def _run_serially(function: Callable[..., Any], *inputs: Any) -> Any:
    return serially(lambda given: function(*given), inputs)
