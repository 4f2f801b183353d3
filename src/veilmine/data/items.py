"""The syntax of an item, read and written: `column=value`, `age=[30,50)`, `age>=30`, `!milk`."""

import math
import re
from dataclasses import dataclass
from itertools import combinations, takewhile

import numpy as np

from veilmine._runtime.arrays import Flags, Floats
from veilmine.data.binning import number_text
from veilmine.data.domain import EMPTY, PRESENT, Column, Domain
from veilmine.data.values import codes_of, numbers_in
from veilmine.errors import InputError
from veilmine.io.cells import text_array
from veilmine.io.names import find_name, match_name, name_key
from veilmine.io.options import MAX_UNBINNED
from veilmine.io.times.scales import Scale, scale_of_bound

Span = tuple[int, int, int]
"""A column, and the first and last of a run of its codes."""

_INTERVAL = re.compile(r"([\[(])([^,]+),([^,]+)([\])])")
_COUNT = re.compile(r"(0|[1-9][0-9]{0,2})(\.0)?")
# Matches may overlap, since a column's name may itself hold or end in a sign.
_OPERATOR = re.compile(r"(?=(!=|<=|>=|=|<|>))")


@dataclass(frozen=True, eq=False)
class Condition:
    """The codes that a column may have. Numbers in its bins must also lie in [low, high)."""

    allowed: Flags
    low: float = -math.inf
    high: float = math.inf

    def __and__(self, other: "Condition") -> "Condition":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Condition(self.allowed & other.allowed, low, max(low, high))

    def likelihood(self, column: Column) -> Floats:
        """For each code, the share of its rows that meet the condition."""
        shares = self.allowed.astype(np.float64)
        if column.bins is not None:
            shares[1 : 1 + len(column.bins)] *= column.bins.shares_in(self.low, self.high)
        return shares


def item_text(domain: Domain, column: int, code: int, equal: bool = True) -> str:
    """`column=value` or `column!=value`, as `parse_item` reads it."""
    label = "" if code == EMPTY else domain.columns[column].labels[code - 1]
    return f"{domain.names[column]}{'=' if equal else '!='}{label}"


def span_name(domain: Domain, span: Span) -> str:
    """The text of a value, or of a run of bins or counts as one range."""
    column, low, high = span
    if low == high:
        return domain.item(column, low)
    name, bins = domain.names[column], domain.columns[column].bins
    if bins is not None:
        return f"{name}={bins.run_text(low - 1, high - 1)}"
    counts = [number_text(count) for count in _small_counts(domain.columns[column])]
    if high == len(counts):
        return f"{name}>={counts[low - 1]}"
    if low == 1:
        return f"{name}<={counts[high - 1]}"
    return f"{name}=[{counts[low - 1]},{counts[high - 1]}]"


def runs_of_codes(column: Column) -> list[tuple[int, int]]:
    """The first and last code of every run of two or more adjacent bins, or small counts."""
    return list(combinations(range(1, len(column.bins or _small_counts(column)) + 1), 2))


def _small_counts(column: Column) -> list[float]:
    """The numbers that a column's categories begin with, if they are few, whole and rising."""
    counts = [float(label) for label in takewhile(_COUNT.fullmatch, column.categories)]
    others = numbers_in(text_array(column.categories[len(counts) :])) if counts else np.empty(0)
    fit = 3 <= len(counts) <= MAX_UNBINNED and counts == sorted(set(counts))
    return counts if fit and np.isnan(others).all() else []


def parse_item(domain: Domain, text: str) -> tuple[int, Condition]:
    """The column that an item or a comparison speaks of, and what it asks of that column."""
    if text in domain.items:
        index, code = domain.items[text]
        return index, only_code(domain.columns[index], code)
    if domain.baskets:
        index = domain.index(text.removeprefix("!"))
        return index, only_code(domain.columns[index], EMPTY if text.startswith("!") else PRESENT)
    index, sign, operand = split_item(domain, text)
    column = domain.columns[index]
    if sign == "=":
        return index, parse_value(column, operand)
    if sign == "!=":
        return index, Condition(parse_value(column, operand).likelihood(column) < 1)
    low, high = (operand, "inf") if ">" in sign else ("-inf", operand)
    return index, parse_range(column, low, high, low_in=sign != ">", high_in=sign == "<=")


def named_spans(domain: Domain, text: str, option: str) -> list[Span]:
    """The item to mine that a user names, or every value of the column that they name."""
    if text in domain.items:
        index, code = domain.items[text]
        return [(index, code, code)]
    if domain.baskets and not find_name(text, domain.names):
        columns = (name.partition("=")[0] for name in domain.names)
        if joined := [at for at, name in enumerate(columns) if name_key(name) == name_key(text)]:
            return [(at, PRESENT, PRESENT) for at in joined]
    if domain.baskets or find_name(text, domain.names) or not _OPERATOR.search(text):
        what = "item" if domain.baskets else "column"
        index = domain.names.index(match_name(text, domain.names, option=option, what=what))
        if domain.sizes[index] == 1:
            raise InputError(f"Column {domain.names[index]!r} in {option} is empty. Name another.")
        return [(index, code, code) for code in range(1, domain.sizes[index])]
    index, sign, operand = split_item(domain, text, option)
    column = domain.columns[index]
    for low, high in (runs := runs_of_codes(column)):
        if span_name(domain, (index, low, high)) == column.name + sign + operand.replace(" ", ""):
            return [(index, low, high)]
    if operand and (sign == "=" or (sign != "!=" and column.bins)):
        meant = parse_value(column, operand, option) if sign == "=" else parse_item(domain, text)[1]
        shares = meant.likelihood(column)
        codes = np.flatnonzero(shares).tolist()
        is_run = len(codes) > 1 and (codes[0], codes[-1]) in runs
        if (len(codes) == 1 or is_run) and np.allclose(shares[codes], 1):
            return [(index, codes[0], codes[-1])]
    raise InputError(
        f"{option} takes a column or an item, not the comparison {text!r}. Name a value, or a "
        "range whose ends are those of bins, which `--cuts` sets. Or keep only the matching rows "
        "with `--given`."
    )


