"""The look at a table: a schema that is complete, from one that may state nothing but names.

Rounds of set union find each column's common values. One count then shows what they cover, which
tells labels from quantities and a misread column from a sound one. Last come the bins.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.binning import Spread
from veilmine.data.column_names import CODE_NAME, IDENTIFIER_NAME, NAMES_A_PERSON, PERSONAL_NAME
from veilmine.data.cutting import MOST_AUTO_BINS, check_cuts, edges_around
from veilmine.data.domain import MAX_CATEGORIES, OTHER, Column, Domain
from veilmine.data.items import parse_item
from veilmine.data.schema.document import Field
from veilmine.data.schema.domain import declared_column, has_own_cuts
from veilmine.data.values import natural_order, numbers_in
from veilmine.errors import InputError, as_written, warn
from veilmine.io.cells import text_array
from veilmine.io.names import find_name, listing
from veilmine.io.options import MAX_UNBINNED, BinCount
from veilmine.privacy.dp.bounded_rows import OwnedRows
from veilmine.privacy.dp.look.allowance import Allowance, nothing_common
from veilmine.privacy.dp.look.named import FLAG_PAIRS, Named, refuse_misspelled
from veilmine.privacy.dp.look.numbers import Quantity, bins_for, find_spreads, tail_cuts, with_tails
from veilmine.privacy.dp.look.queries import (
    LEAST_UNITS,
    CellClasses,
    CellCounts,
    ClassCounts,
    NewValues,
    Sought,
    distinct_spellings,
)
from veilmine.privacy.dp.noisy_sums import Sums

ROUND_SHARES = (0.008, 0.014, 0.048)
COUNT_SHARE = 0.01
MORE_SHARE = 0.04
SMALL_TABLE_SHARE, SMALL_TABLE = 0.08, 4000
"""For one more round, in a table of fewer rows than so many deviations of the least noise.

With a target it takes half as many, since a rare value makes no significant rule.
"""
MOST_SPLIT = 3
"""Sites always take that round, with that share times their number, up to this.

