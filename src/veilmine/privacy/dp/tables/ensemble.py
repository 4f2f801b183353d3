"""Ensembles of latent class models: how each is fitted, and which way suits the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Flags, Floats
from veilmine._runtime.threads import parallel_map
from veilmine.density.uncertainty.latent_classes import LatentClasses
from veilmine.privacy.dp.tables.cells import NoisyCells
from veilmine.privacy.dp.tables.fit import Targets, cell_shares, fit_classes, initial_classes
from veilmine.privacy.dp.tables.pooled_codes import PooledCodes
from veilmine.privacy.dp.tables.selection import NARROW


class Recipe(NamedTuple):
    """How one model is fitted. `penalty` is for each code of the domain."""

    classes: int
    penalty: float
    steps: int
    spread: float = 0.3


EXPLORING = Recipe(64, 1.0, 120)
EXPLORERS = 6
RECIPES = (Recipe(24, -0.15, 800), Recipe(96, 0.4, 300), Recipe(96, 1.6, 300), Recipe(96, 5, 300))
# Half are sharpened, since smoothing hides a strong dependence as readily as it hides noise.
REPLICATING = (Recipe(48, 0.2, 250, 1.0), Recipe(48, -0.15, 250, 1.0))
REPLICATES = 20


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits models to the measurements so far."""

    measured: NoisyCells
    void: Flags
    rng: np.random.Generator

    @classmethod
    def of(
        cls, cells: NoisyCells, pools: Sequence[PooledCodes], rng: np.random.Generator
    ) -> "Fitter":
        return cls(cells, np.concatenate([pool.void for pool in pools]), rng)

    def best_model(self) -> LatentClasses:
        """The mean of several fits by the recipes that suit the data."""
        return LatentClasses.mean(self.fit(self.best_recipes() * 2))

    def fit(
        self,
        recipes: Sequence[Recipe],
        shifts: Callable[[], Floats | float] = lambda: 0,
        starts: Sequence[LatentClasses] = (),
    ) -> list[LatentClasses]:
        """A model for each recipe, with the measurements moved by so many deviations."""
        measured, targets = self.measured, Targets.of(self.measured)
        starts = starts or [
            initial_classes(measured, r.classes, r.spread, self.rng) for r in recipes
        ]
        jobs = ((*job, shifts()) for job in zip(starts, recipes, strict=True))

        def run(job: tuple[LatentClasses, Recipe, Floats | float]) -> LatentClasses:
            start, recipe, shift = job
            penalty = recipe.penalty * sum(measured.sizes)
            return fit_classes(start, targets.moved(shift), penalty, recipe.steps, self.void)

        return list(parallel_map(run, jobs))

    def replay_noise(self) -> Floats:
        """What the noise might have been, in deviations. It protects nothing, so it is seeded."""
        return self.rng.standard_normal(sum(map(len, self.measured.counts.values())))

    def best_recipes(self) -> list[Recipe]:
        """The recipe with the least estimated error (Stein's), and its smooth neighbours.

        How far a fit follows the noise shows in two fits from one start, with opposite shifts.
        """
        measured, noise = self.measured, self.replay_noise()
        targets, cliques = Targets.of(measured), list(measured.counts)
        starts = [initial_classes(measured, r.classes, r.spread, self.rng) for r in RECIPES]
        signs = iter(np.repeat([1, -1], len(RECIPES)))
        fits = self.fit(RECIPES * 2, lambda: next(signs) * noise / 2, starts * 2)
        shares = np.array([cell_shares(fit, measured.sizes, cliques) for fit in fits], np.float64)
        up, down = shares.reshape(2, len(RECIPES), -1)
        followed = (up - down) * noise * targets.deviations
        errors = ((up + down) / 2 - targets.shares) ** 2 + 2 * followed
        best = int(np.argmin(errors @ targets.precisions))
        # Averaging blurs sharp classes, and the many fine cells of a wide table.
        reach = int(best > 0 and len(measured.sizes) <= NARROW)
        near = np.clip([best - reach, best, best + reach], reach, len(RECIPES) - 1)
        return [RECIPES[at] for at in near]
