"""A source in parts that Dask workers hold. They add exact integers; noise is the client's job.

Every task is a function of its inputs, so Dask repeats those of a worker that is lost.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

from veilmine._runtime import progress
from veilmine.cluster.client import (
    computed,
    connected,
    constant,
    is_dask_frame,
    persisted,
    reduced,
    task,
)
from veilmine.data.declared import declare
from veilmine.data.parts import Scan, in_parts
from veilmine.data.sums import Bounded, Parts, Source
from veilmine.errors import RefusedError, VeilmineError
from veilmine.io.layout.held import Dealt, HeldReader, joined
from veilmine.io.layout.scan import Written
from veilmine.io.locations.paths import shared_paths
from veilmine.io.source import TableSource

T = TypeVar("T")

MOST_GROUPS = 32


@dataclass(frozen=True)
class ClusterParts(Parts):
    """Parts that stay on workers while they are referred to."""

    held: Sequence[Any]
    client: Any

    def mapped(self, function: Callable[[Any], Any]) -> Parts:
        made = [task(_guarded, part, call=function) for part in self.held]
        return ClusterParts(persisted(made, self.client), self.client)

    def added(self, function: Callable[[Any], T], add: Callable[[T, T], T]) -> T:
        terms = [task(_guarded, part, call=function) for part in self.held]
        total: T = computed(reduced(_sum, terms, add=add), self.client)
        return total


@contextmanager
def opened(source: Source, scheduler: Any, *, private: bool) -> Iterator[Source]:
    """Yield the source with its `parts`: on Dask for a `scheduler` or a Dask frame, else here."""
    if scheduler is None and not is_dask_frame(source.data):
        yield in_parts(source, private=private)
        return
    with connected(scheduler) as client, progress.task("Counting on the cluster"):
        yield _spread(source, client, private=private)


def _spread(source: Source, client: Any, *, private: bool) -> Source:
    options, scan = source.options, Scan(replace(source, data=()))
    frame = is_dask_frame(source.data)
    pieces = source.data.to_delayed() if frame else [constant(shared_paths(source.data))]
    if private:
        scan = replace(
            scan, reader=computed(task(_guarded, pieces[0], call=_declared, scan=scan), client)
        )
    if not private and options.item:  # An exact reader needs all the lines of a basket.
        pieces = [pieces] if frame else pieces
    elif not frame:
        names = scan.reader.layout.names if scan.reader else ()
        pieces = list(map(constant, TableSource(source.data).partitions(names)))
    if source.person is None and not (private and options.item):
        parts = [task(_guarded, piece, call=_whole_part, scan=scan) for piece in pieces]
    else:
        threads = 1 if client is None else sum(client.nthreads().values())
        count = min(max(len(pieces), threads), MOST_GROUPS)
        dealt = [task(_guarded, piece, call=_dealt, scan=scan) for piece in pieces]
        shares = ([task(_share, each, at=at, of=count) for each in dealt] for at in range(count))
        parts = [task(_guarded, *own, call=_gathered, scan=scan) for own in shares]
    return replace(source, data=scan.reader, parts=ClusterParts(persisted(parts, client), client))


def _guarded(*inputs: Any, call: Callable[..., T], **fixed: Any) -> T:
    """Return the call's result. An unforeseen error could quote a row, so its text is lost."""
    try:
        with progress.unobserved():
            return call(*inputs, **fixed)
    except VeilmineError:
        raise
    except Exception as error:
        cause = type(error).__name__
    raise RefusedError(f"A Dask worker failed with {cause}. Try the run without `--scheduler`.")


def _declared(data: Any, *, scan: Scan) -> HeldReader:
    return HeldReader(declare(data, scan.source.options, scan.source.person))


def _rows(data: Any, scan: Scan) -> list[Written]:
    return [] if getattr(data, "empty", False) else list(scan.rows(data))


def _whole_part(data: Any, *, scan: Scan) -> Bounded[Source]:
    return scan.part(_rows(data, scan))


def _dealt(data: Any, *, scan: Scan) -> list[Dealt]:
    return [Dealt.of(each) for each in joined(_rows(data, scan))]


def _share(dealt: list[Dealt], *, at: int, of: int) -> list[Written]:
    return joined([each.share(at, of) for each in dealt])


def _gathered(*shares: list[Written], scan: Scan) -> Bounded[Source]:
    return scan.part(joined([each for share in shares for each in share]))


def _sum(*terms: T, add: Callable[[T, T], T]) -> T:
    return reduce(add, terms)