A value must pass on the rows of one of them alone, and their noisy counts seldom show it missing.
"""
TARGET_BINS = 5
MOST_LABELS = 1_000

_UNCOUNTED = ClassCounts(0, 0, np.zeros(0), np.zeros(2))


class Found(NamedTuple):
    """One column as the look settled it: its field, and the codes that were seen to hold rows."""

    field: Field
    column: Column
    filled: Ints


@dataclass(eq=False)
class Draft:
    """What is known of one column, as the look goes on."""

    field: Field
    """As a schema states it, or else with the type that the votes gave."""
    stated: bool = False
    """Whether the user has said what it holds, so that its name is no reason to leave it out."""
    candidates: Sequence[str] = ()
    """Values that are public, and need pass no threshold."""
    found: tuple[str, ...] = ()
    declared: Column | None = None
    counts: ClassCounts = _UNCOUNTED

    @property
    def labels(self) -> tuple[str, ...]:
        own = self.declared.categories[:-1] if self.declared else (*self.candidates, *self.found)
        return tuple(dict.fromkeys((*own, *self.field.text_values)))

    @property
    def unlisted(self) -> float:
        """The noisy count of the cells that are neither empty, nor labels, nor in bins."""
        binned = self.declared is not None and self.declared.bins is not None
        return self.counts.text + (0 if binned else float(self.counts.numbers.sum()))

    @property
    def coded(self) -> bool:
        """Whether its name says that its values are ids or codes, and no amounts."""
        name = self.field.name
        by_name = any(each.search(name) for each in (IDENTIFIER_NAME, PERSONAL_NAME, CODE_NAME))
        return by_name and not (self.stated or self.field.scale or self.field.type == "number")


@dataclass(eq=False)
class TableLook:
    """One look at a table of about so many `rows`, whose `target` column may be known."""

    sums: Sums[OwnedRows]
    allowance: Allowance
    rows: float
    bins: BinCount | None
    target: str | None
    person: str | None
    for_schema: bool = False
    sigma: float = 0.0
    """The deviation of the drafts' counts."""

    def complete(self, drafts: Sequence[Draft], named: Sequence[Named]) -> list[Found]:
        """The columns that can be modelled, among which must be all that is `named`.

        If the counts show that one is misread, this raises within the look's share.
        """
        names, needed = [each.field.name for each in drafts], [each.column for each in named]
        voted = self.rows
        drafts = [
            each for each in drafts if each.stated or not NAMES_A_PERSON.search(each.field.name)
        ]
        for each in drafts:
            each.declared = declared_column(each.field, self.bins)
        sought = [each for each in drafts if each.declared is None]
        for step, share in enumerate(ROUND_SHARES):
            self._find_values(sought, step, self.allowance.within_look(share, COUNT_SHARE))
        self._count(drafts)
        _check_reading(drafts, self.sigma)
        quantities = {each: own for each in drafts if (own := self._quantity(each))}
        counted = [each for each in quantities if each.counts.numbers.sum() > 3 * self.sigma]
        seen = [each for each in drafts if each.declared or each.labels or each in counted]
        if not seen and not voted:
            raise nothing_common("value", voted)
        _require([each.field.name for each in seen], needed, names)
        few = SMALL_TABLE * self.sums.sigma(1.0) / (2 if self.target else 1)
        small = self.rows < few and not self.for_schema
        again = [each for each in sought if each.found and each not in quantities]
        more = small and (self.sums.sites > 1 or any(e.unlisted > 2 * self.sigma for e in again))
        for draft, item in product(drafts, named):
            if item.column == draft.field.name and item.value:
                number = numbers_in(text_array([item.value]), draft.field.scale)[0]
                if draft not in quantities or (np.isnan(number) and not item.ends()):
                    unfound = draft.counts.text if np.isnan(number) else draft.unlisted
                    hope = more and draft in again and unfound > 2 * self.sigma
                    self._check_item(item, draft, final=not hope)
        if more:
            share = SMALL_TABLE_SHARE * min(self.sums.sites, MOST_SPLIT)
            self._find_values(again, len(ROUND_SHARES), share)
        find_spreads(self.sums, [*quantities.values()], self.allowance, self.rows, not self.target)
        settled = (self._settled(each, quantities.get(each), len(drafts)) for each in drafts)
        found = [each for each in settled if each is not None]
        _require([each.field.name for each in found], needed, names)
        return found

    def extended(self, earlier: Domain, drafts: Sequence[Draft]) -> Domain:
        """An earlier release's columns, with the values that a schema or the rows have gained."""
        columns, sought = [earlier.columns[earlier.index(each.field.name)] for each in drafts], []
        for each, column in zip(drafts, columns, strict=True):
            listed = () if column.bins else each.field.enum or ()
            each.candidates = (*column.categories, *listed, *each.field.text_values)
            if declared_column(each.field, None) is None:
                sought.append(each)
            kind = column.scale.kind if column.scale else "number" if column.bins else "string"
            each.field = Field(each.field.name, kind, cuts=(0,) if column.bins else ())
        self._find_values(sought, 0, MORE_SHARE)
        labels = ([label for label in each.labels if label != OTHER] for each in drafts)
        return Domain(
            tuple(
                replace(
                    column, name=each.field.name, categories=(*own[: MAX_CATEGORIES - 1], OTHER)
                )
                for column, each, own in zip(columns, drafts, labels, strict=True)
            )
        )

    def _find_values(self, drafts: Sequence[Draft], step: int, share: float) -> None:
        """A column in which nothing was found may be ids, so it weighs less and less."""
        columns = []
        for each in drafts:
            own, late = each.field, step >= 2 and not each.found
            text = 1 if late and own.name != self.target else 2
            few = 0 < len(each.found) <= MAX_UNBINNED
            numbers = int(not late) + few if own.numeric else text
            numbers = 0 if own.scale or own.cuts else numbers
            text, numbers = (0, 0) if late and each.coded else (text, numbers)
            numeric = own.numeric and not own.scale
            columns.append(Sought(own.name, each.labels, text, numbers, numeric, own.scale))
        if not columns:
            return
        passed = self.allowance.select(
            self.sums, NewValues(tuple(columns), self.person is not None), share
        )
        scores: list[dict[str, float]] = [{} for _ in drafts]
        for key in passed.keys:
            at, _, value = key.partition("\t")
            if at.isdecimal() and int(at) < len(drafts):  # Another site sent it.
                scores[int(at)][value] = (passed.counts or {}).get(key, 0)
        for each, own_scores in zip(drafts, scores, strict=True):
            each.found += tuple(distinct_spellings(own_scores))

    def _count(self, drafts: Sequence[Draft]) -> None:
        if not drafts:
            return
        edges = (
            each.declared.bins.edges if each.declared and each.declared.bins else ()
            for each in drafts
        )
        query = CellCounts(
            tuple(
                CellClasses(each.field.name, each.labels, own, each.field.scale)
                for each, own in zip(drafts, edges, strict=True)
            )
        )
        wanted = self.rows / (300 if any(each.found for each in drafts) else 30)
        share = self.allowance.enough(self.sums, query.norm, wanted, COUNT_SHARE)
        answer, self.sigma = self.allowance.measure(self.sums, query, share)
        for each, counts in zip(drafts, query.split(answer), strict=True):
            each.counts = counts
        # Under weights, the units that voted are not the rows that count.
        self.rows = max(np.median([each.counts.filled + each.counts.empty for each in drafts]), 1)

    def _check_item(self, named: Named, draft: Draft, *, final: bool) -> None:
        """Stop at a value that is misspelled, or that mining will not know: the list is `final`."""
        labels = (*_completed(draft, draft.unlisted < 3 * self.sigma), OTHER)
        column = draft.declared or Column(named.column, labels, closed=True)
        counts = dict(zip(draft.labels, draft.counts.labels.tolist(), strict=True))
        held = counts.get(find_name(named.value, draft.labels) or "", 0) > 3 * self.sigma
        if not (draft.declared or held or named.ends() or find_name(named.value, draft.found)):
            refuse_misspelled(named, draft.found)
        try:
            parse_item(Domain((column,)), named.text)
        except InputError as error:
            if draft.declared or named.ends():
                raise
            if final:
                raise InputError(
                    f"{as_written(error)} If it is just rare, list the values in a `--schema`."
                ) from None

    def _quantity(self, draft: Draft) -> Quantity | None:
        """The column as one whose spread is to be found, unless it holds labels or has its bins."""
        own, counts = draft.field, draft.counts
        if draft.declared is not None:
            if (bins := draft.declared.bins) is None:
                return None
            crowded = counts.numbers.max() - 3 * self.sigma > 0.6 * counts.numbers.sum()
            if self.bins != "auto" and not (crowded and bins.equal_width and self.bins is None):
                return None
            low, high = bins.spread.knots[0], own.maximum or bins.spread.knots[-2]
            return Quantity(own.name, bins.spread.whole, own.scale, low, high, own.apart)
        numbers = numbers_in(text_array(draft.labels), own.scale)
        order = np.argsort(-counts.labels, stable=True)
        heavy = [float(numbers[at]) for at in order if not np.isnan(numbers[at])]
        rest = counts.numbers[0] if own.type == "integer" else counts.numbers.sum()
        if not own.numeric:
            if draft.stated or draft.coded or rest < 5 * max(self.sigma, counts.text):
                return None
        elif not (own.scale or own.cuts):
            covered = rest < max(1.5 * self.sigma, 0.005 * counts.filled)
            if draft.coded or (covered and _few(len(heavy))):
                return None
        fractions = counts.numbers[1] > 3 * self.sigma or any(each % 1 for each in heavy)
        whole = own.type not in ("number", "duration") and (draft.stated or not fractions)
        return Quantity(own.name, whole, own.scale, own.minimum, own.maximum, heavy[:MAX_UNBINNED])

    def _settled(self, draft: Draft, quantity: Quantity | None, width: int) -> Found | None:
        spread = None if quantity is None else quantity.trimmed()
        if quantity and quantity.only_heavy and not (draft.declared or draft.field.cuts):
            spread = None if _few(len(quantity.heavy)) else spread
        if spread is not None:
            return None if _numbers_rows(draft, spread) else self._binned(draft, spread, width)
        if draft.declared is not None:
            return Found(draft.field, draft.declared, np.empty(0, np.int64))
        covered = draft.counts.labels.sum() >= draft.counts.filled / 2
        named = draft.coded and not CODE_NAME.search(draft.field.name)
        if not draft.labels or (named and not covered):
            return None
        labels = _completed(draft, draft.unlisted < 3 * self.sigma)[:MOST_LABELS]
        labels += (OTHER,) * (not covered)
        kind = draft.field.type if draft.stated else "string"
        own = replace(draft.field, type=kind, enum=labels, cuts=(), text_values=())
        column = declared_column(own, None)
        assert column is not None
        filled = [column.codes[each] for each in draft.found if each in column.codes]
        return Found(own, column, np.array(filled, np.int64))

    def _binned(self, draft: Draft, spread: Spread, width: int) -> Found:
        own, scale = draft.field, spread.scale
        if not has_own_cuts(own):
            # A bin should hold five deviations of the noise in a cell of a pair of columns.
            pairs = 3 * width if self.target else math.comb(width, 2) + 140
            least = max(5 * self.sums.sigma(1.0) * math.sqrt(pairs), 2 * LEAST_UNITS)
            count = int(np.clip(spread.below[-1] ** (1 / 3) / 1.5, 4, MOST_AUTO_BINS))
            if isinstance(self.bins, int):
                bins = bins_for(spread, self.bins, LEAST_UNITS)
            else:
                bins = bins_for(
                    spread, TARGET_BINS if self.target and not self.bins else count, least
                )
            # A risk often lies in a tail, and a schema takes numbers to lie evenly in a bin.
            thin = self.for_schema or (self.target and not self.bins)
            tails = tail_cuts(bins, least / (2 if self.target else 4)) if thin else []
            cuts = sorted({*bins.edges, *tails} - {*edges_around(bins.apart, spread)})
            own = replace(own, cuts=tuple(cuts), apart=bins.apart, suggested=True)
        check_cuts(own.name, own.cuts, scale)
        low, high = _bounds(own, spread)
        texts = np.isnan(numbers_in(text_array(draft.labels), scale))
        # A short range of whole numbers, most of them common, is better kept as labels.
        codes = _few(int(high - low) + 1) and 2 * int(np.sum(~texts)) > high - low + 1
        own = replace(
            own,
            type=scale.kind if scale else "integer" if spread.whole else "number",
            enum=None,
            minimum=low,
            maximum=high,
            suggested=own.suggested and (codes or high - low >= MAX_UNBINNED * spread.whole),
            text_values=tuple(each for each, text in zip(draft.labels, texts, strict=True) if text),
        )
        column = declared_column(own, None)
        assert column is not None
        if column.bins is None:
            return Found(own, column, np.empty(0, np.int64))
        # The column's own ends stay, since they decide how an outer bin is written.
        ends = column.bins.spread.knots
        knots = np.union1d(ends, spread.knots[(spread.knots > ends[0]) & (spread.knots < ends[-1])])
        below = np.append(spread.under(knots[:-1]), spread.below[-1]) + 1e-6 * np.arange(len(knots))
        bins = replace(column.bins, spread=replace(spread, knots=knots, below=below - below[0]))
        bins = with_tails(bins, low=draft.field.minimum is None, high=draft.field.maximum is None)
        weights = np.diff(bins.spread.under(bins.bounds))
        filled = np.flatnonzero(weights > weights.mean() / 3) + 1
        return Found(own, replace(column, bins=bins), filled)