def is_comparison(text: str) -> bool:
    """Whether the text has a sign, as every item of a table does."""
    return _OPERATOR.search(text) is not None


def range_of(name: str, sign: str, operand: str) -> tuple[float, float] | None:
    """The numbers [low, high) that a comparison or an interval names; None for any other value."""
    if sign not in ("=", "!="):
        low, high = (operand, "inf") if ">" in sign else ("-inf", operand)
        return _half_open(
            name, low, high, _scale_of_ends(low, high), low_in=sign != ">", high_in=sign == "<="
        )
    found = _INTERVAL.fullmatch(operand)
    if found is None:
        return None
    opening, low, high, closing = found.groups()
    first, last = _ends(low, high, scale := _scale_of_ends(low, high))
    if not first <= last:
        return None
    return _half_open(name, low, high, scale, low_in=opening == "[", high_in=closing == "]")


def scale_of_range(operand: str) -> Scale | None:
    """The scale of an interval's ends or of a comparison's bound; None for numbers."""
    found = _INTERVAL.fullmatch(operand)
    return _scale_of_ends(found[2], found[3]) if found else scale_of_bound(operand)


def _scale_of_ends(low: str, high: str) -> Scale | None:
    return scale_of_bound(low) or scale_of_bound(high)


def _ends(low: str, high: str, scale: Scale | None) -> tuple[float, float]:
    read = scale.number if scale else parse_float
    return read(low), read(high)


def split_item(domain: Domain, text: str, option: str = "") -> tuple[int, str, str]:
    """The column, the operator and the operand."""
    signs = list(_OPERATOR.finditer(text))
    if not signs:
        raise InputError(f"Write the item {text!r} as column=value, such as {domain.item(0, 1)!r}.")
    sign = next((each for each in signs if find_name(text[: each.start()], domain.names)), signs[0])
    name = match_name(text[: sign.start()], domain.names, option=option)
    return domain.names.index(name), sign[1], text[sign.end(1) :].strip()


def parse_value(column: Column, text: str, option: str = "") -> Condition:
    """A label, an interval, an empty cell, or a number, which stands for its bin."""
    if not text:
        return only_code(column, EMPTY)
    if (label := find_name(text, column.labels)) is not None:
        return only_code(column, column.codes[label])
    if interval := _INTERVAL.fullmatch(text):
        opening, low, high, closing = interval.groups()
        return parse_range(column, low, high, low_in=opening == "[", high_in=closing == "]")
    code = int(codes_of(text_array([text]), column)[0])
    lone = column.bins.lone_values.get(code - 1) if column.bins else None
    if lone is not None and lone != _ends(text, text, column.scale)[0]:
        # Beyond a heavy value that ends the range.
        return Condition(np.zeros(column.size, np.bool_))
    # Strays under a closed column's catch-all would otherwise be given its whole probability.
    if code < 0 or ((column.closed or column.pooled) and code == column.size - 1):
        what = f"value of {column.name!r}:"
        code = column.codes[match_name(text, column.labels, option=option, what=what)]
    return only_code(column, code)


def parse_range(
    column: Column, low_text: str, high_text: str, *, low_in: bool = True, high_in: bool = False
) -> Condition:
    scale = column.scale if column.bins else _scale_of_ends(low_text, high_text)
    low, high = _half_open(column.name, low_text, high_text, scale, low_in=low_in, high_in=high_in)
    numbers = np.append(np.nan, numbers_in(text_array(column.labels), scale))
    allowed = (numbers >= low) & (numbers < high)
    if column.bins is not None:
        allowed[1 : 1 + len(column.bins)] = True
        if column.bins.spread.whole:
            low, high = float(np.ceil(low)), float(np.ceil(high))
        if scale is not None:
            low, high = scale.ceil(low), scale.ceil(high)
    elif np.isnan(numbers).all():
        what = f"values such as {scale.example}" if scale else "numbers"
        raise InputError(f"Column {column.name!r} holds no {what}, so it has no ranges.")
    return Condition(allowed, low, max(low, high))


def _half_open(
    name: str, low_text: str, high_text: str, scale: Scale | None, *, low_in: bool, high_in: bool
) -> tuple[float, float]:
    low, high = _ends(low_text, high_text, scale)
    if not low <= high:
        what = f"values such as {scale.example}" if scale else "numbers"
        raise InputError(
            f"A range of {name!r} needs two {what}, the lower first, not "
            f"{low_text!r} and {high_text!r}."
        )
    low = low if low_in else math.nextafter(low, math.inf)
    high = math.nextafter(high, math.inf) if high_in else high
    return low, high


def only_code(column: Column, code: int) -> Condition:
    return Condition(np.arange(column.size) == code)


def parse_float(text: str) -> float:
    """The number, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan
