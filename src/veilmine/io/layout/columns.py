"""Votes on a column: what each cell is, what their tally decides, and the cells spelled plainly."""

import re
from datetime import UTC, datetime
from enum import IntEnum
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from veilmine._runtime.arrays import Floats, Ints
from veilmine.errors import InputError
from veilmine.io.arrow import flags_of, numbers_of
from veilmine.io.cells import (
    as_dictionary,
    by_row,
    chosen,
    matches,
    text_array,
    values_of,
    with_entries,
)
from veilmine.io.layout.layout import NOISE_MARGIN, ColumnKind, ColumnLayout
from veilmine.io.names import find_name
from veilmine.io.numbers import (
    GROUP_SPACES,
    MARKED_NUMBER,
    POINT_OR_GROUP,
    amount_pattern,
    is_number,
    parse_numbers,
    plain_numbers,
)
from veilmine.io.options import ReadOptions
from veilmine.io.times.cells import YEAR_LAST
from veilmine.io.times.date_formats import LAST_SHORT_YEAR, readings_of_date
from veilmine.io.times.durations import SECOND
from veilmine.io.times.scales import DAY_SECONDS, Scale
from veilmine.io.times.timestamps import COMPACT, map_distinct, split_timestamps

NOT_TEXT = r"\x{FFFD}|\x00"


class Cell(IntEnum):
    """The kind of value that one cell votes for. A date with a time of day has the next number."""

    EMPTY = 0
    TEXT = 1
    NOT_TEXT = 2
    NAME = 3  # That of its own column.
    CODE = 4  # 007 or 1,2,3
    WHOLE = 5
    HUNDREDS = 6  # 10 to 999, which would stand beside 1.234 if that were a thousand.
    POINT = 7  # With one, two, three or more decimals.
    COMMA = 11
    POINT_OR_GROUP = 15
    COMMA_OR_GROUP = 16
    TIME = 17
    DURATION = 18
    MONTH = 19
    FAR_YEAR = 20  # 31/12/45
    DATE = 22
    DAY_FIRST = 24
    MONTH_FIRST = 26
    EITHER_FIRST = 28
    LIKELY_DAY_FIRST = 30  # 01.02.2024 or 01/01/2024


_SPELLINGS = (
    (r"^0\d+$", Cell.CODE),
    (r"^-?[1-9]\d\d?$", Cell.HUNDREDS),
    (r"^[+-]?\d+(\.00?)?$", Cell.WHOLE),
    (NOT_TEXT, Cell.NOT_TEXT),
    (r"^[^\d\x{FF10}-\x{FF19}]*$|^.{80}", Cell.TEXT),
    (r"^-?[$£]\d{1,3},\d{3}$", Cell.POINT),
    (POINT_OR_GROUP, Cell.POINT_OR_GROUP),
    (POINT_OR_GROUP.replace("[.]", ","), Cell.COMMA_OR_GROUP),
    (amount_pattern(rf"(\d+|[1-9]\d{{0,2}}([{GROUP_SPACES}]\d{{3}})+)"), Cell.WHOLE),
    (MARKED_NUMBER["."], Cell.POINT),
    (MARKED_NUMBER[","], Cell.COMMA),
)
_MAYBE_DATE = r"(?i)\d\d?:\d\d|\d[-/. ]+(\d|[a-z]{3})|[a-z]{3}\.?[-/ ]+\d|^\d{8}T|\d[a-z]{3}\d"
_MAYBE_LENGTH = r"^-?(P.*\d|\d[\d.]* ?([^\d m]|m[a-z]))|\d:\d\d"  # 5m is as likely a distance.
_BEFORE_SHORT_YEAR = r"^(\d\d?[-/. ]+(?:\d\d?|[A-Za-z]+)[-/. ]+)"
_YEARS_1800_TO_2200 = -5.4e9 * SECOND, 7.3e9 * SECOND  # Codes such as 2345-7 are no months.
_BIRTH = re.compile(r"(?i)birth|born|\bdob\b|geb(urt|oren|oorte)|naissance|nacimiento|nascita")
_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_LEAST_SHARE = 0.2


def this_year() -> int:
    return datetime.now(UTC).year


def declared_layout(column: ColumnLayout, options: ReadOptions) -> ColumnLayout:
    """The column with what the options and its name say of it."""
    born = this_year() if _BIRTH.search(column.name) else None
    return replace(
        column,
        mark=column.mark or options.decimal,
        order=column.order or (None if options.date_order == "ymd" else options.date_order),
        latest_year=column.latest_year or born,
        as_written=column.as_written or find_name(column.name, options.categorical) is not None,
    )


