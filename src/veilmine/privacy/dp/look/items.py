"""The look at baskets: the items that are common, or a check of those that a schema lists."""

from collections.abc import Sequence

from veilmine.data.domain import OTHER
from veilmine.errors import InputError
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.cells import Cells
from veilmine.privacy.dp.look.queries import ListedBaskets, NewItems
from veilmine.privacy.dp.noisy_sums import Sums

ROUND_SHARES = (0.02, 0.05, 0.12)
CHECK_SHARE = 0.005


def find_items(sums: Sums[Cells], allowance: Allowance, known: Sequence[str] = ()) -> list[str]:
    """The `known` items, and then those that rounds of set union find."""
    items = list(known)
    for step, share in enumerate(ROUND_SHARES):
        if step == 2 and not items:  # The last round would go past the look's share.
            raise InputError(
                "No item is common enough to be found under this budget. List the items in a "
                "public `--schema`, raise `--epsilon`, or see how the file is read without it."
            )
        items += allowance.select(sums, NewItems(tuple(items)), share).keys
    return [each for each in items if each != OTHER]


def mostly_unlisted(
    sums: Sums[Cells], allowance: Allowance, items: Sequence[str], baskets: float
) -> bool:
    """Whether, by noisy counts, most of about so many `baskets` hold other items only."""
    share = allowance.enough(sums, 1.0, baskets / 30, CHECK_SHARE)
    (listed, others), sigma = allowance.measure(sums, ListedBaskets(tuple(items)), share)
    return bool(others - listed > 7 * sigma)
