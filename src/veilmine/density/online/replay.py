"""Generative replay: rows expanded from an earlier density, recoded for a newer domain."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmine._runtime.arrays import Codes
from veilmine.data.domain import EMPTY, Column, Domain
from veilmine.data.rows import DenseRows, Rows, SparseRows
from veilmine.data.values import codes_of
from veilmine.density.density import Density
from veilmine.density.learn.split import is_wide
from veilmine.density.query.expansion import apportion, expand
from veilmine.density.query.inference import particle_budget
from veilmine.io.cells import text_array

PARTICLES_A_ROW = 16
WIDE_CELLS = 1 << 22
"""A wide table gets fewer particles, down to two a row, rather than more cells than this.

It has too many distinct rows to list, so more particles would only lessen the noise a little.
"""


def replay_size(density: Density) -> int:
    wanted = PARTICLES_A_ROW * density.rows
    if is_wide(density.domain):
        wanted = min(wanted, max(WIDE_CELLS / len(density.domain), 2 * density.rows))
    return int(np.clip(wanted, 1 << 14, particle_budget(density) // 2))


def replay(density: Density, domain: Domain, total: int, seed: Sequence[int]) -> Rows:
    """Rows in `domain` of weight `total`, distributed as those that the density has learned."""
    # Smoothing would add up over the generations; without it a density is a fixed point.
    density = replace(density, shrinkage=0.0, pseudocount=0.0)
    if domain.baskets:
        rare = density.unmodelled  # Some of these may have a column now.
        density = density.with_items({name: rare[name] for name in domain.names if name in rare})
    rows = expand(density, replay_size(density), seed).rows
    if isinstance(rows, SparseRows):
        places = {name: at for at, name in enumerate(domain.names)}
        numbers = np.array([places.get(name, -1) for name in density.domain.names], np.int64)
        return rows.renumbered(numbers, len(domain)).reweighted(apportion(rows.weights, total))
    rng = np.random.default_rng(seed)
    old = [density.domain.index(name) for name in domain.names]
    if any(
        _edges(density.domain.columns[at]) not in ((), _edges(new))
        for at, new in zip(old, domain.columns, strict=True)
    ):
        rows = _separate_particles(rows)
    rows = _with_rare_codes(rows.reweighted(apportion(rows.weights, total)), density, rng)
    codes = [
        _recode_column(rows.codes[at], density.domain.columns[at], new, rng)
        for at, new in zip(old, domain.columns, strict=True)
    ]
    return DenseRows(np.array(codes, np.uint16), domain.sizes, rows.weights)


def _edges(column: Column) -> tuple[float, ...]:
    return () if column.bins is None else (*column.bins.edges, np.inf)


def _separate_particles(rows: DenseRows) -> DenseRows:
    """One row a particle, so that each can draw its own value from a bin."""
    codes = np.repeat(rows.codes, rows.weights, axis=1)
    return DenseRows(codes, rows.sizes, np.ones(codes.shape[1], np.int64))


def _with_rare_codes(rows: DenseRows, density: Density, rng: np.random.Generator) -> DenseRows:
    """Add a row for each value that no particle happened to take, so that it is not lost."""
    wanted = np.rint(np.concatenate(density.totals) * rows.weights.sum() / density.rows)
    lost = np.flatnonzero((wanted > 0) & (rows.totals() == 0))
    columns = np.searchsorted(density.domain.starts, lost, side="right") - 1
    codes = rows.codes[:, rng.choice(len(rows), len(lost), p=rows.weights / rows.weights.sum())]
    codes[columns, np.arange(len(lost))] = lost - density.domain.starts[columns]
    weights = np.append(rows.weights, wanted[lost].astype(np.int64))
    return DenseRows(np.hstack([rows.codes, codes]), rows.sizes, weights)


def _recode_column(codes: Codes, old: Column, new: Column, rng: np.random.Generator) -> Codes:
    # A label that the new column lacks has been forgotten, and its trace counts as empty.
    lookup = np.maximum(np.append(EMPTY, codes_of(text_array(old.labels), new)), EMPTY)
    if old.bins is not None and new.bins is not None and _edges(old) == _edges(new):
        lookup[: len(old.bins) + 1] = np.arange(len(old.bins) + 1)  # Their labels may differ.
    recoded: Codes = lookup.astype(np.uint16)[codes]
    if old.bins is not None and new.bins is not None and _edges(old) != _edges(new):
        binned = (codes != EMPTY) & (codes <= len(old.bins))
        recoded[binned] = new.bins.locate(old.bins.draw(codes[binned].astype(int) - 1, rng)) + 1
    return recoded
