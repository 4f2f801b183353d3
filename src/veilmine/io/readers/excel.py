"""Reading a sheet of an xlsx workbook as the CSV that a spreadsheet would save."""

import csv
import datetime
import io
import unicodedata
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from veilmine.errors import InputError, VeilmineError, warn
from veilmine.io.csv.blocks import Block, filled_width
from veilmine.io.names import listing, match_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import TableFile

_BLOCK_ROWS = 1 << 14
_WIDEST_GAP = 100


class Workbook(TableFile):
    """An xlsx workbook, one sheet of which is read."""

    separator = ","

    def blocks(self, options: ReadOptions) -> Iterator[Block]:
        """Comma-separated blocks in which an empty row is a blank line."""
        rows, line, width = sheet_rows(self.path, options.sheet), 1, 0
        warned = False
        while chunk := list(islice(rows, _BLOCK_ROWS)):
            width = _table_width(chunk, width)
            for place, cells in enumerate(chunk):
                if len(cells) > width:
                    if not warned:
                        _warn_of_far_cell(self.path, line + place, len(cells))
                    warned = True
                    del cells[filled_width(cells[:width]) :]
            text = io.StringIO()
            writer = csv.writer(text, lineterminator="\n")
            writer.writerows(cells and cells + [""] * (width - len(cells)) for cells in chunk)
            yield Block(unicodedata.normalize("NFC", text.getvalue()), line)
            line += len(chunk)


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
    """Each row's cells as text, without the empty ones at its end."""
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles, which do not matter here.
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            cells = book[_sheet_name(book, sheet, path)]
            cells.reset_dimensions()  # Some programs write a wrong size.
            for row in cells.iter_rows():
                texts = [_format_cell(cell) for cell in row]
                yield texts[: filled_width(texts)]
        finally:
            book.close()
    except VeilmineError:
        raise
    except Exception as error:  # openpyxl lets the errors of zip and XML parsers through.
        raise InputError(
            f"Cannot read {path} as an xlsx workbook ({error}). Save it again, without a password."
        ) from None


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
