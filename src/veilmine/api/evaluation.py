"""`evaluate`: the precision, recall and time of each miner against Apriori, on given data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, cast

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine.api.itemsets import frequent_itemsets
from veilmine.api.rehearsal import rehearse
from veilmine.api.specs import EvaluateSpec
from veilmine.data.loading import (
    WEIGHTLESS,
    cells_of,
    encode_batches,
    encode_in_order,
    encode_weighted,
    read_rows,
)
from veilmine.data.rows import stacked
from veilmine.data.weights import WeightedBatch
from veilmine.density.model import learn
from veilmine.density.settings import LearningOptions
from veilmine.errors import InputError, as_written, warn
from veilmine.io.locations.addresses import is_database
from veilmine.io.locations.paths import is_stream, paths_of
from veilmine.io.options import ReadOptions
from veilmine.itemsets.frequent import itemsets_of
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import DEFAULT_WINDOW, METHODS, Method, Request
from veilmine.itemsets.results.patterns import Itemsets
from veilmine.itemsets.results.scores import Evaluation, score_against, supports_from, timed
from veilmine.itemsets.source import of_model, of_rows, require_weighable
from veilmine.itemsets.thresholds import at_lowest_step, find_itemsets
from veilmine.spec import takes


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
    if spec.budget:
        return rehearse(*_rereadable(data, spec), supports)
    base = Request(max_len=spec.max_len, seed=spec.seed, method="apriori")
    requests, (data, spec) = _requests(spec, base), _rereadable(data, spec)
    for method in {"ison", "apriori", *(request.method for request in requests.values())}:
        _warm_up(method)

    reading, options = spec.part(ReadOptions), spec.keywords(ReadOptions, LearningOptions)
    lowest = min(supports, default=None)
    model, learning = timed(lambda: learn(data, **options, min_support=lowest))
    # A table is counted in the model's bins, so that equal items have equal names.
    domain = None if model.density.domain.baskets else model.density.domain
    (known, rows, weights), counting = timed(lambda: encode_weighted(data, reading, domain))
    counted = of_rows(known, rows, base, weights)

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
            (known, rows), before = in_order()
            if spec.slides is not None:
                start = len(rows) - spec.slides - (request.window or DEFAULT_WINDOW)
                rows = rows.reweighted(rows.weights * (np.arange(len(rows)) >= start))
            source = of_rows(known, rows, request)
        else:
            source, before = (counted, counting) if request.exact else from_model()
        source = replace(source, rows=replace(source.rows))  # No run gains by another's index.
        asked = replace(request, min_support=support)
        found, mining = timed(lambda: itemsets_of(find_itemsets(source, asked)))
        return found, before + mining, mining

    supports, scores = supports or supports_from(at_lowest_step(counted, base).support), []
    with progress.task("Evaluating", len(supports) * len(requests)) as advance:
        for support in supports:
            exact = run(base, support)
            for label, request in requests.items():
                try:
                    found, whole, mining = exact if request == base else run(request, support)
                    scores.append(score_against(label, found, exact[0], whole, mining))
                except InputError as error:
                    warn(f"Left out {label} at support {support:g}. {as_written(error)}")
                advance(1)
    return Evaluation(round(counted.row_count), scores, counted.weighted)


def _requests(spec: EvaluateSpec, base: Request) -> dict[str, Request]:
    """The runs to score, by their labels."""
    methods, windows = np.atleast_1d(spec.methods).tolist(), np.atleast_1d(spec.windows).tolist()
    if spec.row_weight is not None and spec.methods == METHODS:
        warn("Left out moment, which cannot take `--row-weight`.")
        methods.remove("moment")
    requests = {}
    for method in methods:
        for window in windows if method == "moment" else [None]:
            label = f"moment {window}" if window and len(windows) > 1 else method
            draws = spec.draws if method == "poet" else None
            requests[label] = replace(base, method=method, window=window, draws=draws)
            if spec.row_weight is not None:
                require_weighable(requests[label])
    if not requests:
        raise InputError(f"Name at least one method of {', '.join(METHODS)}.")
    return requests


def _rereadable(data: Any, spec: EvaluateSpec) -> tuple[Any, EvaluateSpec]:
    """Data that comes only once is held in memory, as every method reads it."""
    once = isinstance(data, Iterator) or is_database(data)
    if not once and not any(map(is_stream, paths_of(data) or ())):
        return data, spec
    if not (read := list(read_rows(data, spec.part(ReadOptions)))):
        raise InputError(WEIGHTLESS)
    batches = [each.as_table() if isinstance(each, WeightedBatch) else each for each in read]
    done = ReadOptions.options().keys() - {"bins", "cuts", "categorical", "schema", "row_weight"}
    rest = {name: value for name, value in spec.keywords().items() if name not in done}
    baskets = isinstance(cells_of(read[0]), pa.ListArray)
    return batches, EvaluateSpec.from_keywords({**rest, "baskets": baskets})


@cache
def _warm_up(method: Method) -> None:
    """Keep the loading and compiling of kernels out of the times."""
    table = {name: [str(row % size) for row in range(600)] for name, size in (("a", 2), ("b", 4))}
    frequent_itemsets(table, min_support=0.1, method=method, draws=9 if method == "poet" else None)
