"""What several private runs cost together, for the unit that they cost most.

Costs in zCDP add up. A row or a basket has one date, so of the runs on periods of one column it
pays only for those whose period holds that date, if they read it in one order. A person can be
in every period.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from veilmine.errors import RefusedError
from veilmine.guarantee.budget import Budget, Cost
from veilmine.guarantee.privacy import Privacy
from veilmine.guarantee.provenance import Period, Run, Unit

_DATED = ("row", "basket")
_SIZES = {"row": 0, "window": 0, "basket": 1, "person": 2, "series": 2}


def worst_cost(runs: Iterable[Run], within: Period | None = None) -> Cost:
    """The most that one unit pays for `runs` of that unit; with `within`, one of that period."""
    costs, by_column = [], dict[tuple[str, str | None], list[tuple[Period, Cost]]]()
    for run in runs:
        cost = Cost(run.rho, run.threshold_delta)
        if run.period is None or run.unit not in _DATED:
            costs.append(cost)
        else:
            reading = run.period.column.casefold(), run.period.order
            by_column.setdefault(reading, []).append((run.period, cost))
    for (column, order), dated in by_column.items():
        # A sum over periods is highest where one of them starts.
        moments = {period.start for period, _ in dated}
        if within and (within.column.casefold(), within.order) == (column, order):
            moments = {within.start, *(at for at in moments if within.start < at < within.end)}
        paid = [Cost.total(c for own, c in dated if own.start <= at < own.end) for at in moments]
        costs.append(Cost(max(each.rho for each in paid), max(each.delta for each in paid)))
    return Cost.total(costs)


def composed(own: Privacy, *sources: Privacy) -> Privacy:
    """The guarantee of `own` and its `sources` together: the whole cost, and the weakest unit.

    A run that several of them rest on counts once.
    """
    parts = (*sources, own)
    runs = tuple({run.id: run for part in parts for run in part.runs}.values())
    unit = _weakest([run.protects for run in runs])
    cost = worst_cost(_for_unit(run, unit) for run in runs)
    epsilon, delta = Budget(1, max(run.delta for run in runs)).stating(cost)
    shared = [part.max_colluders for part in parts if part.max_colluders is not None]
    return replace(
        own,
        epsilon=max(epsilon, *(run.epsilon for run in runs)),
        delta=delta,
        rho=cost.rho,
        unit=unit.name,
        column=unit.column,
        runs=runs,
        exact=_distinct(part.exact for part in parts),
        caveats=_distinct(part.caveats for part in parts),
        not_covered=_distinct(part.not_covered for part in parts),
        noise="shared" if shared else "full" if any(part.noise for part in parts) else None,
        max_colluders=min(shared, default=None),
        quoted=None,
    )


def pooled(releases: Sequence[Privacy]) -> Privacy:
    """The guarantee of merged `releases`: the last one's, with the cost of all, each counted once.

    They may share the private schema that they were learned with.
    """
    learned = [run for each in releases for run in each.runs if run.purpose != "schema"]
    if len({run.id for run in learned}) < len(learned):
        raise RefusedError(
            "One release would be counted twice: it is named twice, or another of these was "
            "merged or updated from it. Leave it out."
        )
    return composed(releases[-1], *releases[:-1])


def _weakest(units: Sequence[Unit]) -> Unit:
    """The largest unit that lies within each of these. A site does not name its column."""
    least = min(_SIZES[unit.name] for unit in units)
    smallest = [unit for unit in units if _SIZES[unit.name] == least]
    named = [unit for unit in smallest if unit.column is not None] or smallest
    if len({unit.key for unit in named}) == len({unit.name for unit in smallest}) == 1:
        return named[-1]
    return Unit("window" if smallest[-1].name in ("window", "series") else "row")


def _for_unit(run: Run, unit: Unit) -> Run:
    """The run's cost for a `unit` that may be only a part of its own.

    Taking a part away removes one whole unit and adds another: twice the distance, so four times
    the rho. What is left of it may also lie in another period.
    """
    if run.unit == unit.name:
        return run
    return replace(run, rho=4 * run.rho, threshold_delta=2 * run.threshold_delta, period=None)


def _distinct(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(lists)))
