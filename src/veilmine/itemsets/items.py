"""The items that one mining run works with, numbered in the order of their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine.data.binning import interval_text
from veilmine.data.domain import Domain
from veilmine.errors import InputError
from veilmine.io.arrow import Ints
from veilmine.io.names import find_name, match_name
from veilmine.itemsets.sets import PAD, Sets, padded, tidy

# A column, and the first and last of a run of its codes.
Span = tuple[int, int, int]

# A wider range is true of most rows, and so says little and joins nearly every itemset.
WIDEST_RANGE = 0.5


@dataclass(frozen=True, eq=False)
class Items:
    """Item `i` holds where column `columns[i]` has a code from `lows[i]` to `highs[i]`."""

    names: tuple[str, ...]
    columns: Ints
    lows: Ints
    highs: Ints

    @classmethod
    def of(cls, domain: Domain, spans: set[Span]) -> "Items":
        named = sorted((span_name(domain, span), span) for span in spans)
        table = np.array([span for _, span in named], np.int64).reshape(-1, 3)
        return cls(tuple(name for name, _ in named), *np.ascontiguousarray(table.T))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def numbers(self) -> dict[Span, int]:
        spans = zip(self.columns.tolist(), self.lows.tolist(), self.highs.tolist(), strict=True)
        return {span: number for number, span in enumerate(spans)}

    def implied(self, sets: Sets) -> Sets:
        """The itemsets, with every range that contains one of their items."""
        if np.array_equal(self.lows, self.highs):
            return sets
        around = (self.lows <= self.lows[:, None]) & (self.highs >= self.highs[:, None])
        around &= self.columns == self.columns[:, None]
        sizes = np.append(around.sum(axis=1), 0)
        wider = padded(np.nonzero(around)[1], sizes)[sets]
        return tidy(padded(wider[wider != PAD], sizes[sets].sum(axis=1)))

    def narrowest(self, sets: Sets) -> Sets:
        """The itemsets, less each range that contains another item of the same itemset."""
        columns, widths = np.append(self.columns, -1), np.append(self.highs - self.lows, 0)
        order = np.argsort((columns * (widths.max() + 1) + widths)[sets], axis=1)
        sets = np.take_along_axis(sets, order, axis=1)
        sets[:, 1:][columns[sets[:, 1:]] == columns[sets[:, :-1]]] = PAD
        return tidy(sets)


def span_name(domain: Domain, span: Span) -> str:
    column, low, high = span
    bins = domain.columns[column].bins
    if bins is None or low == high:
        return domain.item(column, low)
    return f"{domain.names[column]}={interval_text(bins.bounds[low - 1], bins.bounds[high])}"


def frequent_spans(domain: Domain, totals: Ints, min_count: int, *, ranges: bool) -> set[Span]:
    """The values, and if asked the runs of adjacent bins, that weigh at least `min_count`."""
    places = np.flatnonzero(totals >= min_count)
    columns = np.searchsorted(domain.starts, places, side="right") - 1
    pairs = zip(columns.tolist(), (places - domain.starts[columns]).tolist(), strict=True)
    spans = {(column, code, code) for column, code in pairs if code}
    for at, column in enumerate(domain.columns if ranges else ()):
        if column.bins is not None:
            weights = totals[domain.starts[at] : domain.starts[at + 1]]
            through = np.cumsum(weights)
            for low, high in _runs_of_bins(len(column.bins)):
                if min_count <= through[high] - through[low - 1] <= WIDEST_RANGE * through[-1]:
                    spans.add((at, low, high))
    return spans


def _runs_of_bins(bins: int) -> list[tuple[int, int]]:
    return [(low, high) for low in range(1, bins) for high in range(low + 1, bins + 1)]


def named_spans(domain: Domain, text: str, option: str) -> list[Span]:
    """The item that a user names, or every value of the column that they name."""
    if text in domain.items:
        column, code = domain.items[text]
        return [(column, code, code)]
    whole_name = domain.baskets or find_name(text, domain.names) is not None
    compared = re.fullmatch(r"(.+?)(?:[<>]=?|!=).+", text)
    if compared and not whole_name and find_name(compared[1], domain.names) is not None:
        raise InputError(
            f"{option} takes a column or an item, not the comparison {text!r}. Name a bin or a run "
            f"of bins, as in {compared[1]}=[30,50), or keep only the matching rows with --given."
        )
    if whole_name or "=" not in text:
        what = "item" if domain.baskets else "column"
        column = domain.names.index(match_name(text, domain.names, option=option, what=what))
        if domain.sizes[column] == 1:
            raise InputError(f"Column {domain.names[column]!r} in {option} is empty. Name another.")
        return [(column, code, code) for code in range(1, domain.sizes[column])]
    # A column's name may itself hold an equals sign.
    cuts = [at for at, letter in enumerate(text) if letter == "="]
    cut = next((at for at in cuts if find_name(text[:at], domain.names) is not None), cuts[0])
    column = domain.names.index(match_name(text[:cut], domain.names, option=option))
    known = domain.columns[column]
    runs = _runs_of_bins(len(known.bins)) if known.bins else []
    for span in ((column, low, high) for low, high in runs):
        if span_name(domain, span) == f"{known.name}={text[cut + 1 :].replace(' ', '')}":
            return [span]
    label = match_name(text[cut + 1 :], known.labels, option=option, what=f"{known.name} value")
    return [(column, known.codes[label], known.codes[label])]


def names_in(sets: Sets, names: Sequence[str]) -> list[list[str]]:
    """The names of the items of each itemset."""
    flat = np.array(names, object)[sets[sets != PAD]].tolist()
    ends = np.cumsum((sets != PAD).sum(axis=1)).tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]
