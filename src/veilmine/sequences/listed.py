"""Sequences that are already in order, in SPMF's files or in lists, as a table of events."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.locations.formats import TABLE_FORMATS, format_of
from veilmine.io.locations.paths import check_readable, paths_of, source_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import any_names, any_text, is_basket
from veilmine.io.source import table_file

COLUMNS = "person", "time", "item"
_NAME_THEM = "Name the columns of a table of events with `--person`, `--time` and `--item`."
_SPMF_LINE = re.compile(r"((<\d{1,15}>\s+)?(\d+\s+)+-1\s+)*-2")
_Steps = Iterable[tuple[float, Iterable[str]]]


def listed_events(data: Any, options: ReadOptions, *, private: bool) -> pa.Table:
    """A table of `COLUMNS`. A step's time is its place, from 1, unless the file states it."""
    if paths := paths_of(data):
        people: Iterable[_Steps] = (own for path in paths for own in _spmf(path, options, private))
    elif isinstance(data, list | tuple) and (any if private and data else all)(map(_is_list, data)):
        # No person may stop a private run, so there any other element is one with no event.
        people = (enumerate(map(_step, own if _is_list(own) else ()), 1) for own in data)
    else:
        raise InputError(_NAME_THEM)
    rows = [
        row
        for person, steps in enumerate(people, 1)
        for row in [(person, time, item) for time, items in steps for item in items]
        or [(person, 0, "")]
    ]
    persons, times, items = zip(*rows, strict=True) if rows else ((), (), ())
    numbers = (arrow_numbers(np.array(each, np.int64)) for each in (persons, times))
    return pa.Table.from_arrays([*numbers, text_array(items)], names=list(COLUMNS))


def _is_list(person: object) -> bool:
    return isinstance(person, list | tuple)


def _step(events: Any) -> list[str]:
    return any_names(events) if is_basket(events) else [any_text(events)]


def _spmf(path: str, options: ReadOptions, private: bool) -> Iterator[_Steps]:
    """Each line is a person: `1 -1 2 3 -1 -2`, where `<5>` before a step gives its time.

    No person may stop a `private` run, so there any other line is one with no event.
    """
    check_readable(path)
    if private and format_of(path) in TABLE_FORMATS:
        raise InputError(_NAME_THEM)
    names: dict[str, str] = {}
    for block in table_file(path, options).blocks(options, private=private):
        for number, line in enumerate(block.text.split("\n"), block.line):
            if line.startswith("@ITEM="):
                code, _, name = line[6:].partition("=")
                names[code] = name.strip()
            elif line.strip()[:1] not in "#%@":
                if not (sound := _SPMF_LINE.fullmatch(line := line.strip())) and not private:
                    raise InputError(
                        f"{source_name(path)}, line {number} is no SPMF sequence, such as "
                        f"1 -1 2 3 -1 -2. {_NAME_THEM}"
                    )
                yield [*_spmf_steps(line, names)] if sound else []


def _spmf_steps(line: str, names: Mapping[str, str]) -> _Steps:
    for place, step in enumerate(line.split("-1")[:-1], 1):
        codes = step.split()
        time = int(codes.pop(0)[1:-1]) if codes[0][0] == "<" else place
        yield time, [names.get(code, code) for code in codes]
