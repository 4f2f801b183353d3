"""Reading a sheet of an xlsx workbook as the CSV that a spreadsheet would save."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from veilmine.errors import InputError, VeilmineError, warn
from veilmine.io.csv.blocks import Block, filled_width
from veilmine.io.names import listing, match_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import TableFile

_BLOCK_ROWS = 1 << 14
_WIDEST_GAP = 100
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^<>]*)>\s*<(?:\w+:)?f\b(?:[^<>]*/>|[^<]*<[^<>]*>)\s*(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
)


class Workbook(TableFile):
    """An xlsx workbook, one sheet of which is read."""

    separator = ","

    def blocks(self, options: ReadOptions, *, private: bool) -> Iterator[Block]:
        """Comma-separated blocks in which an empty row is a blank line.

        Unless the run is `private`, rows are padded to the table's width.
        """
        rows, line, width, warned = sheet_rows(self.path, options.sheet), 1, 0, False
        while chunk := _next_rows(rows):
            width = 0 if private else _table_width(chunk, width)
            for place, cells in enumerate(() if private else chunk):
                if len(cells) > width:
                    if not warned:
                        _warn_of_far_cell(self.path, line + place, len(cells))
                    warned = True
                    del cells[filled_width(cells[:width]) :]
            text = io.StringIO()
            writer = csv.writer(text, lineterminator="\n")
            writer.writerows(cells and cells + [""] * (width - len(cells)) for cells in chunk)
            yield (block := Block.of(text.getvalue(), line))
            line += block.lines


def _next_rows(rows: Iterator[list[str]]) -> list[list[str]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It reports odd cells.
        return list(islice(rows, _BLOCK_ROWS))


def _table_width(rows: list[list[str]], width: int) -> int:
    """The columns up to the first wide gap after those of `width`. Beyond it are stray notes."""
    used = {at for cells in rows if len(cells) > width for at, cell in enumerate(cells, 1) if cell}
    for place in sorted(used):
        if width and place - width > _WIDEST_GAP:
            break
        width = max(width, place)
    return width


def _warn_of_far_cell(path: str, row: int, column: int) -> None:
    from openpyxl.utils import get_column_letter

    warn(
        f"Left out cell {get_column_letter(column)}{row} of {path}, and any other that "
        f"{_WIDEST_GAP} or more empty columns set apart from the table."
    )


def sheet_rows(path: str, sheet: str | None) -> Iterator[list[str]]:
    """Each row's cells as the sheet shows them, without the empty ones at its end."""
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles, which do not matter here.
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            cells = book[_sheet_name(book, sheet, path)]
            cells.reset_dimensions()  # Some programs write a wrong size.
            rows = ([_format_cell(cell) for cell in row] for row in cells.iter_rows())
            for texts in _unmerged(rows, _scan(book, cells, path)):
                yield texts[: filled_width(texts)]
        finally:
            book.close()
    except VeilmineError:
        raise
    except Exception as error:  # openpyxl lets the errors of zip and XML parsers through.
        raise InputError(
            f"Cannot read {path} as an xlsx workbook ({error}). Save it again, without a password."
        ) from None


def _scan(book: Any, sheet: Any, path: str) -> list[tuple[int, int, int, int]]:
    """The merged ranges, each as left, top, right, bottom. A formula with no result is refused.

    openpyxl shows neither while it streams, and the ranges stand below the last row.
    """
    from openpyxl.utils import range_boundaries

    # XlsxWriter saves 0 as every result, and asks for a calculation.
    stale = any(
        b'fullCalcOnLoad="1"' in book._archive.read(name)
        for name in book._archive.namelist()
        if name.endswith("/workbook.xml")
    )
    merged, rest = set(), b""
    with sheet._get_source() as xml:
        while more := xml.read(1 << 20):
            text = rest + more
            whole = text.rfind(b"row>") + 1 if len(more) == 1 << 20 else len(text)
            text, rest = text[:whole], text[whole:]
            merged.update(_MERGED.findall(text))
            for cell, result in _FORMULA.findall(text) if b"f>" in text else ():
                if (stale and result == b"0") or not (result or b't="str"' in cell):
                    place = b"".join(re.findall(rb'\br="(\w+)"', cell)).decode()
                    raise InputError(
                        f"The formula in cell {place} of {path} has no saved result. Open the "
                        "workbook in a spreadsheet program, and save it again."
                    )
        merged.update(_MERGED.findall(rest))
    return [range_boundaries(each.decode()) for each in merged]


def _unmerged(
    rows: Iterable[list[str]], ranges: list[tuple[int, int, int, int]]
) -> Iterator[list[str]]:
    """The rows with a merged cell's text in each of its places; a title keeps to its first."""
    waiting = sorted(ranges, key=lambda each: -each[1])
    current: list[tuple[int, int, int, str]] = []
    for number, cells in enumerate(rows, 1):
        current = [each for each in current if number <= each[2]]
        while waiting and waiting[-1][1] == number:
            left, _, right, bottom = waiting.pop()
            current.append((left, right, bottom, "".join(cells[left - 1 : left])))
        for left, right, _, text in current:
            cells += [""] * (right - len(cells))
            alone = len(current) == 1 and not any(cells[: left - 1] + cells[right:])
            cells[left - 1 : right] = [text] + ["" if alone else text] * (right - left)
        yield cells


def _sheet_name(book: Any, wanted: str | None, path: str) -> str:
    if wanted is not None:
        return match_name(wanted, book.sheetnames, option="`--sheet`", what="sheet")
    names: list[str] = [each.title for each in book.worksheets if each.sheet_state == "visible"]
    if len(names) > 1:
        warn(f"Read the first sheet of {path}. Choose among {listing(names)} with `--sheet`.")
    return names[0]


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that a spreadsheet keeps.
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value if "h" in cell.number_format.lower() else value.date())
    return "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n").strip()
