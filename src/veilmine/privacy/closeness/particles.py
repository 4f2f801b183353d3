"""The rows, expanded from a model, that a release is fitted to and compared on."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from veilmine.data.rows import Rows
from veilmine.density.density import Density
from veilmine.density.online.replay import PARTICLES_A_ROW
from veilmine.density.query.expansion import expand
from veilmine.density.query.inference import expanded, particle_budget

_FEWEST = 1 << 18


@dataclass(frozen=True, eq=False)
class Particles:
    rows: Rows
    noise: float
    """Their variance as a share of that of the model's rows; 0 if they mostly stay in groups."""


_drawn: WeakKeyDictionary[Density, Particles] = WeakKeyDictionary()


def particles_of(density: Density) -> Particles:
    """The expanded rows that miners count in or, if most are distinct, a few for each real row."""
    if density not in _drawn:
        budget = particle_budget(density)
        count = min(max(round(PARTICLES_A_ROW * density.rows), _FEWEST), budget)
        rows = expanded(density).rows if count == budget else expand(density, count, [7]).rows
        if 2 * len(rows) > count:
            _drawn[density] = Particles(rows, density.rows / count)
        else:
            _drawn[density] = Particles(expanded(density).rows, 0.0)
    return _drawn[density]
