"""A site's table or baskets in a private run: the unit, the columns allowed, the bounded rows."""

from typing import Any

from veilmine.checks import whole_number
from veilmine.data.domain import Domain
from veilmine.data.rows import Rows
from veilmine.data.schema.domain import with_missing
from veilmine.errors import InputError
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.runs.site_noise import BoundedRows
from veilmine.federation.store.datasets import MAX_ROWS, Dataset
from veilmine.federation.store.policy import PolicyError
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.bounded_rows import basket_rows, row_unit, table_rows
from veilmine.privacy.dp.budget import Budget


def shares_baskets(dataset: Dataset) -> bool:
    """Only the owner may say so: a table that is read as baskets would show all its columns."""
    return bool(dataset.reading.get("baskets") or dataset.reading.get("item"))


def run_unit(
    shared: Dataset, budget: Budget | None, max_rows: int | None
) -> tuple[messages.Noise | None, int]:
    """Return the noise and the rows a unit to ask for, by the initiator's own data set."""
    if max_rows is not None and shared.person is None:
        raise InputError(
            "--max-rows bounds the rows of a person. Each owner names their column in "
            "'veilmine site share --person'."
        )
    asked = (shared.max_rows or 1) if max_rows is None else max_rows
    unit = "person" if shared.person else "basket" if shares_baskets(shared) else "row"
    noise = None if budget is None else messages.Noise(budget.epsilon, budget.delta, unit)
    return noise, whole_number("--max-rows", asked, 1, MAX_ROWS)


def check_unit(dataset: Dataset, noise: messages.Noise, max_rows: int, *, baskets: bool) -> None:
    """Refuse a run on another kind of data than this is, or with a unit that it cannot have."""
    if shares_baskets(dataset) != baskets:
        own, other = ("a table", "baskets") if baskets else ("baskets", "a table")
        raise PolicyError(f"It shares {own}, and the run is on {other}.")
    if noise.unit not in ("basket" if baskets else "row", "person"):
        raise ProtocolError("a private run with another unit than its own")
    if not 1 <= max_rows <= (MAX_ROWS if noise.unit == "person" else 1):
        raise ProtocolError("a number of rows that a unit cannot have")


def check_shared(name: str, dataset: Dataset) -> None:
    """Refuse a column that the owner has left out, or the one that names persons."""
    options = ReadOptions(**dataset.table_keywords())
    hidden = [*options.drop, *filter(None, [dataset.person])]
    if find_name(name, hidden) or (options.columns and not find_name(name, options.columns)):
        raise PolicyError(f"Its owner does not share {name!r:.60}. Leave that column out.")


def read_bounded(dataset: Dataset, schema: Any, domain: Domain, max_rows: int) -> BoundedRows[Rows]:
    """Return the rows by the fixed grammar, with each person bounded as the owner says."""
    options = with_missing(ReadOptions(**dataset.table_keywords(), schema=schema))
    read = dataset.paths(), options, domain, dataset.person, dataset.person_bound(max_rows)
    rows: Rows = basket_rows(*read).rows if shares_baskets(dataset) else table_rows(*read)
    return BoundedRows(rows, max_rows, row_unit(options, dataset.person))
