"""The weighted rows that a miner counts in: those of the data, or those expanded from a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.data.domain import EMPTY, OTHER, PRESENT, Domain, stated_values
from veilmine.data.items import Span, item_text, named_spans
from veilmine.data.rows import People, Rows, SparseRows
from veilmine.data.weights import RowWeights, WeightedRows
from veilmine.density.density import Density
from veilmine.density.uncertainty.accuracy import Accuracy
from veilmine.errors import InputError, held_warnings
from veilmine.guarantee.privacy import Privacy
from veilmine.io.names import find_name
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.indexes.row_index import ItemTest
from veilmine.itemsets.items import Items
from veilmine.itemsets.sets import PAD

# In a model of baskets, the values of one joined column may seem to overlap by so much.
_OVERLAP = 0.1
# Of a target's values, one in a smaller share of the rows is passed over as a stray.
_STRAY = 0.01

# A model keeps its expanded rows, so mining it again skips these two steps.
_totals: WeakKeyDictionary[Rows, Ints] = WeakKeyDictionary()
_indexes: WeakKeyDictionary[Rows, tuple[Items, Bitsets]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class MiningSource:
    """Weighted rows in a domain, and what is known of their error."""

    domain: Domain
    rows: Rows
    size: float
    """The rows of data that all of `rows` stand for; if they are `weighted`, the effective ones."""
    share: float = 1.0
    """Of the data that matches the evidence."""
    conditioned: frozenset[int] = frozenset()
    """The columns that the evidence is about."""
    hidden: frozenset[int] = frozenset()
    """The columns that give no items."""
    density: Density | None = None
    privacy: Privacy | None = None
    accuracy: Accuracy | None = None
    """None for exact counts, which err by sampling alone."""
    stream: Rows | None = None
    """For Moment: every row in order, of which `rows` are the last."""
    unlearned: Callable[[], Density] | None = None
    """For data that is counted by default: what can still learn a model of it."""
    weighted: WeightedRows | None = None
    row_weights: RowWeights | None = None
    people: People | None = None
    groups: Mapping[Span, list[Span]] = field(default_factory=dict)
    """For an item, the wider ones that it implies."""
    empty_outcomes: int = 0
    """The rows that were left out because their target is unknown."""

    @cached_property
    def total(self) -> int:
        return int(self.rows.weights.sum())

    @property
    def row_count(self) -> float:
        """The rows of data that all of `rows` stand for, whatever their weights."""
        return self.weighted.rows if self.weighted else self.size

    @cached_property
    def totals(self) -> Ints:
        if self.rows not in _totals:
            _totals[self.rows] = self.rows.totals()
        return _totals[self.rows]

    def bitsets(self, items: Items) -> Bitsets:
        known, bitsets = _indexes.get(self.rows, (items, None))
        if bitsets is None or not items.numbers.keys() <= known.numbers.keys():
            bitsets = Bitsets.of(self.rows, items)
            _indexes[self.rows] = items, bitsets
        elif len(items) < len(known):
            taken = [*map(known.numbers.__getitem__, items.numbers), PAD]
            bitsets = Bitsets(bitsets.bits[taken], bitsets.digits)
        return bitsets

    @property
    def item_weights(self) -> Ints:
        """`totals`, with nothing for empty cells."""
        weights = self.totals.copy()
        weights[self.domain.starts[:-1]] = 0
        return weights

    @property
    def floor(self) -> float:
        """At or below this support, an item that the model left out could be frequent."""
        return 0.0 if self.density is None else self.density.floor / self.share

    def noise(self, target: str | None) -> float:
        """How far a private release may be off in a small support, or in one with a `target`."""
        if (stated := self.privacy) is None:
            return 0.0
        column = target and self.domain.names[named_spans(self.domain, target, "`--target`")[0][0]]
        if column and column == stated.target:
            return (stated.target_error or 0.0) / self.share
        return (stated.support_error or 0.0) / self.share

    def outcome_share(self, target: str) -> float:
        """The support of the item that `target` names, or of that column's rarest usual value."""
        spans = named_spans(self.domain, target, "`--target`")
        shares = [self.weight(span) / self.total for span in spans if self.weight(span)]
        usual = [share for share in shares if share >= _STRAY]
        return min(usual if len(usual) > 1 else shares, default=0)

    def learned(self) -> Density | None:
        """The density, learned now if the rows were counted by default."""
        if self.unlearned is None:
            return self.density
        with held_warnings():  # They were given when the rows were coded.
            return self.unlearned()

    def weight(self, span: Span) -> int:
        start = self.domain.starts[span[0]]
        return int(self.totals[start + span[1] : start + span[2] + 1].sum())

    def offers(self, span: Span) -> bool:
        """Whether an item belongs in results unasked. One that is certain says nothing."""
        certain = span[0] in self.conditioned and self.weight(span) == self.total
        return self.is_named(span) and not (certain or span[0] in self.hidden)

    def is_named(self, span: Span) -> bool:
        """Whether an item can be confirmed or acted on, unlike the `OTHER` that noise pooled."""
        column, noisy = self.domain.columns[span[0]], self.privacy and self.privacy.noisy
        return not (noisy and column.closed and span[1] == column.size - 1)

    def holds(self, span: Span) -> Flags:
        """Which rows hold an item."""
        return ItemTest.of(self.domain, span).passed_by(self.rows)

    def where(self, kept: Flags) -> "MiningSource":
        """The source with only these rows."""
        rows = self.rows.reweighted(self.rows.weights * kept)
        part, weights = rows.weights.sum() / self.total, self.row_weights
        weights = weights and weights.where(kept)
        weighted = weights.whole if weights else self.weighted and self.weighted.part(part)
        size = self.size * part if self.density else float(rows.weights.sum())
        return replace(
            self,
            rows=rows,
            size=weights.whole.effective if weights else size,
            share=self.share * part,
            weighted=weighted,
            row_weights=weights,
            people=self.people and self.people._replace(numbers=self.people.numbers[kept]),
        )

    def values_of(self, name: str, option: str) -> list[Span]:
        """The values that divide the rows: a column's, empty included, or an item and its lack."""
        spans = named_spans(self.domain, name, option)
        column = spans[0][0]
        if not self.domain.baskets and find_name(name, self.domain.names) is None:
            raise InputError(f"{option} takes a column, such as {self.domain.names[column]!r}.")
        if spans[-1][0] != column:
            return spans
        return [(column, code, code) for code in range(self.domain.sizes[column])]

    def stratifying_items(self, adjusted: Sequence[str]) -> list[list[str]]:
        """For each of these columns, the `values_of` it that can be found again in other rows."""
        domain, found = self.domain, []
        for name in adjusted:
            held = [span[:2] for span in self.values_of(name, "`--adjust`") if self.weight(span)]
            if domain.baskets:
                found.append(["!" * (code == EMPTY) + domain.names[at] for at, code in held])
            else:
                texts = [item_text(domain, *each) for each in held]
                found.append([text for text in texts if not text.endswith(f"={OTHER}")] or texts)
        return found

    def other_columns(self, items: Items) -> dict[str, list[Span]]:
        """The `values_of` each column that is not hidden; for baskets, of each of the `items`."""
        names = self.domain.names
        shown = items.columns.tolist() if self.domain.baskets else range(len(names))
        found = {}
        for at in (at for at in shown if at not in self.hidden):
            name, values = self._joined.get(at, (names[at], None))
            found[name] = values or [(at, code, code) for code in range(self.domain.sizes[at])]
        return found

    def without(self, adjusted: Sequence[str], target: str | None) -> "MiningSource":
        """The source with no items of the columns that are `adjusted` for."""
        columns = {span[0] for name in adjusted for span in self.values_of(name, "`--adjust`")}
        if target and named_spans(self.domain, target, "`--target`")[0][0] in columns:
            raise InputError("The `--target` cannot be adjusted for. Name others in `--adjust`.")
        return replace(self, hidden=self.hidden | columns) if columns else self

    def with_known(self, target: str | None) -> "MiningSource":
        """The source without the rows whose outcome is empty, unless its column is a flag."""
        if target is None:
            return self
        spans = named_spans(self.domain, target, "`--target`")
        at, source = spans[0][0], self
        column = self.domain.columns[at]
        filled = np.array(column.filled)
        if len(spans) == 1 and not filled[spans[0][1]]:  # The mark itself is asked for.
            filled[1:] = True
        values = [ItemTest(at, filled)]
        if at in self._joined:
            values = [ItemTest.of(self.domain, span) for span in self._joined[at][1]]
            rivals = {test.column for test in values} - {span[0] for span in spans}
            source = self if rivals <= self.hidden else replace(self, hidden=self.hidden | rivals)
        elif len(stated_values(column.labels)) < 2:
            return self
        known = np.logical_or.reduce([test.passed_by(self.rows) for test in values])
        unknown = float(self.rows.weights[~known].sum()) / self.total
        if not known.any() or unknown * self.size < 0.5 or unknown <= self.noise(target):
            return source
        source = source.where(known)
        if stream := self.stream:
            held = np.logical_or.reduce([test.passed_by(stream) for test in values])
            stream = stream.reweighted(stream.weights * held)
        if accuracy := self.accuracy:
            own = accuracy.evidence.get(at, 1.0) * filled
            evidence = {**accuracy.evidence, **({} if self.domain.baskets else {at: own})}
            accuracy = replace(accuracy, evidence=evidence, share=accuracy.share * (1 - unknown))
        empty = round(self.row_count - source.row_count)
        return replace(source, stream=stream, accuracy=accuracy, empty_outcomes=empty)

    @cached_property
    def _joined(self) -> dict[int, tuple[str, list[Span]]]:
        """For a basket's item `COLUMN=value`, that column and its values, if a basket has one."""
        columns: dict[str, list[Span]] = {}
        for at, name in enumerate(self.domain.names if self.domain.baskets else ()):
            if "=" in name:
                columns.setdefault(name.partition("=")[0], []).append((at, PRESENT, PRESENT))
        found: dict[int, tuple[str, list[Span]]] = {}
        for name, values in columns.items():
            assert isinstance(self.rows, SparseRows)
            holders = np.concatenate([self.rows.holders[span[0]] for span in values])
            several = self.rows.weights[np.bincount(holders, minlength=len(self.rows)) > 1].sum()
            if len(values) > 1 and several <= _OVERLAP * self.total * (self.density is not None):
                found |= {span[0]: (name, values) for span in values}
        return found