def stored_kind(kind: pa.DataType) -> ColumnKind | None:
    """What a column of this type holds; None for text, which may spell anything."""
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "integer" if types.is_integer(kind) else "number"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "date" if types.is_date(kind) else "datetime"
    return "time" if types.is_time(kind) else "duration" if types.is_duration(kind) else None


def answers(cells: pa.Array, column: ColumnLayout) -> Ints:
    """Each cell's `Cell`, judged by itself."""
    cells = as_dictionary(cells)
    values = cells.dictionary
    found = value_answers(with_century(values, column))
    if column.scale and column.scale.calendar and (whole := found == Cell.WHOLE).any():
        compact = matches(chosen(values, whole).cast(pa.string()), COMPACT)  # 20240131
        found[np.flatnonzero(whole)[compact]] = Cell.DATE
    if values.type == pa.string() and not is_number(column.name):
        found[flags_of(pc.is_in(values, text_array([column.name])))] = Cell.NAME
    return by_row(cells, found, Cell.EMPTY)


def value_answers(values: pa.Array) -> Ints:
    """The `Cell` of values of any type, none of them null."""
    found = np.full(len(values), Cell.TEXT, np.int64)
    if (kind := stored_kind(values.type)) in ("integer", "number"):
        numbers = np.nan_to_num(numbers_of(values.cast(pa.float64(), safe=False)))
        decimals = sum(np.round(numbers.clip(-1e9, 1e9), digits) != numbers for digits in range(4))
        found[:] = np.where(numbers == np.floor(numbers), Cell.WHOLE, Cell.POINT + decimals - 1)
    elif kind in ("date", "datetime"):
        found[:] = Cell.DATE + (Scale("date").read(values) % DAY_SECONDS > 0)
    elif kind is not None:
        found[:] = Cell.TIME if kind == "time" else Cell.DURATION
    elif values.type == pa.string():
        left = np.arange(len(values))
        for pattern, answer in _SPELLINGS:
            if len(left):
                hit = matches(values, pattern)
                found[left[hit]] = answer + _extra_decimals(chosen(values, hit), answer)
                left, values = left[~hit], chosen(values, ~hit)
        if len(left):
            found[left] = _other_answers(values)
    return found


def _extra_decimals(numbers: pa.Array, answer: Cell) -> Ints | int:
    if answer not in (Cell.POINT, Cell.COMMA):
        return 0
    mark = "[.]" if answer == Cell.POINT else ","
    return sum(matches(numbers, rf"{mark}\d{{{digits}}}").astype(np.int64) for digits in (2, 3, 4))


def _other_answers(texts: pa.Array) -> Ints:
    """The answers of texts with a digit that are no number in a usual spelling."""
    found = np.where(matches(texts, rf"^[+-]?\d[\d.,{GROUP_SPACES}]*$"), Cell.CODE, Cell.TEXT)
    if (maybe := matches(texts, _MAYBE_DATE)).any():
        written = split_timestamps(chosen(texts, maybe))
        dates, known = map_distinct(written.dates, _date_answer)
        known &= ~np.any(list(written.faults.values()), axis=0)
        dates += (dates >= Cell.DATE) & (written.since > 0)
        found[np.flatnonzero(maybe)[known]] = dates[known]
    for pattern, answer, scale in (
        (r"^\d\d?:\d\d", Cell.TIME, Scale("time")),
        (_MAYBE_LENGTH, Cell.DURATION, Scale("duration")),
    ):
        if (maybe := (found == Cell.TEXT) & matches(texts, pattern)).any():
            found[np.flatnonzero(maybe)[np.isfinite(scale.read(chosen(texts, maybe)))]] = answer
    found[np.isfinite(parse_numbers(texts))] = Cell.POINT + 3
    return found


def _date_answer(text: str) -> int | None:
    low, high = _YEARS_1800_TO_2200
    readings = {order: at for order, at in readings_of_date(text).items() if low < at < high}
    if not readings.keys() & {"dmy", "mdy"}:
        return None
    short = re.match(_BEFORE_SHORT_YEAR + r"(\d\d)\b", text)
    if short and this_year() % 100 + 10 < int(short[2]) <= LAST_SHORT_YEAR:
        return Cell.FAR_YEAR
    if not (numeric := YEAR_LAST.fullmatch(text)):
        month = re.fullmatch(r"\d{4}\W+\w+|\w+\W+\d{4}", text)
        return Cell.MONTH if month else Cell.DATE
    if not readings.keys() >= {"dmy", "mdy"}:
        return Cell.DAY_FIRST if "dmy" in readings else Cell.MONTH_FIRST
    likely = numeric[1].strip() == "." or readings["dmy"] == readings["mdy"]
    return Cell.LIKELY_DAY_FIRST if likely else Cell.EITHER_FIRST


