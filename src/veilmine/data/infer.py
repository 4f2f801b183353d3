"""Deciding from its values what a column is: categories, a quantity to bin, or identifiers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.data.binning import Bins, Spread
from veilmine.data.column_names import CODE_NAME, IDENTIFIER_NAME, PERSONAL_NAME
from veilmine.data.cutting import bins_of, check_cuts
from veilmine.data.domain import MAX_CATEGORIES, OTHER, UNKNOWN, Column, too_many_categories
from veilmine.data.values import natural_order, numbers_in, zero_padded
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.cells import chosen, text_array
from veilmine.io.labels import Spellings
from veilmine.io.layout.exact.scales import scale_of, warn_of_date_order
from veilmine.io.options import MAX_UNBINNED, BinCount
from veilmine.io.readers.objects import texts_of
from veilmine.io.times.scales import Scale

FREQUENT_ROWS, MOST_FREQUENT = 10, 1_000
"""In a column with a long tail: the rows that a value needs to be an item, and the most items."""
_CLOCKS = "time", "duration"
"""Durations under a day may be written as times of day are."""
_LEAST_TAIL, _MOST_COMPARED = 100, 50_000
_COMMON_SHARE, _LEAST_HEAD_SHARE = 0.001, 0.2


@dataclass(frozen=True, eq=False)
class Profile:
    """What one part of the data shows of a column, to be pooled with the other parts."""

    counts: dict[str, float] = field(default_factory=dict)
    spread: Spread | None = None
    factor: float = 1.0
    """The rows that one unit of the counts and of the spread stands for."""
    known: Column | None = None

    @classmethod
    def of_values(
        cls,
        values: pa.Array,
        totals: Floats,
        factor: float,
        *,
        categorical: bool,
        scale: Scale | None = None,
    ) -> "Profile":
        """The profile of distinct values and their weights, on the `scale` of earlier ones."""
        values, totals = chosen(values, totals > 0), totals[totals > 0]
        scale = None if categorical else _scale_to_bin(values, scale)
        numbers = None if categorical else _parse_quantities(values, scale)
        if numbers is None:
            return cls(_count_by_label(values, totals), None, factor)
        text = np.isnan(numbers)
        spread = Spread.of(numbers[~text], totals[~text], scale)
        return cls(_count_by_label(chosen(values, text), totals[text]), spread, factor)

    @classmethod
    def of_column(cls, column: Column, totals: Floats, factor: float) -> "Profile":
        """The profile of a model's column, from the weight of each of its codes."""
        counts = {label: float(totals[column.codes[label]]) for label in column.categories}
        return cls(counts, column.bins.spread if column.bins else None, factor, column)


