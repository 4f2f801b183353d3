"""`evaluate`: the precision, recall and time of each miner against Apriori, on given data."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar, Unpack

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine.api.itemsets import frequent_itemsets
from veilmine.checks import choice, keywords, whole_number
from veilmine.data.coding import encode_all, encode_batches, encode_in_order, read_batches
from veilmine.data.rows import stacked
from veilmine.density.model import learn
from veilmine.density.settings import ModelKeywords
from veilmine.errors import InputError, warn
from veilmine.io.options import ReadKeywords
from veilmine.io.paths import is_stream, paths_of
from veilmine.itemsets.frequent import itemsets_of
from veilmine.itemsets.miners.moment_window import row_range
from veilmine.itemsets.request import DEFAULT_WINDOW, METHODS, Method, Request, check_support
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.results.scores import Evaluation, compare
from veilmine.itemsets.source import MiningSource, of_model, of_rows, reading_options
from veilmine.itemsets.thresholds import LADDER, at_lowest_step, find_itemsets

T = TypeVar("T")

_DEFAULT_STEPS = 3


@keywords
def evaluate(
    data: Any,
    *,
    min_support: float | Iterable[float] | None = None,
    methods: Method | Sequence[Method] = METHODS,
    windows: int | Sequence[int] = (DEFAULT_WINDOW,),
    max_len: int | None = None,
    slides: int | None = None,
    draws: int | None = None,
    **options: Unpack[ModelKeywords],
) -> Evaluation:
    """Run each method on the data and score it against Apriori.

    `seconds` runs from the data to the result; `mining_seconds` leaves out reading and learning.

    Args:
        data: A table or baskets, as `learn` takes them.
        min_support: One or several; by default three that suit the data.
        methods: Some of "ison", "poet", "apriori" and "moment".
        windows: Moment runs once for each.
        max_len: The most items in an itemset.
        slides: Moment starts this many rows before its last window instead of at the first row.
            Its result is the same, and its time no longer that of the whole stream.
        draws: For "poet", the number of candidates.
    """
    supports = _supports(min_support)
    if slides is not None:
        whole_number("slides", slides, 0)
    base = Request(max_len=max_len, seed=options.get("seed", 0), method="apriori")
    requests: dict[str, Request] = {}
    for name in [methods] if isinstance(methods, str) else methods:
        method = choice("--method", name, METHODS)
        for window in np.atleast_1d(windows).tolist() if method == "moment" else [None]:
            label = f"moment {window}" if window and np.size(windows) > 1 else method
            drawn = draws if method == "poet" else None
            requests[label] = replace(base, method=method, window=window, draws=drawn)
    if not requests:
        raise InputError(f"Name at least one method of {', '.join(METHODS)}.")
    data, rest = _rereadable(data, options)
    for method in {"ison", "apriori", *(request.method for request in requests.values())}:
        _warm_up(method)

    reading = reading_options(rest)
    lowest = min(supports, default=None)
    model, learning = timed(lambda: learn(data, **rest, min_support=lowest))
    # A table is counted in the model's bins, so that equal items have equal names.
    domain = None if model.density.domain.baskets else model.density.domain
    exact_source = timed(lambda: of_rows(*encode_all(data, reading, domain), base))

    @cache
    def in_order() -> tuple[Any, float]:
        if domain is None:
            return timed(lambda: encode_in_order(data, reading))
        return timed(lambda: (domain, stacked(list(encode_batches(data, reading, domain)))))

    @cache
    def from_model() -> tuple[MiningSource, float]:
        source, expanding = timed(lambda: of_model(model))
        return source, learning + expanding

    def run(request: Request, support: float) -> tuple[Itemsets, float, float]:
        if request.method == "moment":
            (known, rows), reading_time = in_order()
            start = 0 if slides is None else len(rows) - slides - (request.window or DEFAULT_WINDOW)
            source = of_rows(known, row_range(rows, max(start, 0), len(rows)), request)
        else:
            source, reading_time = exact_source if request.exact else from_model()
        source = replace(source, rows=replace(source.rows))  # No run gains by another's index.
        asked = replace(request, min_support=support)
        found, mining = timed(lambda: itemsets_of(find_itemsets(source, asked)))
        return found, reading_time + mining, mining

    if not supports:
        first = at_lowest_step(exact_source[0], base).support
        supports = [step for step in LADDER if step >= first][:_DEFAULT_STEPS]
    scores = []
    with progress.task("Evaluating", len(supports) * len(requests)) as advance:
        for support in supports:
            exact = run(base, support)
            for label, request in requests.items():
                try:
                    found, whole, mining = exact if request == base else run(request, support)
                    scores.append(compare(label, found, exact[0], whole, mining))
                except InputError as error:
                    warn(f"Left out {label} at support {support:g}. {error}")
                advance(1)
    return Evaluation(exact_source[0].total, scores)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _supports(given: Any) -> list[float]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    supports = [] if given is None else list(given) if many else [given]
    for support in supports:
        check_support(support)
    return sorted(set(map(float, supports)))


def _rereadable(data: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Data that comes only once is held in memory, as every method reads it."""
    if not isinstance(data, Iterator) and not any(map(is_stream, paths_of(data) or ())):
        return data, dict(options)
    batches = list(read_batches(data, reading_options(options)))
    done = set(ReadKeywords.__annotations__) - {"bins", "categorical", "schema"}
    rest = {name: value for name, value in options.items() if name not in done}
    return batches, {**rest, "baskets": isinstance(batches[0], pa.ListArray)}


@cache
def _warm_up(method: Method) -> None:
    """Keep the loading and compiling of kernels out of the times."""
    table = {name: [str(row % size) for row in range(600)] for name, size in (("a", 2), ("b", 4))}
    frequent_itemsets(table, min_support=0.1, method=method, draws=9 if method == "poet" else None)
