"""The release job: the private learners of tables and baskets, on noisy sums of all sites.

`learn_release` asks and `ReleaseJob` answers. Kernels check no bounds, so every query is checked.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from veilmine.federation.jobs.rows.private import (
    check_shared,
    check_unit,
    read_bounded,
    run_unit,
)
from veilmine.federation.jobs.table import (
    Learned,
    chosen_fields,
    field_names,
    model_bytes,
    without_person,
)
from veilmine.federation.runs.noisy_job import NoisySumJob, PooledSums
from veilmine.federation.runs.query_coding import require
from veilmine.federation.runs.site_noise import BoundedRows

from veilmine._runtime.arrays import Indexes
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows, Rows
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain, public_items, with_missing
from veilmine.density.model import Model, model_of
from veilmine.density.settings import Settings
from veilmine.errors import InputError, as_written
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.messages import ProtocolError, out_of_turn
from veilmine.federation.runs.job import Pool
from veilmine.federation.runs.session import Session, session
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy
from veilmine.io.names import match_name
from veilmine.io.options import ReadOptions, SchemaSource
from veilmine.privacy.dp import release
from veilmine.privacy.dp.baskets.learner import private_baskets
from veilmine.privacy.dp.baskets.queries import (
    BasketCount,
    HeldHistogram,
    ItemsetCounts,
    OfItemTable,
)
from veilmine.privacy.dp.baskets.release import of_baskets
from veilmine.privacy.dp.baskets.search import MAX_LENGTH
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.tables.marginals import MarginalsQuery

MAX_CELLS = 1 << 21
"""In the answer to one query."""


def _options_of(request: messages.ReleaseRequest) -> ReadOptions:
    return ReadOptions(schema=request.schema, bins=request.bins)


def _domain_of(request: messages.ReleaseRequest) -> Domain:
    """Return the public columns or items of a run."""
    schema, options = read_schema(request.schema), _options_of(request)
    if request.baskets:
        return public_items(schema, options)
    return release.check_width(public_domain(schema, options))


class ReleaseJob(NoisySumJob[messages.ReleaseRequest, Rows]):
    """A site's noisy answers to a private learner, of rows that are read by the schema alone."""

    purpose, result_suffix = "learn", "vmine"
    queries = (MarginalsQuery, BasketCount, HeldHistogram, ItemsetCounts, OfItemTable)

    def describe(self) -> str:
        request, noise = self.request, self.noise
        what = "baskets" if request.baskets else field_names(request.schema)
        most = f" max_rows={request.max_rows}" * (noise.unit == "person")
        return f"learn {what} epsilon={noise.epsilon} delta={noise.delta} unit={noise.unit}{most}"

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        check_unit(dataset, self.noise, self.request.max_rows, baskets=self.request.baskets)
        try:
            self.domain = _domain_of(self.request)
            if not self.request.baskets:
                self.domain = release.coded_domain(self.domain, _options_of(self.request))
        except InputError as error:
            raise ProtocolError(
                f"a schema that cannot be used: {as_written(error)[:300]}"
            ) from None
        for name in () if self.domain.baskets else self.domain.names:
            check_shared(name, dataset)

    def read(self, dataset: Dataset, policy: Policy) -> BoundedRows[Rows]:
        return read_bounded(dataset, self.request.schema, self.domain, self.request.max_rows)

    def check_query(self, query: Any) -> None:
        width = len(self.domain)
        require(self.domain.baskets != isinstance(query, MarginalsQuery))
        match query:
            case MarginalsQuery():
                _check_marginals(query, self.domain.sizes)
            case OfItemTable(items, inner):
                require(0 < len(items) <= release.MAX_COLUMNS and min(items) >= 0)
                require(max(items) < width and isinstance(inner, MarginalsQuery))
                assert isinstance(inner, MarginalsQuery)
                _check_marginals(inner, (2,) * len(items))
            case HeldHistogram(sets, edges):
                # Searching edges out of order could let one basket move the class of the next.
                require(edges.ndim == 1 and len(edges) <= 1000 and np.all(edges[:-1] < edges[1:]))
                _check_itemsets(sets, width)
            case ItemsetCounts(sets, bound):
                require(1 <= bound <= MAX_CELLS)
                _check_itemsets(sets, width)

    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[None, bytes]:
        if not isinstance(result, messages.TableResult):
            raise out_of_turn(result)
        return None, payload


def _check_marginals(query: MarginalsQuery, sizes: Sequence[int]) -> None:
    require(query.fits(DenseRows(np.zeros((0, 0), np.uint16), tuple(sizes), np.zeros(0, np.int64))))


def _check_itemsets(sets: Indexes, width: int) -> None:
    """Each row must hold items in rising order, and then only padding."""
    require(sets.ndim == 2 and 0 < len(sets) <= MAX_CELLS and 0 < sets.shape[1] <= MAX_LENGTH)
    require(sets.min() >= -1 and sets.max() < width and sets[:, 0].min() >= 0)
    before, after = sets[:, :-1], sets[:, 1:]
    require(np.all((after == -1) | ((before >= 0) & (after > before))))


def learn_release(
    folder: Folder,
    dataset: str,
    budget: Budget,
    schema: SchemaSource,
    choice: ReadOptions,
    settings: Settings,
    running: dict[str, Any],
    *,
    target: str | None,
    max_rows: int | None,
    max_items: int | None,
) -> Learned:
    """Start a run that learns one private release of all sites' rows, and send it to each."""
    shared = folder.dataset(dataset)
    baskets = shared.holds_baskets
    release.check_settings(settings, max_items, baskets=baskets)
    if baskets:
        release.refuse_for_baskets(choice)
    agreed = release.public_schema(ReadOptions(schema=schema))
    document = without_person(agreed, shared).to_document()
    if not baskets:
        document = chosen_fields(document, choice, shared)
    noise, most = run_unit(shared, budget, max_rows)
    assert noise is not None
    request = messages.ReleaseRequest(document, settings.bins, baskets, most, noise)
    domain, aim = _domain_of(request), None
    if target is not None and baskets:
        aim = domain.names.index(match_name(target, domain.names, option="`--target`"))
    elif target is not None:
        aim = release.target_column(domain, target)
    settings = replace(settings, missing=with_missing(ReadOptions(schema=document)).missing)
    with session(folder, dataset, request, ReleaseJob, **running) as run:
        model = _learn(run, domain, settings, aim, max_items)
        run.finish(messages.TableResult(), model_bytes(model, folder))
    return Learned(model=model, **run.facts())


def _learn(
    run: Session[ReleaseJob],
    domain: Domain,
    settings: Settings,
    target: int | None,
    max_items: int | None,
) -> Model:
    sums, privacy, most = PooledSums[Any](run), run.job.privacy(), run.job.request.max_rows
    if domain.baskets:
        found = private_baskets(
            sums, domain, settings, target=target, max_items=max_items, max_rows=most
        )
        return model_of(found.density, settings, privacy=of_baskets(privacy, found, most))
    table = release.binned_table(sums, domain, _options_of(run.job.request), settings, target, most)
    return model_of(table.density, settings, privacy=release.of_table(privacy, table, target, most))
