"""k-anonymity, l-diversity and t-closeness of a table as it is, with no value binned or dropped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.data.coding import read_batches, tally_all
from veilmine.data.collapse import group_numbers
from veilmine.data.domain import Column, Domain
from veilmine.data.infer import is_quantity
from veilmine.data.items import item_text
from veilmine.data.tally import TableTally
from veilmine.data.values import texts_of
from veilmine.errors import InputError
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.privacy.closeness.distance import Distance, Ordered, order_of, ranks_of
from veilmine.privacy.closeness.model_audit import WORST_SHOWN, Exposure, sensitive_columns

MAX_TABLE_CELLS = 1 << 31

_CELLS_AT_ONCE = 1 << 22


def table_findings(
    data: Any, sensitive: str | Sequence[str], ordered: Ordered, options: ReadOptions
) -> dict[str, Any]:
    """Rows that agree in all other columns are a group; an empty cell is a value like any other."""
    tally = tally_all(read_batches(data, replace(options, baskets=bool(options.baskets))))
    if not isinstance(tally, TableTally):
        raise InputError("An audit is for the columns of a table, not for baskets.")
    pairs = zip(tally.names, tally.values, strict=True)
    domain = Domain(tuple(Column(name, tuple(texts_of(v).to_pylist())) for name, v in pairs))
    targets = sensitive_columns(domain, sensitive)
    others = [at for at in range(len(domain)) if at not in targets]
    secret = Domain(tuple(domain.columns[at] for at in targets))
    if ordered is None and len(targets) == 1:
        ordered = is_quantity(tally.values[targets[0]])
        ordered &= not any(find_name(name, secret.names) for name in options.categorical)
    ranked = ranks_of(secret.columns[0], order_of(secret.columns, ordered))

    codes = [places + 1 for places in tally.places]
    groups = group_numbers([codes[at] for at in others], [domain.sizes[at] for at in others])
    cells = np.ravel_multi_index([codes[at] for at in targets], secret.sizes)
    sizes, width = np.bincount(groups, tally.weights).astype(float), int(np.prod(secret.sizes))
    if len(sizes) * width > MAX_TABLE_CELLS:
        raise InputError(
            f"{len(sizes):,} groups by {width:,} sensitive values are too many to audit. Name the "
            "columns that a reader could know, and the sensitive ones, in --columns."
        )
    distance = Distance(np.bincount(cells, tally.weights, width) / sizes.sum(), ranked)

    by_group = np.argsort(groups, stable=True)
    starts = np.searchsorted(groups[by_group], np.arange(len(sizes) + 1))

    def shares(first: int, stop: int) -> Any:
        rows = by_group[starts[first] : starts[stop]]
        flat = (groups[rows] - first) * width + cells[rows]
        counts = np.bincount(flat, tally.weights[rows], (stop - first) * width)
        return counts.reshape(-1, width) / sizes[first:stop, None]

    step = max(_CELLS_AT_ONCE // width, 1)
    bounds = [(first, min(first + step, len(sizes))) for first in range(0, len(sizes), step)]
    distances = np.concatenate([distance(shares(*each)) for each in bounds])
    worst = np.lexsort((-sizes, -distances.round(9)))[:WORST_SHOWN]

    def evidence(place: int) -> list[str]:
        row = by_group[starts[worst[place]]]
        return [item_text(domain, at, int(codes[at][row])) for at in others]

    shown = np.vstack([shares(group, group + 1) for group in worst])
    return {
        "source": "table",
        "guarantee": None,
        "holds": None,
        "rows": int(sizes.sum()),
        "k": int(sizes.min()),
        "l": int(np.diff(starts).min()),  # The rows are distinct, so each adds a sensitive value.
        **Exposure(distance, shown, sizes[worst], evidence, exact=True).findings(secret),
        "groups": len(sizes),
        "smallest_group": float(sizes.min()),
    }
