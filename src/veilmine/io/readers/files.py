"""`TableFile`, which each file format subclasses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias

import pyarrow as pa

from veilmine.io.csv.blocks import Block, text_blocks
from veilmine.io.locations.folders import partition_of
from veilmine.io.names import Pick
from veilmine.io.options import ReadOptions

Batches: TypeAlias = Iterator[pa.RecordBatch]

_BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class TableFile:
    """A file, or a part of one that a worker can read by itself. This class is delimited text.

    A format that converts to text overrides `blocks`. One with typed columns subclasses
    `TypedFile`.
    """

    path: str
    row_groups: tuple[int, ...] | None = None
    names: tuple[str, ...] = ()
    """The columns of the whole table, as its first file spells them, if they are known."""
    separator: ClassVar[str | None] = None
    """The separator, if the format fixes it."""

    def blocks(self, options: ReadOptions, *, private: bool) -> Iterator[Block]:
        """The text, in blocks of whole lines. No row of a `private` run is an error."""
        return text_blocks(self.path, options.encoding or "utf-8", private=private)

    def declared_types(self) -> dict[str, str]:
        """Each column's type, as Arrow names it, if the format has types. No row is read."""
        return {}

    def split(self, rows: int) -> list[Self]:
        """Parts of about `rows` rows, if the format can be read in parts. No row is read."""
        return [self]

    def under(self, options: ReadOptions) -> Self:
        """The file, with those of the `options` that its format needs in order to be opened."""
        return self

    def partition(self, options: ReadOptions) -> dict[str, str]:
        """The columns that the file's folders state. They are never the items of a row's basket."""
        return {} if options.baskets and options.item is None else partition_of(self.path)

    def code_book(self) -> dict[str, tuple[str, ...]]:
        """The labels that the file declares for the values of its columns. No row is read."""
        return {}

    def companions(self) -> list[str]:
        """Other files that say what this one's cells mean."""
        return []


class TypedFile(TableFile):
    """A source that declares its columns."""

    def read(self, pick: Pick) -> Batches:
        """The picked columns, in their stored types."""
        raise NotImplementedError


def batch_rows(columns: int) -> int:
    """The rows in a batch: enough to hide the cost of a call, and fewer for a wide table."""
    return max(1 << 8, min(1 << 19, _BATCH_CELLS // max(1, columns)))


def in_slices(batches: Iterable[pa.RecordBatch], places: list[int]) -> Batches:
    """The columns at `places`, in batches of at most `batch_rows`."""
    for batch in batches:
        (chosen := batch.select(places)).validate()
        for start in range(0, len(chosen), step := batch_rows(len(places))):
            yield chosen.slice(start, step)
