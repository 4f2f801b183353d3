"""Deciding from its values what a column is: categories, a quantity to bin, or identifiers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from veilmine.data.binning import Bins, Spread
from veilmine.data.cutting import bins_of
from veilmine.data.domain import MAX_CATEGORIES, OTHER, Column, too_many_categories
from veilmine.data.values import chosen, numbers_in, texts_of, zero_padded
from veilmine.errors import warn
from veilmine.io.arrow import Floats
from veilmine.io.cells import text_array
from veilmine.io.options import MAX_UNBINNED, BinCount

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[^a-z])(id|no|nr|number|key|ssn|mrn))$|[a-z](Id|ID|No)$")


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
        cls, values: pa.Array, totals: Floats, factor: float, *, categorical: bool
    ) -> "Profile":
        """The profile of distinct values and their weights."""
        values, totals = chosen(values, totals > 0), totals[totals > 0]
        numbers = None if categorical else _parse_quantities(values)
        if numbers is None:
            return cls(_count_by_label(values, totals), None, factor)
        text = np.isnan(numbers)
        spread = Spread.of(numbers[~text], totals[~text])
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
    counts = {label: count for label, count in summed.items() if count > least}
    spreads = [(part.spread, part.factor) for part in profiles if part.spread and part.factor]
    labels = text_array(list(counts))
    if not (spreads or cuts) and (categorical or _parse_quantities(labels) is None):
        return Column(name, _order_categories(name, list(counts)))
    numbers = numbers_in(labels)
    numeric = ~np.isnan(numbers)
    if not (spreads or numeric.any()):
        warn(f"Column {name!r} holds no numbers, so its cuts are not used.")
        return Column(name, _order_categories(name, list(counts)))
    if numeric.any():
        spreads.append((Spread.of(numbers[numeric], np.array(list(counts.values()))[numeric]), 1.0))
    current = next((column.bins for column in known if column.bins), None)
    spread = Spread.pooled(spreads)
    cut = Bins(tuple(cuts), spread) if cuts else bins_of(spread, bins, current)
    texts = [text for text in chosen(labels, ~numeric).to_pylist() if text not in cut.labels]
    if new := sorted(
        set(texts).difference(*(column.categories for column in known if column.bins))
    ):
        warn(
            f"Column {name!r} holds numbers and also text, such as {new[0]!r}, which is kept as a "
            "value beside the bins. If it marks a missing value, name it with --missing."
        )
    return Column(name, _order_categories(name, texts), cut)


def identifies(name: str, values: pa.Array, occurrences: Floats) -> bool:
    """Whether distinct values that occur this often look like names or ids."""
    values, occurrences = chosen(values, occurrences > 0), occurrences[occurrences > 0]
    distinct, filled = len(values), occurrences.sum()
    if distinct < 10:
        return False
    mostly_unique = distinct > (0.5 if filled >= 100 else 0.9) * filled
    many_and_rare = distinct > 500 and np.median(occurrences) <= 5
    if not (mostly_unique or many_and_rare):
        return False
    numbers = numbers_in(values)
    if zero_padded(values) or np.isnan(numbers).mean() > 0.5:
        return True
    numbers = numbers[~np.isnan(numbers)]
    if np.any(numbers != np.floor(numbers)):
        return False
    # Whole numbers are usually quantities, unless named as ids, serial, or of one long width.
    low, high = numbers.min(), numbers.max()
    serial = distinct > MAX_UNBINNED and high - low < 1.2 * distinct
    one_width = low >= 1e7 and high < 10 * low
    return bool(_IDENTIFIER_NAME.search(name) or (distinct == filled and (serial or one_width)))


def is_quantity(values: pa.Array) -> bool:
    """Whether a column with these distinct values would be cut into bins."""
    return _parse_quantities(values) is not None


def natural_order(labels: list[str]) -> tuple[str, ...]:
    """Numbers by value, then text by code point, then `OTHER`."""
    numbers = np.nan_to_num(numbers_in(text_array(labels)), nan=np.inf).tolist()
    keyed = zip([label == OTHER for label in labels], numbers, labels, strict=True)
    return tuple(label for _, _, label in sorted(keyed))


def _order_categories(name: str, labels: list[str]) -> tuple[str, ...]:
    if len(labels) > MAX_CATEGORIES:
        raise too_many_categories(name, len(labels))
    return natural_order(labels)


def _count_by_label(values: pa.Array, totals: Floats) -> dict[str, float]:
    return dict(zip(texts_of(values).to_pylist(), totals.tolist(), strict=True))


def _parse_quantities(values: pa.Array) -> Floats | None:
    """The distinct values as numbers (NaN for stray text), if they are to be binned."""
    if len(values) <= MAX_UNBINNED or zero_padded(values):
        return None
    numbers = numbers_in(values)
    numeric = np.count_nonzero(~np.isnan(numbers))
    return numbers if numeric > MAX_UNBINNED and numeric >= 0.8 * len(values) else None
