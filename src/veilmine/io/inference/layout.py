"""Inferring the separator, title and header from the first lines of a table or of baskets."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from veilmine.errors import InputError, NoRowsError
from veilmine.io.csv.blocks import Block, filled_width, records
from veilmine.io.csv.reader import NO_SEPARATOR, CsvLayout, Row
from veilmine.io.inference.warnings import warn_of_title
from veilmine.io.numbers import is_number
from veilmine.io.options import ReadOptions

# In order of preference: a comma also turns up inside numbers and names.
_SEPARATORS = "\t;|,"

_HEAD_ROWS = 200
_HEAD_CHARACTERS = 1 << 18
_LONGEST_TITLE = 30
_COMMA_NUMBER = re.compile(r"[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
_TIME_HEADING = re.compile(r"date|time|date[ _]?time|time[ _]?stamp", re.IGNORECASE)
_TIMESTAMP = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T]\d.*)?")
_REMARK = re.compile(r"#|```|sep=.?$")
# A lone line or a basket may well start with "#tag", which is no remark there.
_SURE_REMARKS = re.compile(r'(?:(?:# .*|```.*|(?:sep=.|"sep=.")[\t;|, ]*)\n)*')


def shortened(head: Block) -> Block:
    """The lines at the start of a block that inference looks at."""
    end = head.text.find("\n", _HEAD_CHARACTERS) + 1
    return Block(head.text[: end or None], head.line)


def find_layout(head: Block, options: ReadOptions, name: str) -> CsvLayout:
    """The layout of a table, as far as the options leave it open."""
    head = shortened(head)
    separator = options.separator or _table_separator(head, options, name)
    every = _first_rows(head, separator, name)
    rows = [row for row in every if any(row[1])]
    if not rows:
        raise NoRowsError(f"The table is empty: {name} has no rows.")
    start = 0 if options.skip_rows is not None else _title_length(rows, options.header)
    line, first = rows[start]
    has_header = options.header or (options.header is None and not _is_data(first))
    sample = [cells for _, cells in rows[start + has_header :]]
    # A separator may end the header, the rows or both.
    width = len(first)
    if sample and filled_width(sample[0]) <= width and filled_width(first) <= len(sample[0]):
        width = len(sample[0])
    if has_header:
        line = next((later for later, _ in every if later > line), line + 1)
    elif start == 0 and width > 1:
        line = head.line
    header = ((first if has_header else []) + [""] * width)[:width]
    return CsvLayout(separator, header, line, rows[:start], sample)


def _first_rows(head: Block, separator: str, name: str) -> list[Row]:
    rows = islice(records(head, separator, name), _HEAD_ROWS)
    if separator == " ":
        return [(line, cells[: filled_width(cells)]) for line, cells in rows]
    return list(rows)


def _is_data(cells: list[str]) -> bool:
    if len(cells) > 1 and any(_TIME_HEADING.fullmatch(cell.strip()) for cell in cells):
        return False  # Beside it, meters or hours may go by numbers.
    return any(is_number(cell) or _TIMESTAMP.fullmatch(cell) for cell in cells)


def _find_separator(head: Block, score: Callable[[str], int]) -> tuple[str | None, str | None]:
    """The separator that a first line such as Excel's `sep=;` names, and the best by `score`."""
    declared, best = re.match(r'"?sep=([^\0\n])"?\n', head.text), max(_SEPARATORS, key=score)
    return declared[1] if declared else None, best if score(best) else None


def _table_separator(head: Block, options: ReadOptions, name: str) -> str:
    """The separator that cuts most rows into the same number of cells."""
    declared, best = _find_separator(head, lambda mark: _count_even_rows(head, mark, name))
    if declared and declared.isascii():  # Arrow splits at a byte.
        return declared
    lines = [line.strip() for line in head.text.split("\n", _HEAD_ROWS)[:-1]]
    lines = [line for line in lines if line and not _REMARK.match(line)]
    if best is None:
        words = [word for line in lines[1:] or lines for word in line.split(" ") if word]
        spaced = 2 * sum(" " in line for line in lines[1:] or lines) > len(lines[1:] or lines)
        return " " if spaced and 3 * sum(map(is_number, words)) > 2 * len(words) else NO_SEPARATOR
    return NO_SEPARATOR if best == "," and _is_column_of_decimals(lines, options, name) else best


def basket_separator(head: Block) -> str:
    """The separator that most lines have between two items; a space if there is none."""
    text = re.sub(r'"[^"]*"|^# .*', "x", shortened(head).text, flags=re.MULTILINE)
    lines = [line.strip() for line in text.split("\n")]
    declared, best = _find_separator(head, lambda mark: sum(mark in line for line in lines))
    return declared or best or ("," if "," in head.text and '"' not in head.text else " ")


def quoted_separator(head: Block, separator: str, name: str) -> str | None:
    """The separator inside the quotes, if each line is one cell that lists a basket's items."""
    if '"' not in head.text:
        return None
    lone = []
    for _, cells in records(head, NO_SEPARATOR if separator == " " else separator, name):
        lone += (filled := list(filter(None, cells)))
        if len(filled) > 1 or (separator == " " and '"' in "".join(filled)):
            return None
    best = max(_SEPARATORS, key=lambda mark: sum(mark in cell for cell in lone))
    quoted = re.search(
        rf'^ *"[^"]*{re.escape(best)}[^"]*"[{_SEPARATORS} ]*$', head.text, re.MULTILINE
    )
    return best if quoted else None


def _count_even_rows(head: Block, separator: str, name: str) -> int:
    """How many of the first rows `separator` cuts into the same number of cells."""
    rows: list[list[str]] = []
    with suppress(InputError):  # Quotes make no sense under the wrong separator.
        rows = [cells for _, cells in _first_rows(head, separator, name) if any(cells)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0
    # A title may hold a separator, so the first row alone decides only in a short file.
    if 2 * widths.total() < len(rows) and (len(rows[0]) == 1 or len(rows) > 10):
        return 0
    return max(widths.values())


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


def _title_length(rows: list[Row], header: bool | None) -> int:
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
        if header is False or (header is None and _is_data(cells[:1])):
            sparse = len(cells) == 1 and not _is_data(cells)
        if not (remark or set_apart or sparse):
            break
        length += 1
        remarks += remark and remarks == place
    names = [cell for cell in rows[length][1] if cell]
    like_header = 2 * sum(map(is_number, names)) < len(names) and length + 1 < len(rows)
    return length if like_header or not header else remarks


def _title_of_column(rows: list[Row], header: bool | None) -> int:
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


def below_basket_title(head: Block, separator: str, name: str) -> Block:
    """The block without its remarks, or a phrase above an empty row that is no item."""
    mark = re.escape(separator)
    remarks = _SURE_REMARKS.match(head.text)
    start = remarks.end() if remarks else 0
    title = re.compile(rf"([^{mark}\n]+ [^{mark}\n]+){mark}*\n[{mark} ]*\n").match(head.text, start)
    if title and separator != " " and head.text.count(title[1].strip(' "')) == 1:
        start = title.end()
    if start:
        warn_of_title(head.line_at(start), head.text.partition("\n")[0].strip(separator), name)
    return Block(head.text[start:], head.line_at(start))
