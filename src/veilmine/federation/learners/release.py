"""`federate learn --epsilon`: the private learners of tables and baskets, on all sites' sums."""

from dataclasses import replace
from typing import Any

from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain, public_items, with_missing
from veilmine.density.model import Model, model_of
from veilmine.density.settings import Settings
from veilmine.federation.learners.trees import chosen_fields, without_person
from veilmine.federation.options import LearnRun
from veilmine.federation.store.datasets import Dataset
from veilmine.io.names import match_name
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp import release
from veilmine.privacy.dp.baskets.learner import private_baskets
from veilmine.privacy.dp.baskets.release import of_baskets
from veilmine.privacy.dp.bounded_rows import CodedRows
from veilmine.privacy.dp.noisy_sums import Sums


def learn_release(sums: Sums[Any], shared: Dataset, spec: LearnRun) -> Model:
    """Return one private release of all sites' rows."""
    choice, settings = spec.part(ReadOptions, schema=None), spec.part(Settings, cuts=None)
    baskets, most, aim = shared.holds_baskets, spec.max_rows or shared.max_rows or 1, None
    release.check_settings(settings, spec.max_items, baskets=baskets)
    agreed = release.public_schema(ReadOptions(schema=spec.schema))
    document = without_person(agreed, shared).to_document()
    document = document if baskets else chosen_fields(document, choice, shared)
    options = ReadOptions(schema=document, bins=settings.bins)
    settings = replace(settings, missing=with_missing(options).missing)
    rows: Any
    if baskets:
        release.refuse_for_baskets(choice)
        domain = public_items(read_schema(document), options)
        if spec.target is not None:
            aim = domain.names.index(match_name(spec.target, domain.names, option="`--target`"))
        rows = sums.view(CodedRows(domain, document, most))
        found = private_baskets(
            rows, domain, settings, target=aim, max_items=spec.max_items, max_rows=most
        )
        privacy = of_baskets(rows.spending.privacy(), found, most)
        return model_of(found.density, settings, privacy=privacy)
    domain = release.check_width(public_domain(read_schema(document), options))
    aim = None if spec.target is None else release.target_column(domain, spec.target)
    rows = sums.view(CodedRows(release.coded_domain(domain, options), document, most))
    table = release.binned_table(rows, domain, options, settings, aim, most)
    privacy = release.of_table(rows.spending.privacy(), table, aim, most)
    return model_of(table.density, settings, privacy=privacy)