def pooled_column(
    name: str,
    profiles: Sequence[Profile],
    *,
    bins: BinCount,
    categorical: bool,
    cuts: Sequence[float] = (),
    least: float = 0,
) -> Column:
    """The column that holds every part's values, but for categories of `least` rows or fewer."""
    known = [profile.known for profile in profiles if profile.known is not None]
    if known and known[0].closed and all(column.labels == known[0].labels for column in known):
        return known[0]
    summed: Counter[str] = Counter()
    for profile in profiles:
        summed.update({label: count * profile.factor for label, count in profile.counts.items()})
    counts: dict[str, float] = {label: count for label, count in summed.items() if count > least}
    counts = counts if categorical else _in_one_spelling(name, counts, known)
    spreads = [(part.spread, part.factor) for part in profiles if part.spread and part.factor]
    labels = text_array(list(counts))
    if any(column.pooled for column in known):
        return _with_pooled_tail(name, counts, known)
    if spreads:
        scale = _common_scale(name, [spread for spread, _ in spreads])
    else:
        scale = None if categorical else scale_of(labels) if cuts else _scale_to_bin(labels)
    if not (spreads or cuts) and (categorical or _parse_quantities(labels, scale) is None):
        if not categorical and len(counts) > MAX_UNBINNED:
            warn_of_date_order(name, labels)
        rows = np.array(list(counts.values()))
        rare = len(rows) > _LEAST_TAIL and _mostly_rare(rows)
        # Under forgetting every value of a small column may weigh little.
        rare = rare and (not least or _has_frequent_codes(name, rows))
        if len(counts) > MAX_CATEGORIES or (rare and not categorical):
            return _with_pooled_tail(name, counts, known)
        return Column(name, _order_categories(name, list(counts)))
    check_cuts(name, cuts, scale)
    numbers = numbers_in(labels, scale)
    numeric = ~np.isnan(numbers)
    if not (spreads or numeric.any()):
        warn_of_date_order(name, labels)
        warn(f"Column {name!r} holds no numbers, so its cuts are not used.")
        return Column(name, _order_categories(name, list(counts)))
    if numeric.any():
        spreads.append(
            (Spread.of(numbers[numeric], np.array(list(counts.values()))[numeric], scale), 1.0)
        )
    current = next((column.bins for column in known if column.bins), None)
    spread = Spread.pooled(spreads)
    cut = Bins(tuple(cuts), spread) if cuts else bins_of(spread, bins, current)
    coded = IDENTIFIER_NAME.search(name) or CODE_NAME.search(name)
    if coded and spread.whole and not (scale or cuts or current):
        warn(
            f"Column {name!r} is cut into ranges as a quantity, but its name suggests ids or "
            "codes. If so, name it in `--categorical` or `--drop`."
        )
    texts = [text for text in chosen(labels, ~numeric).to_pylist() if text not in cut.labels]
    if new := sorted(
        set(texts).difference(*(column.categories for column in known if column.bins))
    ):
        # A usual mark runs through a whole table, and is worth one warning.
        holder = "A column" if all(e.upper() in UNKNOWN for e in new) else f"Column {name!r}"
        warn(
            f"{holder} holds {'times' if scale else 'numbers'} and also text, such as {new[0]!r}, "
            "which is kept as a value beside the bins. If it marks a missing value, name it with "
            "`--missing`."
        )
    return Column(name, _order_categories(name, texts), cut)


def _in_one_spelling(
    name: str, counts: dict[str, float], known: Sequence[Column]
) -> dict[str, float]:
    """The counts with labels that differ only in letter case as one. A model's own stay."""
    old = dict.fromkeys((label for column in known for label in column.categories), 0.0)
    if len(counts) > _MOST_COMPARED or counts.keys() <= old.keys():
        return counts
    spellings, merged = Spellings(f"Column {name!r}"), dict[str, float]()
    with held_warnings():
        spellings.of(old)
    for (label, count), own in zip(counts.items(), spellings.of(counts), strict=True):
        own = label if label in old else own
        merged[own] = merged.get(own, 0) + count
    return merged


def _common_scale(name: str, spreads: Sequence[Spread]) -> Scale | None:
    scales = [spread.scale for spread in spreads]
    if len({scale and (scale.calendar or scale.kind) for scale in scales}) > 1:
        kinds = sorted({f"{scale.kind}s" if scale else "numbers" for scale in scales})
        raise InputError(
            f"Column {name!r} holds {' in one part and '.join(kinds)} in another. "
            "Write it in one way, or learn anew."
        )
    return scales[0]


def _with_pooled_tail(name: str, counts: Mapping[str, float], known: Sequence[Column]) -> Column:
    """The commonest values and `OTHER`. One that has its item keeps it down to half the rows."""
    items = {label for column in known if column.pooled for label in column.categories}
    weighed = ((-rows * (1 + (label in items)), label) for label, rows in counts.items())
    ranked = sorted(each for each in weighed if -each[0] >= FREQUENT_ROWS and each[1] != OTHER)
    kept = [label for _, label in ranked[:MOST_FREQUENT]]
    if not (items or kept) and len(counts) > MAX_CATEGORIES:
        raise too_many_categories(name, len(counts))
    if not items:
        share = 1 - sum(counts[label] for label in kept) / sum(counts.values())
        warn(
            f"Column {name!r} has {len(counts):,} values. The {len(kept):,} commonest are items; "
            f"the rest, {share:.0%} of its cells, are pooled as {OTHER}."
        )
    return Column(name, (*natural_order(kept), OTHER), pooled=True)


