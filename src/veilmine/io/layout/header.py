"""Finding a table's header, and with it the separator, by public facts. No row has a say."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from veilmine.errors import InputError
from veilmine.io.cells import STRAY
from veilmine.io.csv.blocks import Block, not_text_error
from veilmine.io.csv.records import NO_SEPARATOR, SEPARATORS, record_cells
from veilmine.io.csv.rows import Header
from veilmine.io.locations.formats import format_of
from veilmine.io.names import distinct_names, listing, name_key
from veilmine.io.numbers import is_number
from veilmine.io.options import ReadOptions

FindHeader: TypeAlias = Callable[[Block, Sequence[str], ReadOptions, str], Header | None]
"""From the top of a text, the names that mark its header, the options and the file's name."""

LONGEST_TITLE = 60
_PLACE = re.compile(r"[cC]([1-9][0-9]{0,5})")
DECLARED_SEPARATOR = re.compile(r'"?sep=([ -~\t])"?[\t;|, ]*')
_REMARK = re.compile(r'```.*|"?# [^\t;|,]*[\t;|, ]*|"?sep=.?"?[\t;|, ]*')
_QUOTED_NAME = r'(?:^|(?<=[\t;|,]))"(?:[^"]|"")*+"(?=[\t;|,\n])'
_RECORD = re.compile(rf"(?:{_QUOTED_NAME}|[^\n])*+".encode(), re.MULTILINE)
_TIME_HEADING = re.compile(r"date|time|date[ _]?time|time[ _]?stamp", re.IGNORECASE)
_TIMESTAMP = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T]\d.*)?")


def is_data(cells: Sequence[str]) -> bool:
    """Whether a line holds a number or a date, where a header may be absent."""
    if len(cells) > 1 and any(_TIME_HEADING.fullmatch(cell) for cell in cells):
        return False  # Beside it, meters or hours may go by numbers.
    return any(is_number(cell) or _TIMESTAMP.fullmatch(cell) for cell in cells)


def stated_header(
    head: Block, expected: Sequence[str], options: ReadOptions, name: str
) -> Header | None:
    """The header of a private run. Without one, the columns are the `expected` ones of c1, c2, ...

    None if the text is empty, or JSON Lines below a damaged line.
    """
    places = [int(found[1]) for found in map(_PLACE.fullmatch, expected) if found]
    by_place = len(places) == len(expected)
    if options.header is not False and not (options.header is None and places and by_place):
        try:
            if header := public_header(head, expected, options, name):
                return header
        except InputError:
            if head.data.strip() and b'\n{"' not in head.data:
                raise
            return None
    if not by_place:
        raise InputError(
            f"With `--no-header` the columns are c1, c2, ..., not {listing(expected)}."
        )
    separator = options.separator or ("\t" if format_of(name) == "tsv" else None)
    return Header([""] * max(places, default=0), separator, head.line)


def public_header(
    head: Block, expected: Sequence[str], options: ReadOptions, name: str
) -> Header | None:
    """The first line with most of the `expected` names; None if the options allow for no header.

    If no name is expected, it is the first line that is neither blank nor a remark.
    """
    keys, start, separator = set(map(name_key, expected)), 0, options.separator
    for number, written in enumerate(head.data.split(b"\n", LONGEST_TITLE)[:-1]):
        line, whole = written.decode(), _RECORD.match(head.data, start)
        start += len(written) + 1
        if declared := DECLARED_SEPARATOR.fullmatch(line):
            separator = separator or declared[1]
        if not keys and (not line.strip(STRAY + SEPARATORS) or _REMARK.fullmatch(line)):
            continue
        record = whole[0].decode() if whole else line  # A name may hold a quoted line break.
        bare = re.sub('"[^"]*"', "", record)
        marks = separator or "".join(m for m in SEPARATORS if m in bare) + NO_SEPARATOR + " "
        names = {mark: [cell.strip(STRAY) for cell in record_cells(record, mark)] for mark in marks}
        known = {m: len(keys.intersection(map(name_key, distinct_names(names[m])))) for m in marks}
        best = max(marks, key=known.__getitem__)
        if not keys and options.header is None and is_data(names[best]):
            return None
        if not keys or 2 * known[best] > len(keys):
            header = Header(names[best], best, head.line + number + 1 + record.count("\n"), record)
            return header if keys else _checked(header, options, name)
    if b"\0" in head.data[:2] or head.data.startswith("\ufffd\ufffd".encode()):
        raise not_text_error(name, options.encoding or "utf-8")
    raise InputError(
        f"{name} has no header{f' with {listing(expected)}' if expected else ''} in its first "
        f"{LONGEST_TITLE} lines. Check the names, or see `--separator`, `--encoding`, "
        "`--skip-rows` and `--no-header`; for one basket a line, add `--baskets`."
    )


def _checked(header: Header, options: ReadOptions, name: str) -> Header:
    """A header that no name vouches for. It becomes public, so it must not look like a row."""
    names = [cell for cell in header.names if cell]
    if "\ufffd" in header.text or "\0" in "".join(names):
        raise not_text_error(f"The header of {name}", options.encoding or "utf-8")
    like_title = 2 * len(names) <= len(header.names) > 2
    like_row = 2 * sum(is_data([cell]) for cell in names) >= len(names) and is_data(names)
    if options.skip_rows is None and (like_title or like_row):
        raise InputError(
            f"The first line of {name} looks like {'a title' if like_title else 'data'}, not like "
            "column names. Give the number of lines above the header with `--skip-rows`, which "
            "may be 0, or add `--no-header`."
        )
    return header
