"""Measuring what the tests of an outcome's rules need, in rounds.

Every column is counted against the outcome, and then every pair of the most telling columns, at
little cost. The rest goes to the rules that are still in doubt; see `allocation`.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.domain import EMPTY, Column, Domain, stated_values
from veilmine.data.items import named_spans
from veilmine.data.rows import DenseRows
from veilmine.density.uncertainty.measurements import Measurements
from veilmine.density.uncertainty.noisy_marginals import LEFT_OUT, Axis, Marginal
from veilmine.density.uncertainty.prospects import Prospects
from veilmine.errors import InputError
from veilmine.io.names import find_name, match_name
from veilmine.io.options import columns_in
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.privacy.dp.tables.allocation import allocate
from veilmine.privacy.dp.tables.marginals import measure_marginals
from veilmine.privacy.dp.tables.pooled_codes import MAX_PAIR_CELLS, PooledCodes, pool_codes

OUTCOME_SHARE, COLUMNS_SHARE, PAIRS_SHARE = 0.01, 0.2, 0.07
ROUNDS = 6
LEAST_PLAIN = 0.4
MAX_PAIRED = 24
MAX_OUTCOMES = 8
MAX_ADJUSTED = 3
LEAST_SUPPORT, LEAST_OF_CASES = 0.002, 0.02
"""Rules are sought down to this support or this share of an outcome's cases, whichever is less."""


class Aim(NamedTuple):
    """The outcome: these `codes` of a `column` or, with none, all but its commonest."""

    column: int
    codes: tuple[int, ...] = ()
    direction: str = "higher"
    strata: tuple[int, ...] = ()
    """The columns that ratios will be adjusted for."""

    @classmethod
    def named(
        cls, domain: Domain, target: str, direction: str | None = None, adjust: Sequence[str] = ()
    ) -> "Aim":
        """The aim of `--target`, a column or an item. An unknown value leaves its column."""
        name = target if find_name(target, domain.names) else columns_in(target)[0]
        column, *strata = (
            domain.names.index(match_name(each, domain.names, option=option))
            for each, option in [(name, "`--target`"), *((each, "`--adjust`") for each in adjust)]
        )
        codes: list[int] = []
        with suppress(InputError):
            spans = named_spans(domain, target, "`--target`") if name != target else []
            codes = [code for _, low, high in spans for code in range(low, high + 1)]
        return cls(column, tuple(codes), direction or "higher", tuple({*strata} - {column}))


def measure_outcome(
    sums: NoisySums[DenseRows],
    domain: Domain,
    aim: Aim,
    share: float,
    filled: Mapping[int, Ints],
    max_rows: int,
    advance: progress.Advance,
) -> tuple[Measurements, list[PooledCodes]]:
    """Spend a `share` of the budget, and return the measurements and each column's pooled codes."""
    whole = [Axis.of(at, np.arange(size)) for at, size in enumerate(domain.sizes)]
    others = [at for at in range(len(domain)) if at != aim.column]
    (own,) = measure_marginals(sums, {(whole[aim.column],): 1}, share * OUTCOME_SHARE)
    pool = PooledCodes.of_outcome(own.counts, own.variance**0.5, aim.codes, filled.get(aim.column))
    outcome = Axis.of(aim.column, np.where(pool.void[pool.lookup], LEFT_OUT, pool.lookup))
    measured = Measurements(target=aim.column).plus([own])

    def measure(parts: Mapping[Marginal, float], spent: float, plain: float = 1) -> Measurements:
        sides = [(outcome, plain), (outcome._replace(centred=True), 1 - plain)][: 1 + (plain < 1)]
        crossed = {
            tuple(sorted((*each, side))): part * of_side
            for each, part in parts.items()
            for side, of_side in sides
        }
        advance(1)
        return measured.plus(measure_marginals(sums, crossed, share * spent))

    measured = measure(_by_size([(whole[at],) for at in others]), COLUMNS_SHARE)
    taken = measured.parts[0].taken
    alone = [each.summed_to([at]) for each, at in zip(taken[1:], others, strict=True)]
    alone.insert(aim.column, own)
    pools = pool_codes([(each.counts, each.variance**0.5) for each in alone if each], filled)
    pools[aim.column] = pool
    pooled = [Axis.of(at, each.lookup) for at, each in enumerate(pools)]
    strata = [pooled[at] for at in aim.strata]
    singles = _by_size([(pooled[at], *strata) for at in others if at not in aim.strata])
    singles = singles or {tuple(strata): 1}

    def prospects() -> list[Prospects]:
        draws, known = measured.rows / max_rows, _known(domain.columns[aim.column], aim.codes)
        return [
            Prospects.of(measured, each, known, least, draws)
            for each, least in _outcomes(aim, pool, known, measured.rows)
        ]

    telling = _most_telling(prospects(), pools, outcome.size)
    paired = [pooled[at]._replace(centred=True) for at in telling]
    pairs, left = _by_size(list(combinations(paired, 2))), 1 - OUTCOME_SHARE - COLUMNS_SHARE
    if pairs:
        measured, left = measure(pairs, PAIRS_SHARE), left - PAIRS_SHARE
    survey = singles | {each: part / 3 for each, part in pairs.items() if not strata}
    for to_go in range(ROUNDS, 0, -1):
        sigma = sums.sigma(share * left)
        parts = {} if strata else allocate(prospects(), domain.sizes, sigma)
        plain = _plain_share(own.counts, outcome) if parts else 1
        measured, left = measure(parts or survey, left / to_go, plain), left - left / to_go
    for at in others:  # A rare item that was counted again gets its due share of its pool.
        codes = {at: np.eye(domain.sizes[at])[:, None]}
        pools[at] = replace(pools[at], counts=measured.counts(codes).values.ravel())
    return measured, pools


def _by_size(marginals: Sequence[Marginal]) -> dict[Marginal, float]:
    """Parts that add up to 1. A larger table gets more, as more cells carry its noise."""
    parts = [math.sqrt(math.prod(axis.size for axis in each)) for each in marginals]
    return dict(zip(marginals, np.divide(parts, sum(parts)).tolist(), strict=True))


def _plain_share(counts: Floats, outcome: Axis) -> float:
    """The part of a round that counts cases and other rows apart. The rest counts their difference.

    An excess of cases is half that difference, plus the rows times a half less the risk. So the
    nearer the risk is to a half, the less a test needs the number of rows.
    """
    if outcome.size != 2:
        return 1
    one, other = (max(counts[np.equal(outcome.groups, at)].sum(), 1) for at in (0, 1))
    return max(1 - float(min(one, other) / max(one, other)), LEAST_PLAIN)


def _known(column: Column, asked: Sequence[int]) -> Floats:
    """The condition of having a known outcome. In a flag or a basket, empty means no."""
    known = np.array(column.filled, np.float64)
    known[list(asked)] = 1
    return known if len(stated_values(column.labels)) > 1 else np.ones(column.size)


def _outcomes(
    aim: Aim, pool: PooledCodes, known: Floats, rows: float
) -> list[tuple[Floats, float]]:
    """The condition whose risk a rule raises, and its least support, for each kind of rule."""
    ranked = [code for code in np.argsort(-pool.counts) if code in pool.kept and code != EMPTY]
    ranked = [code for code in ranked if known[code]] or ranked
    found = []
    for code in aim.codes or ranked[1 : MAX_OUTCOMES + 1] or ranked:
        one = 1.0 * (np.arange(len(known)) == code)
        least = min(LEAST_SUPPORT, LEAST_OF_CASES * max(pool.counts[code], 1) / rows)
        found += [(one, least)] * (aim.direction != "lower")
        found += [(known - one, least)] * (aim.direction != "higher")
    return found


def _most_telling(
    outcomes: Sequence[Prospects], pools: Sequence[PooledCodes], places: int
) -> list[int]:
    """The columns whose items show the clearest risks, as many as can be counted in pairs."""
    scores = np.zeros(len(pools))
    for each in outcomes:
        shown = each.alone.measured**2 / (each.alone.noise + each.alone.sampling)
        np.maximum.at(scores, each.items[:, 0], shown + 1)
    best = [at for at in np.argsort(-scores).tolist() if scores[at] and pools[at].size > 1]
    cells = np.cumsum([pools[at].size for at in best]) ** 2 * places
    room = int(np.count_nonzero(cells <= 2 * MAX_PAIR_CELLS))
    return sorted(best[: min(max(room, 2), MAX_PAIRED)])
