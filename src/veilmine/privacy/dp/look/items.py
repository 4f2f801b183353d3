"""The look at baskets: the items that are common, or a check of those that a schema lists."""

import math
from collections.abc import Iterator, Sequence

from veilmine.data.domain import Domain
from veilmine.data.items import named_spans
from veilmine.errors import InputError, as_written
from veilmine.privacy.dp.bounded_rows import OwnedRows
from veilmine.privacy.dp.look.allowance import LOOK_SHARE, Allowance, nothing_common
from veilmine.privacy.dp.look.named import GIVEN, Named
from veilmine.privacy.dp.look.queries import ListedBaskets, NewItems, distinct_spellings
from veilmine.privacy.dp.noisy_sums import Sums

ROUND_SHARES = (0.02, 0.05, 0.12)
SMALL_ROUND_SHARES, SMALL = (0.075, 0.17), 1000
"""For fewer units than so many deviations of the least noise."""
MORE_SHARE = 0.05
CHECK_SHARE, NAMED_SHARE = 0.005, 0.02


def find_items(
    sums: Sums[OwnedRows],
    allowance: Allowance,
    named: Sequence[Named] = (),
    units: float = math.inf,
) -> list[str]:
    """The items that rounds of set union find among so many `units`, and the `named` ones."""
    *first, last = SMALL_ROUND_SHARES if units < SMALL * sums.sigma(1.0) else ROUND_SHARES
    items: list[str] = []
    for share in first:
        share = allowance.within_look(share, NAMED_SHARE) if named else share
        items += _new_items(sums, allowance, items, share)
    if not items:  # The last round would go past the look's share.
        raise nothing_common("item", units)
    items = with_named(sums, allowance, items, named)
    return items + _new_items(sums, allowance, items, last)


def unknown_among(
    items: Sequence[str], named: Sequence[Named]
) -> Iterator[tuple[Named, InputError]]:
    """Those of the `named` that are not among the items, each with the error that says so."""
    domain = Domain.of_items(list(items))
    for each in named:
        if each.option == GIVEN and each.text not in items:
            each = each._replace(text=each.text.removeprefix("!"))
        try:
            named_spans(domain, each.text, each.option)
        except InputError as error:
            yield each, error


def with_named(
    sums: Sums[OwnedRows], allowance: Allowance, items: Sequence[str], named: Sequence[Named]
) -> list[str]:
    """The items, and the `named` ones, which need no threshold but must show above the noise."""
    unknown = {each.text: error for each, error in unknown_among(items, named)}
    for at, (text, error) in enumerate(unknown.items()):
        if not any_held(sums, allowance, [text], parts=len(unknown) - at):
            raise InputError(
                f"{as_written(error)} By the noisy counts it is too rare to mine, if it occurs."
            )
    return [*items, *unknown]


def any_held(
    sums: Sums[OwnedRows], allowance: Allowance, items: Sequence[str], parts: int = 1
) -> bool:
    """Whether noisy counts show these items, for one of so many `parts` of the look's rest."""
    rest = max((LOOK_SHARE - allowance.spent) / parts * 0.999, CHECK_SHARE)
    for share, deviations in ((0.1, 4), (0.9, 2.5)):
        (held, _), sigma = allowance.measure(sums, ListedBaskets(tuple(items)), share * rest)
        if held > deviations * sigma:
            return True
    return False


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
