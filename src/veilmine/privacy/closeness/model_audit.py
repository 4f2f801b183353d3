"""The t-closeness audit of a density, against someone who knows all other columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Codes, Flags, Floats, Ints
from veilmine.checks import as_texts
from veilmine.data.domain import Domain
from veilmine.data.items import item_text
from veilmine.data.loading import UNSEEN_CODE
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.density.query.inference import STANDARD_ERRORS, Expansion, expanded
from veilmine.density.query.scoring import leaf_counts, log_density
from veilmine.density.trees import Chain
from veilmine.errors import InputError
from veilmine.io.names import match_name
from veilmine.io.options import ColumnNames
from veilmine.privacy.closeness.distance import Distance
from veilmine.privacy.closeness.groups import leaf_paths, shared_ending

MAX_COMBINATIONS = 8192
WORST_SHOWN = 10

_SCORED_CELLS = 1 << 23


@dataclass(frozen=True, eq=False)
class Exposure:
    """Groups of rows, and in each the shares of the combinations of sensitive codes."""

    distance: Distance
    shares: Floats
    sizes: Floats
    evidence: Callable[[int], list[str]]
    """The items that put a row into a group."""
    exact: bool
    """Whether the groups cover every possible row. If not, the true t may be higher."""
    error: float = 0.0

    @property
    def distances(self) -> Floats:
        return self.distance(self.shares)

    def findings(self, sensitive: Domain) -> dict[str, Any]:
        """t, and for each of the worst groups the values that it makes likelier by most."""
        distances, overall, worst = self.distances, self.distance.overall, []
        for group in np.lexsort((-self.sizes, -distances.round(9)))[:WORST_SHOWN].tolist():
            cell = int(np.argmax(self.shares[group] - overall))
            codes = np.unravel_index(cell, sensitive.sizes)
            worst.append(
                {
                    "t": float(distances[group]),
                    "rows": round(float(self.sizes[group])),
                    "reveals": [item_text(sensitive, at, int(c)) for at, c in enumerate(codes)],
                    "share": float(self.shares[group, cell]),
                    "overall": float(overall[cell]),
                    "evidence": self.evidence(group),
                }
            )
        return {
            "sensitive": list(sensitive.names),
            "distance": self.distance.name,
            "t": float(distances.max()),
            "error": self.error,
            "exact": self.exact,
            "groups": len(distances),
            "smallest_group": float(self.sizes.min()),
            "worst": worst,
        }


def sensitive_columns(domain: Domain, sensitive: ColumnNames) -> list[int]:
    if domain.baskets:
        raise InputError(
            "t-closeness is for the columns of a table. Release baskets with learn `--epsilon`."
        )
    names, asked = domain.names, as_texts(sensitive)
    found = dict.fromkeys(match_name(name, names, option="`--sensitive`") for name in asked)
    if not 0 < len(found) < len(names):
        raise InputError(
            "`--sensitive` must name at least one column, and leave at least one other."
        )
    places = [names.index(name) for name in found]
    if (cells := math.prod(domain.sizes[at] for at in places)) > MAX_COMBINATIONS:
        raise InputError(
            f"The sensitive columns have {cells:,} combinations of values; the limit is "
            f"{MAX_COMBINATIONS:,}. Name fewer columns, or group their values first."
        )
    return places


def exposure_of(density: Density, sensitive: list[int], ranked: Ints | None) -> Exposure:
    """The groups of a density and their shares: all for a t-close release, else the likeliest."""
    expansion = expanded(density)
    if (ending := shared_ending(density, sensitive)) is not None:
        return _of_leaves(density, ending, expansion, sensitive, ranked)
    domain, rows = density.domain, expansion.rows
    assert isinstance(rows, DenseRows)
    cells = math.prod(domain.sizes[at] for at in sensitive)
    overall = np.bincount(rows.cells(sensitive), rows.weights, cells) / rows.weights.sum()
    others = [at for at in range(len(domain)) if at not in sensitive]
    known = rows.project(others)
    sizes = known.weights * (density.rows / known.weights.sum())
    likeliest = np.argsort(-sizes, stable=True)[: max(_SCORED_CELLS // cells // len(domain), 1)]
    codes = np.zeros((len(domain), len(likeliest)), np.uint16)
    codes[others] = known.codes[:, likeliest]

    def evidence(group: int) -> list[str]:
        return [item_text(domain, at, int(codes[at, group])) for at in others]

    shares = _conditionals(density, codes, sensitive, overall > 0)
    return Exposure(Distance(overall, ranked), shares, sizes[likeliest], evidence, exact=False)


def _of_leaves(
    density: Density, ending: Chain, expansion: Expansion, sensitive: list[int], ranked: Ints | None
) -> Exposure:
    domain, paths = density.domain, leaf_paths(ending[0])
    # A code that no test matches stands for all those that a path only rules out.
    codes = np.full((len(domain), len(paths)), UNSEEN_CODE, np.uint16)
    for leaf, path in enumerate(paths):
        for column, code, equal in path:
            if equal:
                codes[column, leaf] = code
    shown = [density.totals[at] > 0 for at in sensitive]
    possible = np.prod(np.meshgrid(*shown, indexing="ij"), axis=0).ravel() > 0
    shares = _conditionals(density.of_chain(ending), codes, sensitive, possible)
    reached = leaf_counts(density.of_chain(ending[:1]), expansion.rows)[0]
    masses = reached.reshape(len(paths), -1).sum(axis=1) / expansion.rows.weights.sum()
    overall = masses @ shares
    deviations = np.sqrt(masses @ (shares - overall) ** 2 / expansion.draws)

    def evidence(leaf: int) -> list[str]:
        fixed = {column for column, _, equal in paths[leaf] if equal}
        tests = [test for test in paths[leaf] if test[2] or test[0] not in fixed]
        return [item_text(domain, *test) for test in tests]

    sizes, error = ending[0].counts.sum(axis=1), STANDARD_ERRORS * float(deviations.sum()) / 2
    return Exposure(Distance(overall, ranked), shares, sizes, evidence, exact=True, error=error)


def _conditionals(density: Density, codes: Codes, sensitive: list[int], possible: Flags) -> Floats:
    """For each row of `codes`, the distribution of the sensitive codes given its others."""
    sizes, cells = density.domain.sizes, np.flatnonzero(possible)
    combinations = np.array(np.unravel_index(cells, [sizes[at] for at in sensitive]))
    scores = np.full((codes.shape[1], len(possible)), -np.inf)
    step = max(_SCORED_CELLS // len(cells) // len(sizes), 1)
    for start in range(0, codes.shape[1], step):
        part = codes[:, start : start + step]
        every = np.repeat(part, len(cells), axis=1)
        every[sensitive] = np.tile(combinations, part.shape[1])
        rows = DenseRows(every, sizes, np.ones(every.shape[1], np.int64))
        scores[start : start + step, cells] = log_density(density, rows).reshape(-1, len(cells))
    shares: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
