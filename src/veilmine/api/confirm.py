"""`confirm`: a list of itemsets or rules, counted afresh on data."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.api.load import load_result
from veilmine.api.private_runs import private_sums
from veilmine.api.specs import ConfirmSpec
from veilmine.cluster.client import is_dask_frame
from veilmine.cluster.parts import opened
from veilmine.data.loading import read_rows, tally_all
from veilmine.data.schema.domain import without_selection
from veilmine.data.sums import Source
from veilmine.density.model import Model, is_model_file
from veilmine.errors import InputError
from veilmine.io.locations.paths import paths_of
from veilmine.io.options import ReadOptions
from veilmine.io.output.result import Result
from veilmine.io.output.saved import is_result_file
from veilmine.itemsets.confirmation.confirmed import ListCounts, confirmed
from veilmine.itemsets.confirmation.exact import ListedTerms, TermTotals, from_terms, terms_in
from veilmine.itemsets.confirmation.pattern_list import MAX_PATTERNS, PatternList, read_patterns
from veilmine.kinds import kind_named
from veilmine.privacy.dp import confirm as private
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.spec import takes


@takes(ConfirmSpec)
def confirm(
    result: Result | Mapping[str, Any] | Sequence[str] | str | os.PathLike[str],
    data: Any,
    spec: ConfirmSpec,
) -> Any:
    """Count the same itemsets, rules or sequences on data, with 95% intervals, and test them.

    Use rows that did not propose the patterns, or an `epsilon` on those of the release that did.

    Args:
        result: Itemsets, rules or sequences, or the path of their JSON.
            Or your own patterns, as lines such as "age>=50, sex=f -> died=yes", or their file.
            With `time`, the lines are sequences such as "triage -> x-ray -> cast".
        data: A table or baskets, as `learn` takes them.
    """
    listed: Any = result
    if isinstance(result, Mapping) or is_result_file(result):
        listed = load_result(listed)
    if isinstance(listed, Result) and (kind := kind_named(listed.kind)).confirm:
        return kind.load("confirm")(listed, data, spec)
    if spec.time is not None:
        return kind_named("sequences").load("confirm")(listed, data, spec)
    if spec.within is not None:
        raise InputError("`--within` is for sequences. Name their `--time` too, or leave it out.")
    budget, reading = spec.budget, spec.part(ReadOptions)
    most = MAX_PATTERNS if budget is None else private.MAX_PATTERNS
    patterns = read_patterns(result, most, significant=spec.significant)
    if isinstance(data, Model) or any(map(is_model_file, paths_of(data) or ())):
        raise InputError("confirm counts rows, and a model holds none. Name the data.")
    patterns = patterns.stating(direction=spec.direction or patterns.facts.direction)
    reading = patterns.reading(reading)
    if not len(patterns):  # Nothing is read, and so nothing is charged.
        measured = ListCounts(np.empty(patterns.events[1].shape, np.int64), 0, 1.0)
        measured = replace(measured, privacy=patterns.result.privacy)
    elif budget is None:
        measured = _count_exactly(patterns, Source(data, reading, spec.person), spec.scheduler)
    else:
        private.check_list(patterns)
        baskets = bool(reading.baskets or reading.item or reading.hierarchy is not None)
        reading = private.reading_for(patterns, reading, baskets=baskets)
        with private_sums(data, reading, spec, "confirm") as sums:
            measured = private.measure_list(sums, patterns, sums.source.options, spec.max_rows or 1)
    return confirmed(patterns, measured, only_standing=spec.significant)


def _count_exactly(patterns: PatternList, source: Source, scheduler: Any) -> ListCounts:
    """Count in parts, unless the rows are weighted: their effective number does not add up."""
    on_dask = scheduler is not None or is_dask_frame(source.data)
    if source.options.row_weight is not None and on_dask:
        raise InputError("With `--scheduler`, `--row-weight` needs `--epsilon`. Leave one out.")
    if source.options.row_weight is not None or not (on_dask or source.person):
        rows = read_rows(source.data, without_selection(source.options), person=source.person)
        return from_terms(
            patterns, *terms_in(tally_all(rows), patterns, source.options, source.person)
        )
    with opened(source, scheduler, private=False) as parts:
        terms = LocalSums.of(parts, None).view(ListedTerms.of(patterns, source.options.schema))
        return from_terms(patterns, terms.total(TermTotals()))
