"""Reaching or starting a Dask scheduler, and building graphs of one-thread tasks for it."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from typing import Any
from uuid import uuid4

from veilmine._runtime.threads import serially, thread_count
from veilmine.errors import InputError, RefusedError, import_extra

FAN_IN = 4
CONNECT_SECONDS = 5
WORKER_SECONDS = 30


def is_dask_frame(data: object) -> bool:
    """Whether the data is a Dask frame or series. Asking imports nothing."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a client for an address, for "local", or for a `distributed.Client`, which stays open.

    None yields None: `dask.compute(..., scheduler=None)` then uses the caller's own default.
    """
    if scheduler is None:
        yield None
        return
    distributed = import_extra("distributed", "`--scheduler`", "cluster")
    with ExitStack() as stack:
        if isinstance(scheduler, distributed.Client):
            client = scheduler
        elif scheduler == "local":
            client = stack.enter_context(_client(stack.enter_context(local_cluster())))
        else:
            client = stack.enter_context(_client(scheduler))
        try:
            _check_workers(client)
            yield client
        except distributed.KilledWorker:
            raise RefusedError(
                "A task kept killing its workers, probably for lack of memory. Give them more, or "
                "save the data in smaller files or row groups."
            ) from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise RefusedError("The Dask scheduler went away during the run. Run again.") from None


def local_cluster(workers: int | None = None) -> Any:
    """One-thread worker processes, by default one a core, that listen on loopback alone."""
    import dask
    import distributed

    # Dask has workers hand freed memory back at once, which doubles the time of reading.
    with dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}):
        return distributed.LocalCluster(
            n_workers=workers or thread_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )


def _client(address: Any) -> Any:
    import distributed

    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise RefusedError(
            f"No Dask scheduler answered at {address} within {CONNECT_SECONDS} s. Check the "
            "address, or use `--scheduler local`."
        ) from None
    except (TypeError, ValueError):
        raise InputError(
            f"`--scheduler` takes 'local' or an address such as tcp://HOST:8786, not {address!r}."
        ) from None


def _check_workers(client: Any) -> None:
    from importlib import metadata

    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise RefusedError(
            f"The Dask scheduler had no worker for {WORKER_SECONDS} s. Run `dask worker` first."
        ) from None
    own = metadata.version("veilmine")
    for worker, found in client.run(metadata.version, "veilmine", on_error="return").items():
        # A worker that has just died is no obstacle: others take over its tasks.
        if found != own and not isinstance(found, OSError):
            raise RefusedError(
                f"The Dask worker at {worker} needs Veilmine {own}. Install it there."
            )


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
    first, *others = last = partly_reduced(function, results, **fixed)
    return task(function, *last, **fixed) if others else first


def partly_reduced(function: Callable[..., Any], results: Sequence[Any], **fixed: Any) -> list[Any]:
    """The few inputs of the last task of `reduced`, which would have to run alone."""
    while len(results) > FAN_IN:
        groups = [results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN)]
        results = [task(function, *group, **fixed) if group[1:] else group[0] for group in groups]
    return list(results)


def persisted(results: list[Any], client: Any) -> list[Any]:
    """Start the tasks, and return their results, which stay where they are made."""
    import dask

    # Given a client that is not the default one, dask.persist would fetch the results.
    return list(dask.persist(*results) if client is None else client.persist(results))


def computed(result: Any, client: Any) -> Any:
    """Run the graph on the client's cluster, or without one on Dask's default scheduler."""
    import dask

    # Undoing this setting would also remove all defaults of a `distributed` imported meanwhile.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1GB"}
    with dask.config.set(quiet if "distributed" in sys.modules else {}):
        return dask.compute(result, scheduler=client)[0]


def _run_serially(function: Callable[..., Any], *inputs: Any) -> Any:
    return serially(lambda given: function(*given), inputs)