def _few(count: int) -> bool:
    """Whether so many numbers stay labels, as they do without noise."""
    return 0 < count <= MAX_UNBINNED


def _bounds(own: Field, spread: Spread) -> tuple[float, float]:
    """The field's own bounds, or else those of the spread, widened to hold every cut."""
    scale, top = spread.scale, float(spread.knots[-1])
    if spread.whole:
        top = scale.floor(top - 1) if scale else top - 1
    elif len(repr(before := math.nextafter(top, -math.inf))) < len(repr(top)):
        top = before
    low = float(spread.knots[0])
    if own.cuts and low >= own.cuts[0]:
        low = scale.floor(own.cuts[0] - 1) if scale else math.ceil(own.cuts[0]) - 1
    high = max(top, low, *own.cuts)
    return low if own.minimum is None else own.minimum, high if own.maximum is None else own.maximum


def _numbers_rows(draft: Draft, spread: Spread) -> bool:
    """Whether whole numbers that never recur are serial or of one long width, as ids are."""
    if draft.stated or draft.found or spread.scale or not spread.whole:
        return False
    total = spread.below[-1]
    first, lower, middle, upper, last = spread.quantiles(
        total * np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    )
    serial = all(0.8 < 4 * gap / total < 1.2 for gap in (middle - lower, upper - middle))
    return bool(serial or (first >= 1e7 and last < 10 * first and lower > 1e8))