def _mostly_rare(occurrences: Floats) -> bool:
    distinct, filled = len(occurrences), occurrences.sum()
    mostly_unique = distinct > (0.5 if filled >= 100 else 0.9) * filled
    return bool(mostly_unique or (distinct > 500 and np.median(occurrences) <= 5))


def _has_frequent_codes(name: str, occurrences: Floats) -> bool:
    """Whether several values hold a good share of the rows, as no ids or names do."""
    if (
        len(occurrences) <= _LEAST_TAIL
        or IDENTIFIER_NAME.search(name)
        or PERSONAL_NAME.search(name)
    ):
        return False
    head = occurrences[occurrences >= max(FREQUENT_ROWS, _COMMON_SHARE * occurrences.sum())]
    return bool(len(head) > 2 and head.sum() >= _LEAST_HEAD_SHARE * occurrences.sum())


def identifies(name: str, values: pa.Array, occurrences: Floats) -> bool:
    """Whether distinct values that occur this often look like names or ids."""
    values, occurrences = chosen(values, occurrences > 0), occurrences[occurrences > 0]
    distinct, filled = len(values), occurrences.sum()
    if distinct < 10 or not _mostly_rare(occurrences) or _scale_to_bin(values):
        return False
    numbers = numbers_in(values)
    if zero_padded(values) or np.isnan(numbers).mean() > 0.5:
        if _has_frequent_codes(name, occurrences):
            return False
        warn_of_date_order(name, values)
        return True
    numbers = numbers[~np.isnan(numbers)]
    if np.any(numbers != np.floor(numbers)):
        return False
    # Whole numbers are usually quantities, unless named as ids, serial, or of one long width.
    low, high = numbers.min(), numbers.max()
    serial = distinct > MAX_UNBINNED and high - low < 1.2 * distinct
    one_width = low >= 1e7 and high < 10 * low
    return bool(IDENTIFIER_NAME.search(name) or (distinct == filled and (serial or one_width)))


def is_quantity(values: pa.Array) -> bool:
    """Whether a column with these distinct values would be cut into bins."""
    return _parse_quantities(values, _scale_to_bin(values)) is not None


def _order_categories(name: str, labels: list[str]) -> tuple[str, ...]:
    if len(labels) > MAX_CATEGORIES:
        raise too_many_categories(name, len(labels))
    return natural_order(labels)


def _count_by_label(values: pa.Array, totals: Floats) -> dict[str, float]:
    counts: dict[str, float] = {}
    for label, total in zip(texts_of(values).to_pylist(), totals.tolist(), strict=True):
        counts[label] = counts.get(label, 0) + total  # 0.0 and -0.0 share a label.
    return counts


def _scale_to_bin(values: pa.Array, earlier: Scale | None = None) -> Scale | None:
    """The scale of values that are too many for labels, or else that of the earlier ones."""
    own = scale_of(values) if len(values) > MAX_UNBINNED else None
    return earlier if own is None or (earlier and (own.kind, earlier.kind) == _CLOCKS) else own


def _parse_quantities(values: pa.Array, scale: Scale | None) -> Floats | None:
    """The distinct values as numbers (NaN for stray text), if they are to be binned."""
    if len(values) <= MAX_UNBINNED or zero_padded(values):
        return None
    numbers = numbers_in(values, scale)
    numeric = np.count_nonzero(~np.isnan(numbers))
    return numbers if numeric > MAX_UNBINNED and numeric >= 0.8 * len(values) else None
