"""`apply` for sequences: which ones each person holds, and what may come next for them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.itemsets.sets import lengths_of
from veilmine.sequences.counting import prefixes_of
from veilmine.sequences.finding import reading_like, root_like
from veilmine.sequences.results import Sequences

DEFAULT_SUGGESTIONS = 3


def next_events(
    found: Sequences, data: Any, top: int | None, options: Mapping[str, Any]
) -> pa.RecordBatch:
    """Each `person`, their `recommended` events, and the places of the `sequences` that they hold.

    The events are the last steps, the most confident first, of the sequences that a person holds
    but for that step, and has not run out of time for.
    """
    root, ids = root_like(found, data, reading_like(found, options))
    steps, count = found._steps, max(len(found), 1)

    def pairs(sets: Any, *, only_open: bool) -> Ints:
        """`person * count + sequence`, in rising order."""
        places, persons = root.holders(sets).pairs(only_open=only_open)
        return np.sort(persons * count + places)

    held = pairs(steps, only_open=False)
    begun = np.setdiff1d(pairs(prefixes_of(steps), only_open=True), held, assume_unique=True)
    persons, places = np.divmod(begun, count)
    order = np.lexsort([-found._values["confidence"][places], persons])
    persons, events = persons[order], steps[places, lengths_of(steps)[places] - 1][order]
    first = np.sort(np.unique(persons * len(found._item_names) + events, return_index=True)[1])
    persons, events = persons[first], events[first]
    best = np.arange(len(persons)) - np.searchsorted(persons, persons) < (
        top or DEFAULT_SUGGESTIONS
    )

    def by_person(owners: Ints, values: pa.Array) -> pa.ListArray:
        starts = starts_of(np.bincount(owners, minlength=len(ids))).astype(np.int32)
        return pa.ListArray.from_arrays(arrow_numbers(starts), values)

    names = text_array(found._item_names).take(arrow_numbers(events[best]))
    columns = [
        ids,
        by_person(persons[best], names),
        by_person(held // count, arrow_numbers(held % count)),
    ]
    return pa.RecordBatch.from_arrays(columns, names=["person", "recommended", "sequences"])
