"""A private release of baskets on one machine: reading them, and stating the guarantee."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine._runtime.progress import unobserved
from veilmine.data.domain import Domain
from veilmine.density.density import Density
from veilmine.density.settings import Settings
from veilmine.errors import InputError, warn
from veilmine.guarantee.privacy import Privacy
from veilmine.io.names import find_name, match_name
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.baskets.discovery import DISCOVERY_SHARE, find_items
from veilmine.privacy.dp.baskets.learner import PrivateBaskets, private_baskets
from veilmine.privacy.dp.bounded_rows import ROW_WEIGHT, basket_rows
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums


def release_baskets(
    data: Any,
    options: ReadOptions,
    items: Domain | None,
    settings: Settings,
    spending: Spending,
    *,
    person: str | None,
    max_rows: int,
    max_items: int | None,
    target: str | None,
) -> tuple[Density, Privacy]:
    """Spend the whole budget. Without public `items`, a part of it finds them."""
    if items is not None and target is not None:
        target = match_name(target, items.names, option="`--target`")
    with unobserved():
        read = basket_rows(data, options, items, person, max_rows)
    rows, share, privacy = read.rows, 1.0, spending.privacy()
    if items is None:
        found = find_items(read.units, spending)
        if not len(found.items):
            raise InputError(
                "No item is in enough baskets to be found under this budget, which is spent. "
                "List the items in a public `--schema`, raise `--epsilon`, or check how the file "
                "is read with a run that is not private."
            )
        numbers = np.full(rows.width, -1)
        numbers[found.items] = np.arange(len(found.items))
        rows, share = rows.renumbered(numbers, len(found.items)), 1 - DISCOVERY_SHARE
        items = Domain.of_items([read.names[at] for at in found.items])
        remark = (
            f"Items were found under noise: one needs about {found.threshold:.0f} "
            f"{spending.unit.name}s, times the square root of the items that each has."
        )
        privacy = replace(privacy, remarks=(remark,))
    learned = private_baskets(
        LocalSums(rows, spending, max_rows, 1 if person is None else ROW_WEIGHT),
        items,
        settings,
        target=_place_of(target, items.names),
        max_items=max_items,
        max_rows=max_rows,
        share=share,
    )
    return learned.density, of_baskets(privacy, learned, max_rows)


def of_baskets(privacy: Privacy, learned: PrivateBaskets, max_rows: int) -> Privacy:
    """A run's privacy, with the bounds and the error of the baskets that it learned."""
    return replace(
        privacy,
        baskets=True,
        max_rows=max_rows if privacy.unit == "person" else None,
        max_items=int(learned.max_items),
        min_support=learned.lowest,
        support_error=learned.support_error,
    )


def _place_of(target: str | None, names: Sequence[str]) -> int | None:
    name = None if target is None else find_name(target, names)
    if target is not None and name is None:
        warn(f"Not used, as {target!r} is not among the items that were found: `--target`.")
    return None if name is None else names.index(name)
