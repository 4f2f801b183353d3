"""The confirm job: a saved list of patterns, counted in one secure sum.

`confirm` asks, and `ExactConfirmJob` or `PrivateConfirmJob` answers. Every site gets the pooled
sum, and works the figures and the guarantee out for itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.loading import read_batches, tally_all
from veilmine.data.rows import Rows
from veilmine.data.schema.document import read_schema
from veilmine.data.sums import SumQuery
from veilmine.data.tally import TableTally
from veilmine.errors import InputError, as_written
from veilmine.federation.jobs.rows.exact import for_exact_run
from veilmine.federation.jobs.rows.private import (
    check_shared,
    check_unit,
    read_bounded,
    run_unit,
)
from veilmine.federation.jobs.rows.schema_fit import check_listed_fit
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError, out_of_turn
from veilmine.federation.runs.job import Job, Pool
from veilmine.federation.runs.noisy_job import NoisySumJob, PooledSums
from veilmine.federation.runs.query_coding import require
from veilmine.federation.runs.session import Session, session
from veilmine.federation.runs.site_noise import BoundedRows
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions, SchemaSource
from veilmine.io.output.writing import json_text
from veilmine.itemsets.confirmation import exact
from veilmine.itemsets.confirmation.confirmed import ConfirmedItemsets, ConfirmedRules
from veilmine.itemsets.confirmation.measurement import Measurement
from veilmine.itemsets.confirmation.pattern_list import MAX_PATTERNS, PatternList, read_patterns
from veilmine.privacy.dp import confirm as private
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.noisy_sums import NoisySum
from veilmine.privacy.dp.pattern_queries import PatternQuery, pattern_query, query_with, weights_of
from veilmine.privacy.dp.release import public_schema

Confirmed = ConfirmedItemsets | ConfirmedRules
Weights = tuple[tuple[int, ...], ...]


class ConfirmJob(Job[messages.ConfirmRequest]):
    """What exact and private runs share: the list, the log line and the stored result."""

    patterns: PatternList

    def describe(self) -> str:
        """A list can be long, so only its size is given."""
        listed, noise = self.request.patterns, self.request.noise
        sizes = [
            f"{len(v)} {k}" for k in ("itemsets", "rules") if isinstance(v := listed.get(k), list)
        ]
        budget = f" epsilon={noise.epsilon} delta={noise.delta} unit={noise.unit}" if noise else ""
        return f"confirm {', '.join(sizes)}{budget}"

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        try:
            self.patterns = _read_list(self.request.patterns, noisy=self.private)
            if self.request.schema is not None:
                read_schema(self.request.schema)
        except InputError as error:
            raise ProtocolError(
                f"a request that cannot be used: {as_written(error)[:300]}"
            ) from None

    def _stored(self, measured: Measurement, pool: Pool) -> tuple[Confirmed, bytes]:
        found: Confirmed
        if self.patterns.of_rules:
            found = ConfirmedRules(self.patterns, measured, only_standing=self.request.significant)
        else:
            found = ConfirmedItemsets(self.patterns, measured)
        found.extra = pool._asdict()
        return found, f"{json_text(found.to_dict())}\n".encode()


class ExactConfirmJob(ConfirmJob):
    """A site's exact counts of the patterns, with those by person if its owner named a column."""

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        if not dataset.allow_exact_counts:
            raise PolicyError(
                "Without `--epsilon`, confirming shows exact pooled counts, small ones included, "
                "and its owner has not agreed to that: see 'veilmine site share "
                "--allow-exact-counts'."
            )
        if dataset.person is not None and dataset.holds_baskets:
            raise PolicyError("It shares baskets by person, which only `--epsilon` can confirm.")
        super().check_request(dataset, policy)

    def prepare(self, dataset: Dataset, policy: Policy, folder: Folder, run: str) -> messages.Join:
        options = ReadOptions(**dataset.table_keywords(), schema=self.request.schema)
        if (person := dataset.person) is not None:
            kept = [name for name in options.columns if not find_name(name, [person])]
            dropped = [name for name in options.drop if not find_name(name, [person])]
            options = replace(options, columns=[*kept, person] if kept else (), drop=dropped)
        self._terms = np.zeros(exact.count_terms(self.patterns), np.int64)
        if files := dataset.files_with_rows(options):
            data, options = for_exact_run(dataset, files, options)
            tally = tally_all(read_batches(data, options))
            if isinstance(tally, TableTally) and options.schema is not None:
                check_listed_fit(tally, read_schema(options.schema), self.patterns.names, policy)
            self._terms = exact.exact_terms(self.patterns, tally, options, dataset.agreed_person)
        self._answered = False
        return messages.Join(holds_data=bool(files), interval=None)

    def count(self, question: messages.SumQuestion) -> Words:
        if not isinstance(question, messages.TotalsQuestion) or self._answered:
            raise out_of_turn(question)
        self._answered = True
        return self._terms

    def measure(self, run: Session[Any]) -> bytes:
        """Ask for the sum, as the initiator, and return it as the payload of the result."""
        terms = run.total(messages.TotalsQuestion())
        exact.from_terms(self.patterns, terms)  # No site is sent what gives no result.
        return terms.astype("<i8").tobytes()

    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[Any, bytes]:
        terms = _sums_in(result, payload, "<i8", len(self._terms))
        return self._stored(exact.from_terms(self.patterns, terms), pool)