def without_noise(tally: Floats, sigma: float) -> Floats:
    """The tally with 0 for what may be noise alone, so that sums of many answers stay sharp."""
    return np.where(tally > 2.5 * sigma, tally, 0.0)


def evidence(tally: Floats, sigma: float) -> float:
    """The sum of some answers' tallies, or 0 if noise alone could well have made it."""
    clear = without_noise(tally, sigma)
    margin = NOISE_MARGIN + 2 * max(int(np.count_nonzero(clear)) - 1, 0)
    return float(clear.sum()) if clear.sum() > margin * sigma else 0.0


def kind_of(tally: Floats, sigma: float, least_share: float = _LEAST_SHARE) -> ColumnKind | None:
    """What a column holds, if enough of its cells say so. Words may stand among numbers."""
    least, filled = NOISE_MARGIN * sigma, evidence(tally[Cell.TEXT :], sigma)
    numbers = evidence(tally[Cell.WHOLE : Cell.TIME], sigma) * (tally[Cell.CODE] <= least)
    dates, clocks = (
        evidence(tally[Cell.MONTH :], sigma),
        evidence(tally[Cell.TIME : Cell.MONTH], sigma),
    )
    if not (most := max(numbers, dates, clocks)) or most < least_share * filled:
        return "text" if filled else None
    if most == numbers:
        return "number" if tally[Cell.POINT : Cell.TIME].max() > 4 * sigma else "integer"
    if most == clocks:
        return "duration" if tally[Cell.DURATION] > least else "time"
    if tally[Cell.DATE + 1 :: 2].max() > least:
        return "datetime"
    return "yearmonth" if tally[Cell.MONTH] >= 0.8 * dates else "date"


def orders_of(tally: Floats, sigma: float) -> list[Literal["dmy", "mdy"] | None]:
    """The order of day and month that the dates show; both if they leave it in doubt."""
    pairs = tally[Cell.DAY_FIRST :].reshape(-1, 2)
    day, month, either, likely = (evidence(pair, sigma) for pair in pairs)
    if day == month or (sigma and day and month):
        return ["dmy", "mdy"] if day or either else ["dmy" if likely else None]
    return ["dmy" if day > month else "mdy"]


def settle_column(
    column: ColumnLayout, tally: Floats, sigma: float, separator: str | None, others: str = ""
) -> ColumnLayout:
    """The column with its open fields filled from a tally of `answers` that has noise `sigma`.

    `others` are the decimal marks that other columns show.
    """
    if tally[Cell.NOT_TEXT] > max(NOISE_MARGIN * sigma, tally[Cell.TEXT :].sum() / 200):
        nested = "lists or objects (see `--drop` and `--baskets`), or " * (separator is None)
        raise garbled_error(f"Column {column.name!r} holds {nested}".rstrip())
    if column.as_written:
        return replace(column, kind=column.kind or "text")
    column = replace(column, kind=column.kind or kind_of(tally, sigma) or column.stored or "text")
    column = settle_order(settle_spelling(column, tally, sigma, separator, others), tally, sigma)
    return replace(column, decimals=_decimals(tally, sigma, column.mark))


def settle_order(column: ColumnLayout, tally: Floats, sigma: float) -> ColumnLayout:
    """A column of dates with the order of day and month. One that is in doubt is refused."""
    if column.scale and column.scale.calendar and column.order is None:
        if len(orders := orders_of(tally, sigma)) > 1:
            raise InputError(
                f"The dates of column {column.name!r} could have the day or the month first. "
                "Say which with `--date-order dmy` or `--date-order mdy`."
            )
        return replace(column, order=orders[0])
    return column


def garbled_error(holder: str) -> InputError:
    return InputError(
        f"{holder} bytes that are not text in the file's encoding. Name that, as in "
        "`--encoding cp1252` or `--encoding utf-16`."
    )


def sure_marks(tally: Floats, sigma: float) -> str:
    """The decimal marks that some cells cannot be read without."""
    tallies = tally[Cell.POINT : Cell.POINT_OR_GROUP].reshape(2, -1)
    return "".join(mark for mark, own in zip(".,", tallies, strict=True) if evidence(own, sigma))


def _decimals(tally: Floats, sigma: float, mark: str | None) -> int | None:
    counts = tally[Cell.COMMA if mark == "," else Cell.POINT :][:4].copy()
    counts[2] = max(counts[2], tally[Cell.COMMA_OR_GROUP if mark == "," else Cell.POINT_OR_GROUP])
    most = np.flatnonzero(counts > max(3.5 * sigma, counts.sum() / 20)).max(initial=-1)
    return int(most) + 1 if 0 <= most < 3 else None


