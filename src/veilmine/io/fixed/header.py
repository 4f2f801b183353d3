"""Finding a text table's header, and with it the separator, by the names that it must hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from veilmine.errors import InputError
from veilmine.io.cells import STRAY
from veilmine.io.csv.records import NO_SEPARATOR
from veilmine.io.fixed.records import SEPARATORS, below, cells_of
from veilmine.io.names import distinct_names, listing, name_key

_LONGEST_TITLE = 60
_REMARK = re.compile(r'# |```|"?sep=.?"?$')
_DECLARED = re.compile(r'"?sep=([ -~\t])"?')
_QUOTED_NAME = r'(?:^|(?<=[\t;|,]))"(?:[^"]|"")*+"(?=[\t;|,\n])'
_HEADER_RECORD = re.compile(rf"(?:{_QUOTED_NAME}|[^\n])*+", re.MULTILINE)


class Header(NamedTuple):
    """A table's column names and separator, and the text below them."""

    names: list[str]
    separator: str
    rows: Iterator[str]


def head_of(blocks: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Text that holds any title and the header, and all the blocks again."""
    head = ""
    while head.count("\n") <= 2 * _LONGEST_TITLE and (more := next(blocks, None)):
        head += more
    return head, chain([head], blocks)


def find_header(
    head: str, blocks: Iterator[str], expected: Sequence[str], separator: str | None
) -> Header | None:
    """The first line with most of the `expected` names; no line below it has a say.

    If none is expected, it is the first line that is neither blank nor a remark.
    """
    keys, start = set(map(name_key, expected)), 0
    for number, line in enumerate(head.split("\n", _LONGEST_TITLE)[:-1]):
        whole = _HEADER_RECORD.match(head, start)
        start += len(line) + 1
        if declared := _DECLARED.fullmatch(line):
            separator = separator or declared[1]
        if not keys and (not line.strip(STRAY + SEPARATORS) or _REMARK.match(line)):
            continue
        record = whole[0] if whole else line  # A name may hold a quoted line break.
        marks = separator or "".join(m for m in SEPARATORS if m in record) + NO_SEPARATOR + " "
        names = {mark: _names(record, mark) for mark in marks}
        known = {mark: len(keys.intersection(map(name_key, names[mark]))) for mark in marks}
        best = max(marks, key=known.__getitem__)
        if not keys or 2 * known[best] > len(keys):
            return Header(names[best], best, below(blocks, number + 1 + record.count("\n")))
    return None


def _names(record: str, separator: str) -> list[str]:
    return distinct_names(cell.strip(STRAY) for cell in cells_of(record, separator))


def no_header_error(name: str, expected: Sequence[str]) -> InputError:
    """The error for a file without the header. It quotes no line, as that could be a row."""
    return InputError(
        f"{name} has no header{f' with {listing(expected)}' if expected else ''} in its first "
        f"{_LONGEST_TITLE} lines. Check the names, or see `--separator`, `--encoding`, "
        "`--skip-rows` and `--no-header`; for one basket a line, add `--baskets`."
    )