class ListedRows(NamedTuple):
    """A site's rows, and what makes a query of the run's list from its weights."""

    rows: Rows
    query: Callable[[Weights], PatternQuery | None]


@dataclass(frozen=True)
class PatternSums(SumQuery[ListedRows]):
    """A `PatternQuery` as it is sent. Each site makes it anew, and checks the `norm`."""

    weights: Weights
    length: float

    @property
    def norm(self) -> float:
        return self.length

    def fits(self, rows: ListedRows) -> bool:
        return True

    def total(self, rows: ListedRows) -> Ints:
        query = rows.query(self.weights)
        assert query is not None
        return query.total(rows.rows)


class PrivateConfirmJob(NoisySumJob[messages.ConfirmRequest, ListedRows], ConfirmJob):
    """A site's noisy counts of the patterns, of rows that are read by the schema alone."""

    purpose = "confirm"
    queries = (PatternSums,)
    _query: PatternQuery | None = None

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        super().check_request(dataset, policy)
        request, self._baskets = self.request, dataset.holds_baskets
        check_unit(dataset, self.noise, request.max_rows, baskets=request.baskets)
        if request.schema is None:
            raise ProtocolError("a private run without a schema")
        schema, public = read_schema(request.schema), ReadOptions(schema=request.schema)
        try:
            items = private.public_coded_items(self.patterns, schema, public, baskets=self._baskets)
        except InputError as error:
            raise PolicyError(as_written(error)) from None
        for column in {test.column for test in [*items.tests, *items.given]}:
            check_shared(items.domain.names[column], dataset)
        self._items = items

    def read(self, dataset: Dataset, policy: Policy) -> BoundedRows[ListedRows]:
        held = read_bounded(dataset, self.request.schema, self._items.domain, self.request.max_rows)
        listed = ListedRows(held.rows, cache(partial(query_with, self.patterns, self._items)))
        return BoundedRows(listed, held.bound, held.row_weight)

    def check_query(self, query: PatternSums) -> None:
        require(self._query is None and query.weights)
        own = self.held.rows.query(query.weights)
        require(own is not None and own.norm == query.norm)
        self._query = own

    def measure(self, run: Session[Any]) -> bytes:
        """Ask for the sum, as the initiator, and return it as the payload of the result."""
        query = pattern_query(self.patterns, self._items)
        sent = PatternSums(tuple(map(tuple, weights_of(query))), query.norm)
        return PooledSums[ListedRows](run).measure(sent, 1.0).values.astype("<f8").tobytes()

    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[Any, bytes]:
        query, most = self._query, self.request.max_rows
        assert query is not None  # No result is taken before a question has been answered.
        values = _sums_in(result, payload, "<f8", len(query.sets))
        sigma = self.site_noise.total_sigma(self.spending.sigma(most)) * query.norm
        measured = private.measurement_of(self.patterns, query, NoisySum(values, sigma), most)
        bound = None if self.noise.unit == "basket" else most
        privacy = replace(self.privacy(), baskets=self._baskets, max_rows=bound)
        privacy = private.with_list(privacy, self.patterns)
        return self._stored(replace(measured, privacy=privacy), pool)


def confirm_job(request: messages.ConfirmRequest) -> ExactConfirmJob | PrivateConfirmJob:
    return ExactConfirmJob(request) if request.noise is None else PrivateConfirmJob(request)


def _read_list(result: Any, *, noisy: bool) -> PatternList:
    patterns = read_patterns(result, private.MAX_PATTERNS if noisy else MAX_PATTERNS)
    if not len(patterns):
        raise InputError("The result lists no pattern, so there is nothing for the sites to count.")
    return patterns


def _sums_in(result: messages.JobResult, payload: bytes, kind: str, count: int) -> Any:
    if not isinstance(result, messages.ConfirmResult):
        raise out_of_turn(result)
    if (
        len(payload) != 8 * count
        or not (np.abs(sums := np.frombuffer(payload, kind)) < 2**62).all()
    ):
        raise ProtocolError("sums that are not those of this list")
    return sums


def confirm(
    folder: Folder,
    dataset: str,
    result: Any,
    budget: Budget | None,
    running: dict[str, Any],
    *,
    schema: SchemaSource | None,
    significant: bool,
    max_rows: int | None,
) -> Confirmed:
    """Start a run that counts the patterns in all sites' rows, and send the result to each."""
    patterns, shared = _read_list(result, noisy=budget is not None), folder.dataset(dataset)
    if significant and not patterns.of_rules:
        raise InputError(
            "`--significant` is for rules, and the result lists itemsets. Leave it out."
        )
    baskets, (noise, most) = shared.holds_baskets, run_unit(shared, budget, max_rows)
    if budget:
        if schema is None:
            raise InputError("`--epsilon` needs `--schema`: public categories, bounds or items.")
        options = ReadOptions(schema=schema)
        private.public_coded_items(patterns, public_schema(options), options, baskets=baskets)
        private.check_list(patterns)
    document = None if schema is None else read_schema(schema).to_document()
    request = messages.ConfirmRequest(
        patterns.to_dict(), document, baskets, significant, most, noise
    )
    with session(folder, dataset, request, confirm_job, **running) as run:
        found: Confirmed = run.finish(messages.ConfirmResult(), run.job.measure(run))
    found.extra = run.facts()
    return found
