"""Reading what users ask and know: items, ranges and soft evidence, as weights on codes."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from veilmine.data.domain import EMPTY, PRESENT, Column
from veilmine.data.values import codes_of, numbers_in
from veilmine.density.density import Density
from veilmine.errors import InputError
from veilmine.io.arrow import Flags, Floats
from veilmine.io.cells import text_array
from veilmine.io.names import find_name, listing, match_name

Statements = str | Iterable[str] | Mapping[str, Any] | None
"""Items such as `age>=30`, or a mapping from columns to values; see `Model.probability`."""

_INTERVAL = re.compile(r"([\[(])([^,]+),([^,]+)([\])])")
_OPERATOR = re.compile(r"!=|<=|>=|=|<|>")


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


@dataclass(frozen=True, eq=False)
class Evidence:
    hard: dict[int, Condition] = field(default_factory=dict)
    soft: dict[int, list[tuple[Flags, float]]] = field(default_factory=dict)
    """For some columns, sets of codes and the probability that each is to have."""

    def __bool__(self) -> bool:
        return bool(self.hard or self.soft)

    def __and__(self, other: "Evidence") -> "Evidence":
        hard, soft = dict(self.hard), dict(self.soft)
        for column, condition in other.hard.items():
            hard[column] = hard[column] & condition if column in hard else condition
        for column, stated in other.soft.items():
            soft[column] = soft.get(column, []) + stated
        return Evidence(hard, soft)


def evidence_of(density: Density, items: Statements) -> Evidence:
    """What the items say, all together."""
    evidence = Evidence()
    for index, condition, probability in _statements(density, items):
        if probability is None:
            evidence &= Evidence(hard={index: condition})
            continue
        column = density.domain.columns[index]
        shares = condition.likelihood(column)
        if not isinstance(probability, Real) or not 0 <= float(probability) <= 1:
            raise InputError(f"Soft evidence needs a probability from 0 to 1, not {probability!r}.")
        if np.any((shares > 0) & (shares < 1)):
            raise InputError(
                f"Soft evidence on {column.name!r} must cover whole bins: {listing(column.labels)}."
            )
        evidence &= Evidence(soft={index: [(shares > 0, float(probability))]})
    return evidence


def _statements(
    density: Density, items: Statements
) -> Iterator[tuple[int, Condition, float | None]]:
    if isinstance(items, Mapping):
        for name, value in items.items():
            index = _column_index(density, str(name))
            stated = value.items() if isinstance(value, Mapping) else [(value, None)]
            for each, probability in stated:
                yield index, _python_condition(density, index, each), probability
    elif items is not None:
        for item in [items] if isinstance(items, str) else items:
            yield _statement(density, str(item))


def _statement(density: Density, text: str) -> tuple[int, Condition, float | None]:
    """An item as the model writes it always means itself, whatever signs it holds."""
    item, at, weight = text.rpartition("@")
    if at and text not in density.domain.items and not math.isnan(probability := _number(weight)):
        return *_item(density, item), probability
    return *_item(density, text), None


def _item(density: Density, text: str) -> tuple[int, Condition]:
    domain = density.domain
    if text in domain.items:
        index, code = domain.items[text]
        return index, _only(domain.columns[index], code)
    if domain.baskets:
        index = _column_index(density, text.removeprefix("!"))
        return index, _only(domain.columns[index], EMPTY if text.startswith("!") else PRESENT)
    signs = list(_OPERATOR.finditer(text))
    if not signs:
        raise InputError(f"Write the item {text!r} as column=value, such as {domain.item(0, 1)!r}.")
    sign = next((each for each in signs if find_name(text[: each.start()], domain.names)), signs[0])
    index, operand = domain.index(text[: sign.start()]), text[sign.end() :].strip()
    column = domain.columns[index]
    if sign[0] == "=":
        return index, _value(column, operand)
    if sign[0] == "!=":
        return index, Condition(_value(column, operand).likelihood(column) < 1)
    low, high = (operand, "inf") if ">" in sign[0] else ("-inf", operand)
    return index, _range(column, low, high, low_in=sign[0] != ">", high_in=sign[0] == "<=")


def _python_condition(density: Density, index: int, value: Any) -> Condition:
    column = density.domain.columns[index]
    if density.domain.baskets:
        if value not in (True, False):
            raise InputError(f"An item is True (present) or False (absent), not {value!r}.")
        return _only(column, PRESENT if value else EMPTY)
    if isinstance(value, tuple) and len(value) == 2 and not isinstance(value[0], str):
        low, high = ("-inf" if value[0] is None else value[0]), value[1]
        return _range(column, str(low), "inf" if high is None else str(high))
    values = value if isinstance(value, list | set | frozenset | tuple) else [value]
    each = [_value(column, "" if one is None or one != one else str(one)) for one in values]
    if len(each) == 1:
        return each[0]
    return Condition(sum((one.likelihood(column) for one in each), np.zeros(column.size)) > 0)


def _column_index(density: Density, name: str) -> int:
    if name in density.unmodelled:
        support = density.unmodelled[name] / density.rows
        raise InputError(
            f"The item {name!r} (support {support:.2g}) is too rare to be in this model. "
            "Learn it again with a --min-support below that."
        )
    return density.domain.index(name)


def _value(column: Column, text: str) -> Condition:
    """A label, an interval, an empty cell, or a number, which stands for its bin."""
    if not text:
        return _only(column, EMPTY)
    if text in column.codes:
        return _only(column, column.codes[text])
    if interval := _INTERVAL.fullmatch(text):
        opening, low, high, closing = interval.groups()
        return _range(column, low, high, low_in=opening == "[", high_in=closing == "]")
    code = int(codes_of(text_array([text]), column)[0])
    # Strays under a closed column's catch-all would otherwise be given its whole probability.
    if code < 0 or (column.closed and code == column.size - 1):
        code = column.codes[match_name(text, column.labels, what=f"value of {column.name!r}:")]
    return _only(column, code)


def _range(
    column: Column, low_text: str, high_text: str, *, low_in: bool = True, high_in: bool = False
) -> Condition:
    low, high = _number(low_text), _number(high_text)
    if not low <= high:
        raise InputError(
            f"A range of {column.name!r} needs two numbers, the lower first, not "
            f"{low_text!r} and {high_text!r}."
        )
    low = low if low_in else math.nextafter(low, math.inf)
    high = math.nextafter(high, math.inf) if high_in else high
    numbers = np.append(np.nan, numbers_in(text_array(column.labels)))
    allowed = (numbers >= low) & (numbers < high)
    if column.bins is not None:
        allowed[1 : 1 + len(column.bins)] = True
        if column.bins.spread.whole:
            low, high = float(np.ceil(low)), float(np.ceil(high))
    elif np.isnan(numbers).all():
        raise InputError(f"Column {column.name!r} holds no numbers, so it has no ranges.")
    return Condition(allowed, low, max(low, high))


def _only(column: Column, code: int) -> Condition:
    return Condition(np.arange(column.size) == code)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
