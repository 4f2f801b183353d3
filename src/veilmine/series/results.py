"""What motifs and shapes have in common as results, and their rows as tables."""

import os
import textwrap
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Self, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from veilmine._runtime.documents import Fields
from veilmine.errors import import_extra, with_flags
from veilmine.guarantee.privacy import Privacy
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.locations.outputs import check_output
from veilmine.io.output.printed_table import PrintedTable
from veilmine.io.output.result import Result
from veilmine.io.output.saved import restored
from veilmine.io.output.writing import save_result
from veilmine.series.parameters import MAX_READING
from veilmine.series.read.readings import ColumnTypes

P = TypeVar("P")
Reading = Annotated[float, msgspec.Meta(ge=-MAX_READING, le=MAX_READING)]
Curve = Annotated[tuple[Reading, ...], msgspec.Meta(min_length=1)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeriesResult(Result, Generic[P]):
    """The `patterns` of a search in series, and the facts of the run."""

    patterns: tuple[P, ...]
    why_fewer: str | None = None
    skipped_windows: int | None = None
    notes: tuple[str, ...] | None = None
    types: ColumnTypes = field(default_factory=ColumnTypes)
    privacy: Privacy | None = None
    protection: str = "No formal guarantee: counts, shapes and occurrences are exact."
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "why_fewer", self.why_fewer and with_flags(self.why_fewer))
        # An earlier release wrote more into `protection` than its guarantee's summary.
        if self.privacy and not (self.privacy.quoted and self.privacy.meaningful):
            object.__setattr__(self, "protection", self.privacy.summary)

    def __len__(self) -> int:
        return len(self.patterns)

    def __iter__(self) -> Iterator[P]:
        return iter(self.patterns)

    def __getitem__(self, index: int) -> P:
        return self.patterns[index]

    @abstractmethod
    def to_arrow(self, *, rows: Any = "patterns") -> pa.Table: ...

    def to_pandas(self, *, rows: str = "patterns") -> Any:
        """`to_arrow` of these `rows`, as a pandas frame."""
        import_extra("pandas", "to_pandas()", "all")
        return self.to_arrow(rows=rows).to_pandas()

    def to_polars(self, *, rows: str = "patterns") -> Any:
        """`to_arrow` of these `rows`, as a Polars frame."""
        return import_extra("polars", "to_polars()", "all").from_arrow(self.to_arrow(rows=rows))

    def save(
        self, path: str | os.PathLike[str], *, rows: str | None = None, force: bool = False
    ) -> None:
        """Write .csv, .tsv, .jsonl, .parquet, .json or .txt, by the extension, as `-o` does.

        A table holds the `rows` of `to_arrow`: by default a trade-off if there is one, else the
        patterns. JSON holds everything, which `load` opens, and .txt what `print` shows. Only with
        `force` does a result without a guarantee replace a private one.
        """
        check_output(path, self._inputs, protected=self.guarantee is not None, force=force)
        table = self.to_arrow(rows=rows) if rows else self._listed()
        save_result(path, lambda: table, self.to_dict, self._writers())

    def _closing(self, *sentences: str | None) -> list[str]:
        """The end of what is printed: these sentences, and what protects the result."""
        told = filter(None, [*sentences, self.protection])
        return ["", *(textwrap.fill(each, 100, break_on_hyphens=False) for each in told)]

    @classmethod
    def _restored(cls, saved: Fields, derived: tuple[str, ...], **given: Any) -> Self:
        """From a document. Keys that are no field, and are not `derived` from one, are `extra`."""
        known = (*cls.__dataclass_fields__, *derived, "kind", "guarantee")
        extra = {
            key: value for key, value in saved.items() if key not in known and value is not None
        }
        msgspec.convert(extra.get("faint", []), list[int])
        if len({each.sightings is None for each in given["patterns"]}) > 1:
            raise ValueError("only some of its patterns have occurrences")
        return restored(cls, saved, extra=extra, privacy=Privacy.of(saved["guarantee"]), **given)


def arrow_column(cells: Sequence[Any], kind: type) -> pa.Array:
    """Texts or numbers, with null for None. Arrow's own conversion would import pandas."""
    valid = np.array([cell is not None for cell in cells], np.bool_)
    if kind is not str:
        return arrow_numbers(np.array([cell or 0 for cell in cells], kind), valid=valid)
    texts = text_array([cell or "" for cell in cells])
    return texts.take(arrow_numbers(np.arange(len(cells)), valid=valid))


def columns_of(records: Sequence[Any], **kinds: type) -> dict[str, pa.Array]:
    """A column of each of these attributes."""
    return {n: arrow_column([getattr(each, n) for each in records], kinds[n]) for n in kinds}


def printed_table(rows: list[dict[str, str]], *, right: set[str]) -> PrintedTable:
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return PrintedTable([*columns], [*columns.values()], [name in right for name in columns])
