"""`evaluate`: the precision, recall and time of each miner against Apriori, on given data.

With an epsilon it scores a private release instead.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine.api.itemsets import association_rules, frequent_itemsets
from veilmine.api.learn import learn as learn_release
from veilmine.api.specs import EvaluateSpec
from veilmine.data.encoding import encode
from veilmine.data.loading import (
    WEIGHTLESS,
    cells_of,
    domain_of,
    encode_batches,
    encode_in_order,
    encode_weighted,
    read_batches,
    read_rows,
    tally_all,
)
from veilmine.data.rows import stacked
from veilmine.data.sums import Source
from veilmine.data.weights import WeightedBatch
from veilmine.density.model import learn
from veilmine.density.settings import LearningOptions
from veilmine.errors import InputError, as_written, warn
from veilmine.guarantee.budget import Budget
from veilmine.io.locations.addresses import is_database
from veilmine.io.locations.paths import is_stream, paths_of
from veilmine.io.options import ReadOptions
from veilmine.itemsets.frequent import itemsets_of
from veilmine.itemsets.miners.moment_window import row_range
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import DEFAULT_WINDOW, METHODS, Method, Request
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.results.rehearsal import TOP_RULES, Rehearsal, Trust, trust_in
from veilmine.itemsets.results.scores import Evaluation, Score, compare
from veilmine.itemsets.source import (
    of_model,
    of_rows,
    require_weighable,
)
from veilmine.itemsets.thresholds import LADDER, at_lowest_step, find_itemsets
from veilmine.privacy.dp.bounded_rows import Coded, OwnedRows
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.reading import read_cells
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.spec import takes

T = TypeVar("T")

_DEFAULT_STEPS = 3


@takes(EvaluateSpec)
def evaluate(data: Any, spec: EvaluateSpec) -> Evaluation:
    """Run each method on the data and score it against Apriori.

    `seconds` runs from the data to the result; `mining_seconds` leaves out reading and learning.

    With an `epsilon`, rehearse a private release instead: score its itemsets, its
    top rules and its intervals against exact counts. The result is not private.

    Args:
        data: A table or baskets, as `learn` takes them.
    """
    supports: list[float] = sorted(set(np.atleast_1d(cast(Any, spec.min_support or ())).tolist()))
    options = spec.keywords(ReadOptions, LearningOptions)
    if budget := spec.budget:
        if spec.period is not None:
            raise InputError("A rehearsal reads all the rows. Leave out `--period`.")
        bounds = {
            name: getattr(spec, name) for name in ("person", "max_rows", "max_items", "target")
        }
        data, rest = _rereadable(data, options)
        return _rehearse(data, budget, supports, spec.max_len, bounds, rest)
    base = Request(max_len=spec.max_len, seed=spec.seed, method="apriori")
    requests: dict[str, Request] = {}
    methods: Any = spec.methods
    windows, slides, draws = spec.windows, spec.slides, spec.draws
    weighted = spec.row_weight is not None
    if weighted and methods == METHODS:
        warn("Left out moment, which cannot take `--row-weight`.")
        methods = [name for name in METHODS if name != "moment"]
    for method in methods:
        for window in np.atleast_1d(windows).tolist() if method == "moment" else [None]:
            label = f"moment {window}" if window and np.size(windows) > 1 else method
            drawn = draws if method == "poet" else None
            requests[label] = replace(base, method=method, window=window, draws=drawn)
            if weighted:
                require_weighable(requests[label])
    if not requests:
        raise InputError(f"Name at least one method of {', '.join(METHODS)}.")
    data, rest = _rereadable(data, options)
    for method in {"ison", "apriori", *(request.method for request in requests.values())}:
        _warm_up(method)

    reading = _reading(rest)
    lowest = min(supports, default=None)
    model, learning = timed(lambda: learn(data, **rest, min_support=lowest))
    # A table is counted in the model's bins, so that equal items have equal names.
    domain = None if model.density.domain.baskets else model.density.domain

    def counted() -> MiningSource:
        known, rows, weights = encode_weighted(data, reading, domain)
        return of_rows(known, rows, base, weights)

    exact_source = timed(counted)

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
                    warn(f"Left out {label} at support {support:g}. {as_written(error)}")
                advance(1)
    own = exact_source[0].weighted
    return Evaluation(round(own.rows) if own else exact_source[0].total, scores, own)


def _rehearse(
    data: Any,
    budget: Budget,
    supports: list[float],
    max_len: int | None,
    bounds: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Rehearsal:
    base = Request(max_len=max_len, method="apriori")
    if bounds["person"] is None:  # A rehearsal publishes nothing, so no one need be named.
        bounds = {**bounds, "privacy_unit": "row"}
    release, learning = timed(
        lambda: learn_release(data, epsilon=budget.epsilon, delta=budget.delta, **bounds, **options)
    )
    reading, domain, person = _reading(options), release.density.domain, bounds["person"]
    if domain.baskets:  # The exact itemsets may hold items that the release left out.
        tally = tally_all(read_batches(data, reading, baskets=True))
        rows, whole = encode(tally, domain), domain_of(tally, reading)
        exact, unit = of_rows(whole, encode(tally, whole), base), 1
    else:
        sums = LocalSums.of(Source(data, reading, person), None)
        cells = read_cells(sums, reading, Allowance(), bounds["max_rows"] or 1)[0]
        assert isinstance(cells, LocalSums) and isinstance(cells.rows, OwnedRows)
        rows, unit = Coded(domain).apply(cells.rows), cells.row_weight
        exact = of_rows(domain, rows, base)
    if not exact.total:
        raise InputError("No row was read, so there is nothing to compare the release with.")
    asked: Any = {"max_len": max_len, "intervals": True}
    for_rules: Any = {**asked, "min_lift": 1, "prune": True, "target": bounds["target"]}
    if not supports:
        with progress.unobserved():
            first = frequent_itemsets(release, max_len=max_len).min_support
            if bounds["target"] is not None:
                first = min(first, association_rules(release, **for_rules).min_support)
        supports = [first, *(step for step in LADDER if step > first)][:_DEFAULT_STEPS]
    scores, trust = list[Score](), list[Trust]()
    for support in supports:
        try:
            with progress.unobserved():
                found, mining = timed(
                    partial(frequent_itemsets, release, min_support=support, **asked)
                )
                rules = association_rules(release, min_support=support, top=TOP_RULES, **for_rules)
            true = itemsets_of(find_itemsets(exact, replace(base, min_support=support)))
        except InputError as error:
            if support == supports[-1] and not scores:
                raise
            warn(f"Left out support {support:g}. {as_written(error)}")
        else:
            scores.append(compare("ison", found, true, learning + mining, mining))
            trust.append(trust_in(found, rules, domain, rows))
    size = round(exact.total / unit)
    terms = str(budget)
    if reading.row_weight is not None:
        terms += f", weighted by {reading.row_weight} (its maximum counts as one row)"
    return Rehearsal(size, scores, trust, terms)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _reading(options: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**{key: options[key] for key in options if key in ReadOptions.options()})


def _rereadable(data: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Data that comes only once is held in memory, as every method reads it."""
    once = isinstance(data, Iterator) or is_database(data)
    if not once and not any(map(is_stream, paths_of(data) or ())):
        return data, dict(options)
    read = list(read_rows(data, _reading(options)))
    if not read:
        raise InputError(WEIGHTLESS)
    batches = [each.as_table() if isinstance(each, WeightedBatch) else each for each in read]
    done = ReadOptions.options().keys() - {"bins", "cuts", "categorical", "schema", "row_weight"}
    rest = {name: value for name, value in options.items() if name not in done}
    return batches, {**rest, "baskets": isinstance(cells_of(read[0]), pa.ListArray)}


@cache
def _warm_up(method: Method) -> None:
    """Keep the loading and compiling of kernels out of the times."""
    table = {name: [str(row % size) for row in range(600)] for name, size in (("a", 2), ("b", 4))}
    frequent_itemsets(table, min_support=0.1, method=method, draws=9 if method == "poet" else None)