def settle_spelling(
    column: ColumnLayout, tally: Floats, sigma: float, separator: str | None, others: str
) -> ColumnLayout:
    """The column with its decimal mark. Numbers or years with two readings are refused."""
    least = NOISE_MARGIN * sigma
    if column.scale and column.latest_year is None and tally[Cell.FAR_YEAR] > least:
        raise InputError(
            f"Column {column.name!r} has years of two digits, such as 45, which could be 1945 or "
            "2045. Write four digits, or give its field in `--schema` a maximum."
        )
    if column.mark is not None or column.kind not in ("integer", "number"):
        return column
    own, hundreds = sure_marks(tally, sigma), tally[Cell.HUNDREDS] > least
    points, commas = tally[Cell.POINT_OR_GROUP], tally[Cell.COMMA_OR_GROUP]
    if len(own) == 1:
        return replace(column, mark="." if own == "." else ",")
    if commas > least:
        # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
        european = separator == ";" and "." not in others and commas > 20
        if not own and not hundreds and ("," in others or european):
            return replace(column, mark=",")
        if not own and others == "." and separator != ";":
            return replace(column, mark=".")
        raise _unclear_mark_error(column, "1,234")
    # Among many numbers with a decimal point, a tenth would have dropped a final zero.
    grouped = hundreds and (separator == ";" or points > 20 * least + 50)
    if points > least and (own or "," in others or grouped):
        raise _unclear_mark_error(column, "1.234")
    return replace(column, mark=".") if separator == "," and commas > 2 * sigma else column


def _unclear_mark_error(column: ColumnLayout, example: str) -> InputError:
    return InputError(
        f"Numbers like {example!r} in column {column.name!r} may hold a decimal mark or a "
        "thousands separator. Name the decimal mark with `--decimal ','` or `--decimal '.'`, or "
        "keep the text with `--categorical`."
    )


def with_century(values: pa.Array, column: ColumnLayout) -> pa.Array:
    """Dates with 19 before each year of two digits that would be later than the column's latest."""
    if column.latest_year is None or values.type != pa.string():
        return values
    late = range(max(column.latest_year - 1999, 0), LAST_SHORT_YEAR + 1)
    years = "|".join(f"{year:02}" for year in late) or "-"
    return pc.replace_substring_regex(values, rf"{_BEFORE_SHORT_YEAR}({years})\b", r"\119\2")


def plain(cells: pa.Array, column: ColumnLayout) -> pa.Array:
    """The cells with numbers as `1234.5` and dates year first, each by itself."""
    values = values_of(cells)
    if column.as_written or values.type != pa.string():
        return cells
    respelled = with_century(values, column)
    if column.kind in (None, "integer", "number"):
        respelled = plain_numbers(respelled, column.mark)
    if column.order and column.kind in (None, "date", "datetime"):
        respelled = _year_first(respelled, column.order)
    if respelled is values:
        return cells
    if column.labels:
        respelled = pc.if_else(pc.is_in(values, text_array(column.labels)), values, respelled)
    return respelled if cells is values else with_entries(cells, respelled)


def _year_first(texts: pa.Array, order: str) -> pa.Array:
    """Any time of day and zone stay as they are. A year of two digits is from 1969 to 2068."""
    first, second = (_DAY, _MONTH) if order == "dmy" else (_MONTH, _DAY)
    start = rf"^(?:[A-Za-z]+\W+)?{first}[-/. ]+{second}[-/. ]+"
    rest = r"-\2-\1\4" if order == "dmy" else r"-\1-\2\4"
    for year, century in ((r"\d{4}", ""), (r"69|[7-9]\d", "19"), (r"\d\d", "20")):
        texts = pc.replace_substring_regex(texts, rf"{start}({year})($|\D)", rf"{century}\3{rest}")
    for unpadded in (r"^(\d{4}-)(\d-\d)", r"^(\d{4}-\d\d-)(\d(?:$|\D))"):
        texts = pc.replace_substring_regex(texts, unpadded, r"\10\2")
    return texts


def numbers_written(cells: pa.Array) -> Floats:
    """Each cell as the number that it spells by itself, or NaN."""
    if pa.types.is_nested(cells.type):
        return np.full(len(cells), np.nan)
    cells = as_dictionary(cells)
    numbers = parse_numbers(plain_numbers(cells.dictionary.cast(pa.string()), None))
    return by_row(cells, numbers, np.nan)
