"""`Sequences`: the result of `find_sequences`, which is saved, loaded and applied."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints
from veilmine._runtime.documents import Fields
from veilmine.guarantee.privacy import Privacy
from veilmine.io.cells import text_array
from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.options import RecommendOption
from veilmine.io.output.saved import Count, Share
from veilmine.io.output.writing import Writers
from veilmine.itemsets.results.patterns import Records
from veilmine.itemsets.results.tabular import rows_of
from veilmine.itemsets.sets import PAD, Sets, lengths_of, pad_itemsets
from veilmine.sequences.kind import EventReading, SequenceSearch
from veilmine.spec import takes

if TYPE_CHECKING:
    import pandas as pd

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))


class EventSequence(NamedTuple):
    """Events that follow one another, and the shares of people who have them in that order.

    `confidence` is the share of those with all steps but the last who go on to it. It is
    `significant` if this order is commoner than the reverse, beyond chance. `median_gap` is the
    time before the last step, in seconds if the times are dates; only exact counts have it.
    """

    steps: Annotated[tuple[str, ...], msgspec.Meta(min_length=2, max_length=100)]
    support: Share
    support_low: Share
    support_high: Share
    confidence: Share
    confidence_low: Share
    confidence_high: Share
    reverse_support: Share
    significant: bool
    median_gap: float | None = None
    earlier_support: Share | None = None


class SequenceFacts(msgspec.Struct, frozen=True, kw_only=True):
    """How sequences were counted: all that is needed to count them in other data."""

    people: Count
    min_support: Share
    within: float | str | None = None
    dated: bool = False
    columns: tuple[str, str | tuple[str, str], str] | None = None
    """Those of the persons, times and events."""
    hierarchy: bool = False
    level: str | None = None
    confirmed: bool = False


class _Applying(RecommendOption, EventReading):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Records[EventSequence]):
    """What follows what: a list of `EventSequence`, the commonest first."""

    kind, applies_to, _record = "sequences", "people", EventSequence

    _facts: SequenceFacts
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def people(self) -> int:
        """The people that supports are shares of; under noise, a noisy count."""
        return self._facts.people

    @property
    def _steps(self) -> Sets:
        return self._values["steps"]

    @property
    def _written(self) -> bool:
        """Whether someone wrote the list down, so that it has no figures from any rows."""
        return bool(np.isnan(self._values["support"]).all())

    @classmethod
    def _of(cls, steps: Sequence[Sequence[str]], facts: SequenceFacts) -> Self:
        """The list of these sequences, with no figures."""
        names, places = np.unique(np.array([*chain(*steps)], object), return_inverse=True)
        padded = pad_itemsets(places, np.array([*map(len, steps)], int))
        columns = {"steps": padded, "support": np.full(len(steps), np.nan)}
        return cls(names.tolist(), columns, facts, None)

    def to_pandas(self) -> "pd.DataFrame":
        """A frame in which `steps` are tuples."""
        return super().to_pandas().assign(steps=[*map(tuple, self._names(self._steps))])

    def _taken(self, places: Ints) -> Self:
        """These sequences alone, with no trace of any other event."""
        steps = self._steps[places]
        used = np.unique(steps[steps != PAD])
        steps = pad_itemsets(np.searchsorted(used, steps[steps != PAD]), lengths_of(steps))
        names = [self._item_names[at] for at in used.tolist()]
        return replace(
            self, _item_names=names, _values=rows_of(self._values, places) | {"steps": steps}
        )

    def _readable(self, part: slice = slice(None)) -> pa.Table:
        found: list[EventSequence] = self[part]

        def share(each: EventSequence, name: str) -> str:
            value, low, high = (getattr(each, name + end) for end in ("", "_low", "_high"))
            return f"{value:.4f} [{low:.3f}, {high:.3f}]"

        columns = {
            "steps": [" -> ".join(each.steps) for each in found],
            "support": [share(each, "support") for each in found],
            "earlier_support": [f"{each.earlier_support or 0:.4f}" for each in found],
            "confidence": [share(each, "confidence") for each in found],
            "reverse_support": [f"{each.reverse_support:.4f}" for each in found],
            "significant": ["yes" if each.significant else "no" for each in found],
            "median_gap": [self._gap_text(each.median_gap) for each in found],
        }
        shown = [name for name in columns if name in self._values]
        names = [name.removesuffix("_support").replace("_", " ") for name in shown]
        return pa.Table.from_arrays([text_array(columns[name]) for name in shown], names=names)

    def _gap_text(self, gap: float | None) -> str:
        if gap is None or math.isnan(gap):
            return ""
        if not self._facts.dated:
            return f"{gap:.4g}"
        unit, size = next((each for each in _UNITS if gap >= each[1]), _UNITS[-1])
        return f"{round(gap / size, 1) or gap:g} {unit}"

    def _scope(self) -> str:
        facts, count = self._facts, len(self)
        gap = f"{facts.within:g}" if isinstance(facts.within, float) else facts.within
        return (
            f"{count:,} {'listed ' * facts.confirmed}sequence{'s' * (count != 1)}"
            + f" with support >= {facts.min_support:.4g}" * (not facts.confirmed and count > 0)
            + f", each step within {gap} of the one before" * (gap is not None)
            + f", among {'about ' * bool(self.privacy)}{self.people:,} people."
        )

    def _heading(self) -> str:
        notes = "Brackets hold 95% intervals. Significant: commoner than the reverse order."
        return "\n".join([self._scope(), *([self.privacy.summary] if self.privacy else []), notes])

    def _fields(self) -> Fields:
        facts = msgspec.json.decode(msgspec.json.encode(self._facts))
        return {**facts, **self.extra, "sequences": self._plain_rows()}

    @classmethod
    def _restore(cls, fields: Fields) -> Self:
        facts = msgspec.convert(fields, SequenceFacts)
        SequenceSearch(within=facts.within)
        saved = [tuple(EventSequence(**row)) for row in fields["sequences"]]
        rows = msgspec.convert(saved, list[EventSequence])
        listed = cls._of([row.steps for row in rows], facts)
        columns = {"steps": listed._steps}
        for name in EventSequence._fields[1:]:
            if name not in EventSequence._field_defaults or any(
                name in own for own in fields["sequences"]
            ):
                kind = bool if name == "significant" else float
                columns[name] = np.array([getattr(row, name) for row in rows], kind)
        extra = {"sites": fields["sites"]} if fields.get("sites") else {}
        return cls(listed._item_names, columns, facts, Privacy.of(fields["guarantee"]), extra)

    def _writers(self) -> Writers:
        return {"spmf": self._write_spmf}

    def _write_spmf(self, file: BinaryIO) -> None:
        """Events that are not all numbers are numbered, and named in `@ITEM` lines."""
        codes = {at: self._item_names[at] for at in np.unique(self._steps).tolist() if at != PAD}
        lines = [f"# {self.privacy.summary}"] if self.privacy else []
        if not all(name.isascii() and name.isdecimal() for name in codes.values()):
            lines += [f"@ITEM={at + 1}={name}" for at, name in codes.items()]
            codes = {at: str(at + 1) for at in codes}
        for steps, support in zip(self._steps.tolist(), self._values["support"], strict=True):
            written = "".join(f"{codes[at]} -1 " for at in steps if at != PAD)
            lines.append(f"{written}#SUP: {math.floor(support * self.people + 0.5)}")
        file.write("".join(f"{escape_controls(line)}\n" for line in lines).encode())

    @takes(_Applying)
    def apply(self, data: Any, options: _Applying) -> pa.Table:
        """Each `person` of new `data`, their `recommended` next events, and their `sequences`."""
        return self._apply(data, options)

    def _applied(self, data: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        from veilmine.sequences.next_events import next_events

        yield next_events(self, data, options.pop("top", None), options)