def _completed(draft: Draft, lone: bool) -> tuple[str, ...]:
    """The labels in order, with the opposite of a lone no, and the gaps among small codes.

    The opposite is added only if the column is `lone`: it has too few other cells to be found.
    """
    labels = list(draft.labels)
    if len(labels) == 1 and lone and (opposite := dict(FLAG_PAIRS).get(labels[0].lower())):
        cased = str.upper if labels[0].isupper() else str.title if labels[0].istitle() else str
        labels.append(cased(opposite))
    codes = {int(each) for each in labels if each.isascii() and each.isdigit() and len(each) < 3}
    gaps = set(range(min(codes), max(codes))) - codes if codes and draft.field.numeric else set()
    if len(gaps) <= len(codes) and max(codes, default=0) <= MAX_UNBINNED:
        labels += map(str, gaps)
    others = [each for each in labels if each not in draft.candidates]
    return (*draft.candidates, *natural_order(others))


def _require(found: Sequence[str], needed: Sequence[str], names: Sequence[str]) -> None:
    if lacking := [name for name in (needed if found else names) if name not in found]:
        raise InputError(
            f"No value of {listing(lacking)} is common enough to be found. With `--epsilon`, raise "
            "it, or list the values in a public `--schema`."
            + " If each line is a basket, add `--baskets`."
            * (not found)
        )


def _check_reading(drafts: Sequence[Draft], sigma: float) -> None:
    """Stop if a column mostly misses its schema, and warn if much of it does."""

    def missing(share: float, deviations: float) -> list[str]:
        return [
            each.field.name
            for each in drafts
            if each.declared is not None
            and OTHER not in (each.field.enum or each.field.text_values)
            and each.unlisted - deviations * sigma > share * max(each.counts.filled, sigma)
        ]

    fix = (
        "Check their spelling, `--missing` and `--encoding`; if they are meant to be pooled, list "
        f'"{OTHER}" among the values.'
    )
    if unread := missing(0.5, 7):
        raise InputError(
            f"By the noisy counts, most values of {listing(unread)} are not in the schema. {fix}"
        )
    if strays := missing(0.15, 4):
        warn(
            f"By the noisy counts, many values of {listing(strays)} are not in the schema and "
            f"became {OTHER}. {fix}"
        )
