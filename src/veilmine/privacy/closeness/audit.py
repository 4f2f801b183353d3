"""`audit`: t-closeness of a model or a table, and a table's k-anonymity and l-diversity."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine.checks import as_texts
from veilmine.data.collapse import group_numbers
from veilmine.data.domain import Column, Domain
from veilmine.data.infer import is_quantity
from veilmine.data.items import item_text
from veilmine.data.loading import read_batches, tally_all
from veilmine.data.tally import TableTally
from veilmine.density.model import Model, as_model, is_model_file
from veilmine.errors import InputError
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.locations.paths import paths_of
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import texts_of
from veilmine.itemsets.source import warn_unused
from veilmine.privacy.closeness.distance import Distance, Ordered, order_of, ranks_of
from veilmine.privacy.closeness.model_audit import (
    WORST_SHOWN,
    Exposure,
    exposure_of,
    sensitive_columns,
)
from veilmine.privacy.closeness.options import AuditOptions
from veilmine.spec import takes

MAX_TABLE_CELLS = 1 << 31

_CELLS_AT_ONCE = 1 << 22


@takes(AuditOptions)
def audit(source: Any, spec: AuditOptions) -> dict[str, Any]:
    """Measure `t`, and list the `worst` groups.

    A t-close release is recomputed from its trees, by default for the columns that it names;
    `holds` tells whether it keeps the t that it states. For a table, every other column counts as
    known, and `k` and `l` are measured too.

    Args:
        source: A release, a model, the path of one, or a table.
    """
    names, ordered, options = as_texts(spec.sensitive), spec.ranking, spec.part(ReadOptions)
    paths = paths_of(source) or []
    if isinstance(source, Model) or (len(paths) == 1 and is_model_file(paths[0])):
        warn_unused(spec, set(), "the model is already learned")
        return _model_findings(as_model(paths[0] if paths else source), names, ordered)
    return table_findings(source, names, ordered, options)


def _model_findings(
    model: Model, sensitive: str | Sequence[str], ordered: Ordered
) -> dict[str, Any]:
    domain, guarantee = model.density.domain, model.guarantee
    promised: tuple[str, ...] = ()
    limit, order = math.inf, None
    if model.privacy and not model.privacy.derived and (close := model.privacy.closeness):
        promised, limit = close.sensitive, close.t
        order = None if close.order is None else list(close.order)
    targets = sensitive_columns(domain, sensitive or promised)
    columns = [domain.columns[at] for at in targets]
    as_promised = {column.name for column in columns} == set(promised)
    if not as_promised or ordered is not None:
        asked = order_of(columns, ordered)
        as_promised, order = as_promised and asked == order, asked
    with progress.task("Auditing"):
        exposure = exposure_of(model.density, targets, ranks_of(columns[0], order))
    found = exposure.findings(Domain(tuple(columns)))
    return {
        "source": "model" if guarantee is None else "release",
        "guarantee": guarantee,
        "holds": exposure.exact and found["t"] <= limit + 1e-9 if as_promised else None,
        "rows": model.rows,
        **found,
    }


def table_findings(
    data: Any, sensitive: str | Sequence[str], ordered: Ordered, options: ReadOptions
) -> dict[str, Any]:
    """The audit of a table, in which rows that agree in all other columns are a group."""
    tally = tally_all(read_batches(data, replace(options, baskets=bool(options.baskets))))
    if not isinstance(tally, TableTally):
        raise InputError("An audit is for the columns of a table, not for baskets.")
    pairs = zip(tally.names, tally.values, strict=True)
    domain = Domain(tuple(Column(name, tuple(texts_of(v).to_pylist())) for name, v in pairs))
    targets = sensitive_columns(domain, sensitive)
    others = [at for at in range(len(domain)) if at not in targets]
    secret = Domain(tuple(domain.columns[at] for at in targets))
    if ordered is None and len(targets) == 1:
        values = tally.values[targets[0]]
        # Dates and times are categories, the stricter measure, unless --ordered is given.
        ordered = is_quantity(values) and (
            pa.types.is_duration(values.type) or not scale_of(values)
        )
        ordered &= not any(find_name(name, secret.names) for name in options.categorical)
    ranked = ranks_of(secret.columns[0], order_of(secret.columns, ordered))

    codes = [places + 1 for places in tally.places]
    groups = group_numbers([codes[at] for at in others], [domain.sizes[at] for at in others])
    cells = np.ravel_multi_index([codes[at] for at in targets], secret.sizes)
    sizes, width = np.bincount(groups, tally.weights).astype(float), int(np.prod(secret.sizes))
    if len(sizes) * width > MAX_TABLE_CELLS:
        raise InputError(
            f"{len(sizes):,} groups by {width:,} sensitive values are too many to audit. Name the "
            "columns that a reader could know, and the sensitive ones, in `--columns`."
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
    distances = np.empty(len(sizes))
    with progress.task("Auditing", len(bounds)) as advance:
        for first, stop in bounds:
            distances[first:stop] = distance(shares(first, stop))
            advance(1)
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
