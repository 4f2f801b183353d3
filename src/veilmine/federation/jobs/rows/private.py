"""A site's table or baskets in a private run: the unit, the columns allowed, the bounded rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.checks import whole_number
from veilmine.data.domain import Domain
from veilmine.data.rows import Rows, SparseRows
from veilmine.data.schema.domain import with_missing
from veilmine.errors import InputError
from veilmine.federation.jobs.rows.translation import Agreed, agreed_batch
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.runs.site_noise import BoundedRows
from veilmine.federation.store.datasets import MAX_ROWS, Dataset
from veilmine.federation.store.policy import PolicyError
from veilmine.io.fixed.tables import fixed_batches
from veilmine.io.names import find_name, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource
from veilmine.privacy.dp.bounded_rows import basket_rows, row_unit, table_rows
from veilmine.privacy.dp.budget import Budget


def run_unit(
    shared: Dataset, budget: Budget | None, max_rows: int | None
) -> tuple[messages.Noise | None, int]:
    """Return the noise and the rows a unit to ask for, by the initiator's own data set."""
    if max_rows is not None and shared.person is None:
        raise InputError(
            "`--max-rows` bounds the rows of a person. Each owner names their column in "
            "'veilmine site share --person'."
        )
    asked = (shared.max_rows or 1) if max_rows is None else max_rows
    unit = shared.row_unit
    noise = None if budget is None else messages.Noise(budget.epsilon, budget.delta, unit)
    return noise, whole_number("`--max-rows`", asked, 1, MAX_ROWS)


def check_unit(dataset: Dataset, noise: messages.Noise, max_rows: int, *, baskets: bool) -> None:
    """Refuse a run on another kind of data than this is, or with a unit that it cannot have."""
    if dataset.holds_baskets != baskets:
        own, other = ("a table", "baskets") if baskets else ("baskets", "a table")
        raise PolicyError(f"It shares {own}, and the run is on {other}.")
    if noise.unit not in ("basket" if baskets else "row", "person"):
        raise ProtocolError("a private run with another unit than its own")
    if not 1 <= max_rows <= (MAX_ROWS if noise.unit == "person" else 1):
        raise ProtocolError("a number of rows that a unit cannot have")


def is_shared(name: str, dataset: Dataset) -> bool:
    """Return whether a column is neither left out, nor renamed, nor the one that names persons."""
    options, local = ReadOptions(**dataset.table_keywords()), dataset.local_names.local(name)
    withheld = map(name_key, [*options.drop, *filter(None, [dataset.person])])
    if local is None or name_key(local) in withheld:
        return False
    return not options.columns or find_name(local, options.columns) is not None


def check_shared(name: str, dataset: Dataset) -> None:
    if not is_shared(name, dataset):
        raise PolicyError(f"Its owner does not share {name!r:.60}. Leave that column out.")


def read_bounded(dataset: Dataset, schema: Any, domain: Domain, max_rows: int) -> BoundedRows[Rows]:
    """Return the rows by the fixed grammar, with each person bounded as the owner says."""
    options = with_missing(ReadOptions(**dataset.table_keywords(), schema=schema))
    most = dataset.person_bound(max_rows)
    if dataset.holds_baskets:
        rows: Rows = _fixed_baskets(dataset, domain, options, most)
    else:
        agreed = _fixed_table(dataset, domain.names, options)
        rows = table_rows(*agreed, domain, dataset.agreed_person, most)
    return BoundedRows(rows, max_rows, row_unit(options, dataset.person))


def _fixed_table(dataset: Dataset, columns: Sequence[str], options: ReadOptions) -> Agreed:
    """Return the agreed `columns` of a table, and its persons, by the fixed grammar."""
    if not (names := dataset.local_names):
        return Agreed(dataset.paths(), options)
    wanted = [*(names.local(name) or name for name in columns), *filter(None, [dataset.person])]
    batches = fixed_batches(
        TableSource(dataset.paths(), replace(options, skip_empty_rows=True)), wanted
    )
    return Agreed(
        (agreed_batch(each, names) for each in batches),
        ReadOptions(schema=options.schema, decimal=options.decimal, missing=options.missing),
    )


def _fixed_baskets(dataset: Dataset, items: Domain, options: ReadOptions, most: int) -> SparseRows:
    """Return the baskets of the agreed `items` by the fixed grammar, each item once a basket."""
    rename, places = dataset.local_names.rename, {name: at for at, name in enumerate(items.names)}
    if not rename:
        return basket_rows(dataset.paths(), options, items, dataset.person, most).rows
    codes = {own: places.get(rename.get(own, own), -1) for own in (*places, *rename)}
    own = Domain.of_items(list(codes))
    rows = basket_rows(dataset.paths(), options, own, dataset.person, most).rows
    agreed = np.array(list(codes.values()))[rows.items]
    held = np.unique((rows.owners.astype(np.int64) * len(items) + agreed)[agreed >= 0])
    return SparseRows.of_pairs(held // len(items), held % len(items), len(items), rows.weights)
