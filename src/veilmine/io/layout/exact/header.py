"""Finding a table's separator, title and header by the votes of its first rows."""

import re
from collections import Counter
from collections.abc import Sequence

from veilmine.errors import InputError, NoRowsError, warn
from veilmine.io.cells import STRAY
from veilmine.io.csv.blocks import Block, filled_width
from veilmine.io.csv.records import NO_SEPARATOR, SEPARATORS, record_cells, whole_records
from veilmine.io.csv.rows import Header
from veilmine.io.layout.header import DECLARED_SEPARATOR, is_data
from veilmine.io.numbers import is_number
from veilmine.io.options import ReadOptions

_HEAD_ROWS = 200
_HEAD_BYTES = 1 << 18
_LONGEST_TITLE = 30
_COMMA_NUMBER = re.compile(r"[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
_REMARK = re.compile(r"#|```|sep=.?$")
_QUOTED = re.compile(r'(?<![^\t;|,\n ])"[^"]*+(?:""[^"]*+)*+"(?![^\t;|,\n ])')
_Line = tuple[int, list[str]]


def shortened(head: Block) -> Block:
    """The first lines of a block, which vote on the separator and the header."""
    return Block(head.data[: head.data.find(b"\n", _HEAD_BYTES) + 1 or None], head.line)


def warn_of_title(line: int, text: str, name: str) -> None:
    warn(
        f"Skipped the title of {name} ({text[:60]!r}) and read from line {line}. "
        "If that is wrong, give the number of lines above the table with `--skip-rows`."
    )


def voted_header(head: Block, expected: Sequence[str], options: ReadOptions, name: str) -> Header:
    """The header and separator of an exact run, as the first rows vote. `expected` is unused."""
    head = shortened(head)
    separator = options.separator or _voted_separator(head.text, options, name)
    records = next(whole_records([head], separator, name, private=True), None)
    texts = [] if records is None else records.texts[:_HEAD_ROWS].to_pylist()
    written, line = {}, head.line
    for text in texts:
        written[line] = text
        line += text.count("\n") + 1
    cut = (
        (at, [c.strip(STRAY) for c in record_cells(text, separator)])
        for at, text in written.items()
    )
    if not (rows := [row for row in cut if any(row[1])]):
        raise NoRowsError(f"The table is empty: {name} has no rows.")
    start = 0 if options.skip_rows is not None else _title_length(rows, options.header)
    line, first = rows[start]
    if start:
        warn_of_title(line, rows[0][1][0], name)
    has_header = options.header or (options.header is None and not is_data(first))
    sample = [cells for _, cells in rows[start + has_header :]]
    # A separator may end the header, the rows or both.
    width, text = len(first), written[line] if has_header else ""
    if sample and filled_width(sample[0]) <= width and filled_width(first) <= len(sample[0]):
        width = len(sample[0])
    if has_header:
        line += text.count("\n") + 1
    elif start == 0 and width > 1:
        line = head.line
    names = ((first if has_header else []) + [""] * width)[:width]
    return Header(names, separator, line, text, sample)


def _voted_separator(text: str, options: ReadOptions, name: str) -> str:
    """The separator that cuts most rows into the same number of cells."""
    if declared := DECLARED_SEPARATOR.fullmatch(text.partition("\n")[0]):
        return declared[1]
    bare = _QUOTED.sub("x", text).split("\n", _HEAD_ROWS)[:-1]
    rows = [line for line in bare if line.strip(STRAY + SEPARATORS)]

    def even_rows(mark: str) -> int:
        widths = Counter(line.count(mark) for line in rows if mark in line)
        # A title may hold a separator, so the first row alone decides only in a short file.
        few = 2 * widths.total() < len(rows) and (mark not in rows[0] or len(rows) > 10)
        return 0 if few else max(widths.values(), default=0)

    best = max(SEPARATORS, key=even_rows)
    lines = [line.strip() for line in text.split("\n", _HEAD_ROWS)[:-1]]
    lines = [line for line in lines if line and not _REMARK.match(line)]
    if not even_rows(best):
        words = [word for line in lines[1:] or lines for word in line.split(" ") if word]
        spaced = 2 * sum(" " in line for line in lines[1:] or lines) > len(lines[1:] or lines)
        return " " if spaced and 3 * sum(map(is_number, words)) > 2 * len(words) else NO_SEPARATOR
    return NO_SEPARATOR if best == "," and _is_column_of_decimals(lines, options, name) else best


def _is_column_of_decimals(lines: list[str], options: ReadOptions, name: str) -> bool:
    split = [line for line in lines if "," in line]
    if not split or not all(map(_COMMA_NUMBER.fullmatch, split)):
        return False
    if options.decimal is not None:
        return options.decimal == ","
    if options.header is None and len(split) == len(lines):
        raise InputError(
            f"In {name}, {split[0]!r} may be one number or two. For one, add `--decimal ','`; "
            "for two, add `--separator ','`."
        )
    return "," not in lines[0] or (options.header is None and len(split) < len(lines))


def _title_length(rows: list[_Line], header: bool | None) -> int:
    """How many of the rows, none of them empty, stand above the table."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    if not widths or 2 * widths.total() < len(rows):
        return _title_of_column(rows, header)
    usual = widths.most_common(1)[0][0]
    width = max(filled_width(cells) for _, cells in rows if len(cells) == usual)
    remarks = length = 0
    for place, (line, cells) in enumerate(rows[:-1][:_LONGEST_TITLE]):
        filled = sum(map(bool, cells))
        remark = _REMARK.match(cells[0]) is not None and filled < width
        set_apart = len(cells) < width and rows[place + 1][0] > line + 1
        # pandas leaves the name of its index blank, so a title starts in the first cell.
        sparse = 2 * filled <= width and (bool(cells[0]) or filled + 1 < width)
        if header is False or (header is None and is_data(cells[:1])):
            sparse = len(cells) == 1 and not is_data(cells)
        if not (remark or set_apart or sparse):
            break
        length += 1
        remarks += remark and remarks == place
    names = [cell for cell in rows[length][1] if cell]
    like_header = 2 * sum(map(is_number, names)) < len(names) and length + 1 < len(rows)
    return length if like_header or not header else remarks


def _title_of_column(rows: list[_Line], header: bool | None) -> int:
    """The rows of title above a lone column: remarks, or text above the name of its numbers."""
    cells = [cells[0] for _, cells in rows]
    words = next((place for place, cell in enumerate(cells) if is_number(cell)), len(cells))
    remarks = next((place for place, cell in enumerate(cells) if not _REMARK.match(cell)), 0)
    remarks = remarks if remarks > 1 or re.match("# |```|sep=", cells[0]) else 0
    if header is False or words > _LONGEST_TITLE or not all(map(is_number, cells[words:][:5])):
        return remarks
    if words == remarks:
        return max(0, words - bool(header))
    # The row below a header may as well be a word for a missing value, unless a gap says no.
    gaps = [place for place in range(1, words) if rows[place][0] > rows[place - 1][0] + 1]
    return gaps[-1] if gaps and words < len(cells) else remarks
