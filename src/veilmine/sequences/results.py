"""`Sequences`: the result of `find_sequences`, which is saved, loaded and applied."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine._runtime.arrays import Ints
from veilmine._runtime.documents import Fields
from veilmine.guarantee.privacy import Guarantee, Privacy, guarantee_of
from veilmine.io.cells import text_array
from veilmine.io.output.escaping import escape_controls
from veilmine.io.output.options import RecommendOption
from veilmine.io.output.result import Result
from veilmine.io.output.saved import Count, Share
from veilmine.io.output.writing import Writers
from veilmine.itemsets.results.exports import with_guarantee
from veilmine.itemsets.results.tabular import Tabular
from veilmine.itemsets.sets import PAD, Sets, lengths_of, pad_itemsets
from veilmine.sequences.kind import EventReading, SequenceSearch
from veilmine.spec import takes

if TYPE_CHECKING:
    import pandas as pd

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))
_Steps = Annotated[list[str], msgspec.Meta(min_length=2, max_length=100)]


class EventSequence(NamedTuple):
    """Events that follow one another, and the shares of people who have them in that order.

    `confidence` is the share of those with all steps but the last who go on to it. It is
    `significant` if this order is commoner than the reverse, beyond chance. `median_gap` is the
    time before the last step, in seconds if the times are dates; only exact counts have it.
    """

    steps: tuple[str, ...]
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


class Terms(msgspec.Struct, frozen=True, kw_only=True):
    """How sequences were counted: all that is needed to count them in other data."""

    people: Count
    min_support: Share
    within: float | str | None = None
    dated: bool = False
    columns: tuple[str, str, str] | None = None
    """Those of the persons, times and events."""
    hierarchy: bool = False
    level: str | None = None
    confirmed: bool = False


class _Applying(RecommendOption, EventReading):
    pass


class _Saved(msgspec.Struct):
    sequences: list[dict[str, Any]]
    sites: list[str] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Tabular, Result):
    """What follows what: a list of `EventSequence`, the commonest first."""

    kind = "sequences"
    applies_to = "people"

    _item_names: Sequence[str] = field()
    _steps: Sets
    _figures: Mapping[str, NDArray[Any]]
    _terms: Terms
    privacy: Privacy | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def people(self) -> int:
        """The people that supports are shares of; under noise, a noisy count."""
        return self._terms.people

    @property
    def guarantee(self) -> Guarantee | None:
        """None if there is no formal guarantee."""
        return guarantee_of(self.privacy)

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[EventSequence]:
        yield from self[:]

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self[(place := range(len(self))[index]) : place + 1][0]
        columns = {name: self._plain(values) for name, values in self._columns(index).items()}
        columns["steps"] = [*map(tuple, columns["steps"])]
        rows = zip(*columns.values(), strict=True)
        return [EventSequence(**dict(zip(columns, row, strict=True))) for row in rows]

    def to_arrow(self) -> pa.Table:
        """An Arrow table in which `steps` are lists of strings; its metadata has any guarantee."""
        return with_guarantee(super().to_arrow(), self.guarantee)

    def to_pandas(self) -> "pd.DataFrame":
        """A frame in which `steps` are tuples."""
        return super().to_pandas().assign(steps=[*map(tuple, self._names(self._steps))])

    def _taken(self, places: Ints) -> Self:
        """These sequences alone, with no trace of any other event."""
        figures = {name: values[places] for name, values in self._figures.items()}
        steps = self._steps[places]
        used = np.unique(steps[steps != PAD])
        steps = pad_itemsets(np.searchsorted(used, steps[steps != PAD]), lengths_of(steps))
        names = [self._item_names[at] for at in used.tolist()]
        return replace(self, _item_names=names, _steps=steps, _figures=figures)

    def _columns(self, part: slice = slice(None)) -> dict[str, NDArray[Any]]:
        return {
            name: values[part] for name, values in {"steps": self._steps, **self._figures}.items()
        }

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
        shown = [name for name in columns if name in self._columns()]
        names = [name.removesuffix("_support").replace("_", " ") for name in shown]
        return pa.Table.from_arrays([text_array(columns[name]) for name in shown], names=names)

    def _gap_text(self, gap: float | None) -> str:
        if gap is None or not self._terms.dated:
            return "" if gap is None else f"{gap:.4g}"
        unit, size = next((each for each in _UNITS if gap >= each[1]), _UNITS[-1])
        return f"{round(gap / size, 1) or gap:g} {unit}"

    def _scope(self) -> str:
        terms, count = self._terms, len(self)
        gap = f"{terms.within:g}" if isinstance(terms.within, float) else terms.within
        return (
            f"{count:,} {'listed ' * terms.confirmed}sequence{'s' * (count != 1)}"
            + f" with support >= {terms.min_support:.4g}" * (not terms.confirmed and count > 0)
            + f", each step within {gap} of the one before" * (gap is not None)
            + f", among {'about ' * bool(self.privacy)}{self.people:,} people."
        )

    def _heading(self) -> str:
        notes = "Brackets hold 95% intervals. Significant: commoner than the reverse order."
        return "\n".join([self._scope(), *([self.privacy.summary] if self.privacy else []), notes])

    def _fields(self) -> Fields:
        terms = msgspec.json.decode(msgspec.json.encode(self._terms))
        return {**terms, **self.extra, "sequences": self._plain_rows()}

    @classmethod
    def _restore(cls, fields: Fields) -> Self:
        terms, saved = msgspec.convert(fields, Terms), msgspec.convert(fields, _Saved)
        SequenceSearch(within=terms.within)
        steps = [msgspec.convert(row["steps"], _Steps) for row in saved.sequences]
        places = {name: at for at, name in enumerate(dict.fromkeys(chain(*steps)))}
        flat = np.array([places[name] for name in chain(*steps)], np.int32)
        figures = {
            name: np.array(
                msgspec.convert([row[name] for row in saved.sequences], list[kind]),  # type: ignore[valid-type]
                np.bool_ if kind is bool else np.float64,
            )
            for name, kind in list(EventSequence.__annotations__.items())[1:]
            if name not in EventSequence._field_defaults or any(name in r for r in saved.sequences)
        }
        padded = pad_itemsets(flat, np.array([*map(len, steps)], np.int64))
        extra = {"sites": saved.sites} if saved.sites else {}
        return cls(list(places), padded, figures, terms, Privacy.of(fields["guarantee"]), extra)

    def _writers(self) -> Writers:
        return {"spmf": self._write_spmf}

    def _write_spmf(self, file: BinaryIO) -> None:
        """Events that are not all numbers are numbered, and named in `@ITEM` lines."""
        codes = {at: self._item_names[at] for at in np.unique(self._steps).tolist() if at != PAD}
        lines = [f"# {self.privacy.summary}"] if self.privacy else []
        if not all(name.isascii() and name.isdecimal() for name in codes.values()):
            lines += [f"@ITEM={at + 1}={name}" for at, name in codes.items()]
            codes = {at: str(at + 1) for at in codes}
        for steps, support in zip(self._steps.tolist(), self._figures["support"], strict=True):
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
