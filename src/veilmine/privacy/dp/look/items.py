"""The look at baskets: the items that are common, or a check of those that a schema lists."""

import math
from collections.abc import Sequence

from veilmine.errors import InputError
from veilmine.privacy.dp.bounded_rows import OwnedRows
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.queries import ListedBaskets, NewItems, distinct_spellings
from veilmine.privacy.dp.noisy_sums import Sums

ROUND_SHARES = (0.02, 0.05, 0.12)
SMALL_ROUND_SHARES, SMALL = (0.075, 0.17), 1000
"""For fewer units than so many deviations of the least noise."""
MORE_SHARE = 0.05
CHECK_SHARE = 0.005


def find_items(
    sums: Sums[OwnedRows], allowance: Allowance, known: Sequence[str] = (), units: float = math.inf
) -> list[str]:
    """The `known` items, and then those that rounds of set union find among so many `units`."""
    *first, last = SMALL_ROUND_SHARES if units < SMALL * sums.sigma(1.0) else ROUND_SHARES
    items = list(known)
    for share in first:
        items += _new_items(sums, allowance, items, share)
    if not items:  # The last round would go past the look's share.
        raise InputError(
            "No item is common enough to be found under this budget. List the items in a "
            "public `--schema`, raise `--epsilon`, or see how the file is read without it."
        )
    return items + _new_items(sums, allowance, items, last)


def more_items(
    sums: Sums[OwnedRows],
    allowance: Allowance,
    known: Sequence[str],
    starts: tuple[str, ...] = ("",),
) -> list[str]:
    """The `known` items, and any common new ones that have one of these `starts`."""
    new = _new_items(sums, allowance, known, MORE_SHARE)
    return [*known, *(each for each in new if each.startswith(starts))]


def _new_items(
    sums: Sums[OwnedRows], allowance: Allowance, known: Sequence[str], share: float
) -> list[str]:
    passed = allowance.select(sums, NewItems(tuple(known)), share)
    return distinct_spellings({key: (passed.counts or {}).get(key, 0) for key in passed.keys})


def mostly_unlisted(
    sums: Sums[OwnedRows], allowance: Allowance, items: Sequence[str], baskets: float
) -> bool:
    """Whether, by noisy counts, most of about so many `baskets` hold other items only."""
    share = allowance.enough(sums, 1.0, baskets / 30, CHECK_SHARE)
    (listed, others), sigma = allowance.measure(sums, ListedBaskets(tuple(items)), share)
    return bool(others - listed > 7 * sigma)
