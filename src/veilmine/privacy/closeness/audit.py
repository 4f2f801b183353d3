"""`audit`: measuring what a release, a model or a table tells of its sensitive columns."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

from veilmine.checks import keywords
from veilmine.data.domain import Domain
from veilmine.density.guarantee import root_guarantee
from veilmine.density.model import Model, as_model, is_model_file
from veilmine.io.options import ColumnNames, ReadKeywords, ReadOptions, as_texts
from veilmine.io.paths import paths_of
from veilmine.itemsets.source import warn_unused
from veilmine.privacy.closeness.distance import Ordered, order_of, ranking, ranks_of
from veilmine.privacy.closeness.model_audit import exposure_of, sensitive_columns
from veilmine.privacy.closeness.table_audit import table_findings


@keywords
def audit(
    source: Any,
    *,
    sensitive: ColumnNames = (),
    ordered: Ordered = None,
    order: Sequence[str | float] | None = None,
    **reading: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """Measure `t`, and list the `worst` groups.

    A t-close release is recomputed from its trees, by default for the columns that it names;
    `holds` tells whether it keeps the t that it states. For a table, every other column counts as
    known, and `k` and `l` are measured too.

    Args:
        source: A release, a model, the path of one, or a table.
        sensitive: One column or several, which are measured jointly.
        ordered: For one column: True asks for the earth mover's distance along its values, and
            False for total variation. By default only a binned column is ordered.
        order: Its values from low to high, if they are text. This makes it ordered.
    """
    names, ordered, options = as_texts(sensitive), ranking(ordered, order), ReadOptions(**reading)
    paths = paths_of(source) or []
    if isinstance(source, Model) or (len(paths) == 1 and is_model_file(paths[0])):
        warn_unused({**reading, **vars(options)}, set(), "the model is already learned")
        return _model_findings(as_model(paths[0] if paths else source), names, ordered)
    return table_findings(source, names, ordered, options)


def _model_findings(
    model: Model, sensitive: str | Sequence[str], ordered: Ordered
) -> dict[str, Any]:
    domain, guarantee = model.density.domain, model.guarantee
    promised: list[str] = []
    limit, order = math.inf, None
    if guarantee is not None and guarantee["kind"] == "t-closeness":
        root_guarantee(guarantee)  # Refuses a damaged one.
        promised, limit, order = guarantee["sensitive"], guarantee["t"], guarantee["order"]
    targets = sensitive_columns(domain, sensitive or promised)
    columns = [domain.columns[at] for at in targets]
    as_promised = {column.name for column in columns} == set(promised)
    if not as_promised or ordered is not None:
        asked = order_of(columns, ordered)
        as_promised, order = as_promised and asked == order, asked
    exposure = exposure_of(model.density, targets, ranks_of(columns[0], order))
    found = exposure.findings(Domain(tuple(columns)))
    return {
        "source": "model" if guarantee is None else "release",
        "guarantee": guarantee,
        "holds": exposure.exact and found["t"] <= limit + 1e-9 if as_promised else None,
        "rows": model.rows,
        **found,
    }
