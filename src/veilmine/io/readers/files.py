"""`TableFile`, which each file format subclasses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias

import pyarrow as pa

from veilmine.io.cells import is_list
from veilmine.io.csv.blocks import Block, text_blocks
from veilmine.io.locations.folders import partition_of
from veilmine.io.names import ColumnPicker
from veilmine.io.options import ReadOptions

Batches: TypeAlias = Iterator[pa.RecordBatch]
Clean: TypeAlias = Callable[[pa.RecordBatch], pa.RecordBatch]

_PANDAS_INDEX = "__index_level_"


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

    def holds_lists(self, options: ReadOptions) -> bool:
        """Whether the only column holds lists, as sampled baskets are saved."""
        return False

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

    def read(self, picker: ColumnPicker, clean: Clean) -> Batches:
        """The picked columns, with each batch passed through `clean`."""
        raise NotImplementedError

    def schema(self) -> list[pa.Field]:
        """The columns' names and types. No row is read."""
        raise NotImplementedError


class ArrowFile(TypedFile):
    """A file with an Arrow schema, as Parquet and Feather have."""

    def holds_lists(self, options: ReadOptions) -> bool:
        return [is_list(field.type) for field in self.schema()] == [True]

    @staticmethod
    def fields_of(schema: pa.Schema) -> dict[int, pa.Field]:
        """The columns by their places, without an unnamed pandas index."""
        return {at: own for at, own in enumerate(schema) if not own.name.startswith(_PANDAS_INDEX)}

    def places_in(self, schema: pa.Schema, picker: ColumnPicker) -> list[int]:
        """The places of the picked columns."""
        fields = self.fields_of(schema)
        names = (field.name for field in fields.values())
        return list(picker.pick_from(names, fields, self.path).values())
