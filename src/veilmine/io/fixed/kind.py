"""Whether private data is a table or baskets, told by flags, the schema and column types."""

from collections.abc import Mapping, Sequence

import numpy as np

from veilmine.errors import InputError
from veilmine.io.locations.paths import paths_of
from veilmine.io.names import distinct_names, find_name, name_key
from veilmine.io.readers import frames
from veilmine.io.readers.files import TypedFile
from veilmine.io.readers.jsonl import JsonFile
from veilmine.io.source import TableSource, table_file


def holds_baskets(source: TableSource, listed: Sequence[str], fields: int) -> bool:
    """Whether the data is baskets. No row is looked at.

    A table would have `fields` columns. The schema lists the values of those named in `listed`.
    """
    data, options = source.data, source.options
    if options.item is not None or options.baskets is not None:
        return options.baskets is not False
    of_items = any(name_key(name) in ("item", "items") for name in listed)
    if not of_items and not fields == len(listed) == 1:
        return False
    if paths := paths_of(data):
        file = table_file(paths[0])
        if not isinstance(file, JsonFile):
            return isinstance(file, TypedFile) and file.holds_lists(options)
    elif frames.is_pandas(data) or frames.is_pandas(data, "Series"):
        frame = data if frames.is_pandas(data) else data.to_frame()
        if fields > 1 or not {kind.kind for kind in frame.dtypes} <= {"b", "O"}:
            return frames.is_basket_frame(frame[:0], options)
        if find_name(listed[0], distinct_names(frame.columns)) is None:
            return True
        return of_items and list(frame.dtypes) == ["object"]
    elif isinstance(data, np.ndarray):
        return frames.is_basket_frame(data[:0] if data.ndim else data, options)
    elif isinstance(data, Mapping) or frames.is_frame(data):
        return frames.is_basket_frame(data, options)
    if fields > 1 or of_items or options.columns:
        return fields == 1 and of_items
    raise InputError(
        f"The schema's one field, {listed[0]!r}, could be a column or the items of baskets, and a "
        "private run does not look at rows to tell. For baskets add `--baskets`. For "
        f"a table add `--columns {listed[0]!r}`."
    )
