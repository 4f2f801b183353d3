"""Redundant rules: those of a column that another determines, and those that a group explains."""

from dataclasses import replace

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.domain import EMPTY
from veilmine.data.items import Span, named_spans
from veilmine.data.rows import DenseRows
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.rules.testing import RuleTests
from veilmine.itemsets.sets import PAD, runs
from veilmine.itemsets.statistics.significance import FALSE_DISCOVERY_RATE, step_up

_SAMPLED_ROWS = 400
# A column follows from another only if, were they independent, so many rows would show otherwise.
_LEAST_EVIDENCE = 30
# The share of those rows that a model's smoothing may still show.
_MODEL_SLACK = 0.03


def with_determined_values(source: MiningSource) -> MiningSource:
    """The source in which a column that is a function of another holds that one's groups.

    Of two columns that determine each other, the first counts as the wider.
    """
    rows = source.rows
    if not isinstance(rows, DenseRows):
        return source
    through = np.cumsum(rows.weights)
    sample = rows.codes[:, through.searchsorted(np.linspace(1, through[-1], _SAMPLED_ROWS))]
    shown = [at for at in range(len(rows.sizes)) if at not in source.hidden]
    found: dict[Span, list[Span]] = {}
    pairs = set[tuple[int, int]]()
    for narrow in reversed(shown):
        order = np.argsort(sample[narrow])
        same = np.flatnonzero(
            (np.diff(sample[narrow, order]) == 0) & (sample[narrow, order[1:]] > 0)
        )
        changes = (sample[:, order[same]] != sample[:, order[same + 1]]).sum(axis=1)
        for wide in np.flatnonzero(
            changes <= (source.density is not None) * len(same) / 20
        ).tolist():
            if wide != narrow and wide not in source.hidden and (wide, narrow) not in pairs:
                for code, implied in _function(source, rows, narrow, wide).items():
                    found.setdefault((narrow, code, code), []).append((wide, implied, implied))
                    pairs.add((narrow, wide))
    return replace(source, groups={**source.groups, **found}) if found else source


def restating_columns(source: MiningSource, target: str | None) -> list[str]:
    """The columns of a table that determine the target, or that it determines."""
    if target is None or source.domain.baskets:
        return []
    outcome = named_spans(source.domain, target, "`--target`")[0][0]
    pairs = {(item[0], group[0]) for item, groups in source.groups.items() for group in groups}
    return [source.domain.names[sum(pair) - outcome] for pair in sorted(pairs) if outcome in pair]


def _function(source: MiningSource, rows: DenseRows, narrow: int, wide: int) -> dict[int, int]:
    """The code of column `wide` for each code of `narrow`, or nothing if that is no function."""
    shape = rows.sizes[narrow], rows.sizes[wide]
    cells = np.bincount(rows.cells([narrow, wide]), rows.weights, shape[0] * shape[1])
    table = cells.reshape(shape)[1:] * (source.size / source.total)
    sizes = table.sum(axis=1)
    varied = 1 - table.sum(axis=0).max() / max(sizes.sum(), 1)
    expected = np.maximum(sizes - 1, 0).sum() * varied
    astray = (sizes - table.max(axis=1)).sum() if len(table) else 0
    slack = 1e-9 if source.density is None else _MODEL_SLACK
    if expected < _LEAST_EVIDENCE or astray > slack * expected:
        return {}
    usual = enumerate(table.argmax(axis=1).tolist(), start=1)
    return {code: implied for code, implied in usual if implied != EMPTY and sizes[code - 1]}


def unexplained(tests: RuleTests, rules: Ints) -> Ints:
    """The rules that beat, beyond chance, each of the others with a group in place of an item.

    That is Srikant and Agrawal's interest, with a test in place of their factor.
    """
    table, wider = tests.table, tests.origin.items.wider
    if not len(wider) or not len(rules):
        return rules
    lower, parts = tests.lowered(rules), []
    for side in (1, 2):
        sets = table.sets[rules[:, side]]
        owners, places = np.nonzero(sets != PAD)
        ends = (
            np.searchsorted(wider[:, 0], sets[owners, places], end) for end in ("left", "right")
        )
        which, pairs = runs(*ends)
        owners, parents = owners[which], rules[owners[which]]
        for changed in (0, side):
            parents[:, changed] = table.swapped(parents[:, changed], *wider[pairs].T)
        listed = table.among(parents, rules)
        owners, own, parents = owners[listed], rules[owners[listed]], parents[listed]
        # Among the rows that hold the wider side, the item must still go with the other side.
        groups = np.column_stack([own[:, 0], own[:, side], parents[:, 0], parents[:, side]])
        parts.append((owners, tests.p_values(groups, lower[owners])))
    owners, p_values = map(np.concatenate, zip(*parts, strict=True))
    critical = np.full(len(owners), FALSE_DISCOVERY_RATE / max(len(owners), 1))
    return np.delete(rules, owners[~step_up(p_values, critical, 0 * owners)], axis=0)
