"""Hard and soft evidence: items, ranges and probabilities, as weights on codes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Flags
from veilmine.data.domain import EMPTY, PRESENT
from veilmine.data.items import (
    Condition,
    only_code,
    parse_float,
    parse_item,
    parse_range,
    parse_value,
)
from veilmine.density.density import Density
from veilmine.density.query.options import Statements as Statements
from veilmine.errors import InputError
from veilmine.io.names import listing


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of a row, by column: `hard` conditions and `soft` probabilities."""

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
    """The hard and soft evidence that the items state together."""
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
            _refuse_unmodelled(density, str(name))
            index = density.domain.index(str(name))
            stated = value.items() if isinstance(value, Mapping) else [(value, None)]
            for each, probability in stated:
                yield index, _python_condition(density, index, each), probability
    elif items is not None:
        for item in [items] if isinstance(items, str) else items:
            yield _statement(density, str(item))


def _statement(density: Density, text: str) -> tuple[int, Condition, float | None]:
    """An item as the model writes it always means itself, whatever signs it holds."""
    item, at, weight = text.rpartition("@")
    if (
        at
        and text not in density.domain.items
        and not math.isnan(probability := parse_float(weight))
    ):
        return *_item(density, item), probability
    return *_item(density, text), None


def _item(density: Density, text: str) -> tuple[int, Condition]:
    if text not in density.domain.items:
        _refuse_unmodelled(density, text.removeprefix("!"))
    return parse_item(density.domain, text)


def _python_condition(density: Density, index: int, value: Any) -> Condition:
    column = density.domain.columns[index]
    if density.domain.baskets:
        if value not in (True, False):
            raise InputError(f"An item is True (present) or False (absent), not {value!r}.")
        return only_code(column, PRESENT if value else EMPTY)
    if isinstance(value, tuple) and len(value) == 2 and not isinstance(value[0], str):
        low, high = ("-inf" if value[0] is None else value[0]), value[1]
        return parse_range(column, str(low), "inf" if high is None else str(high))
    values = value if isinstance(value, list | set | frozenset | tuple) else [value]
    each = [parse_value(column, "" if one is None or one != one else str(one)) for one in values]
    if len(each) == 1:
        return each[0]
    return Condition(sum((one.likelihood(column) for one in each), np.zeros(column.size)) > 0)


def _refuse_unmodelled(density: Density, name: str) -> None:
    if name in density.unmodelled:
        support = density.unmodelled[name] / density.rows
        raise InputError(
            f"The item {name!r} (support {support:.2g}) is too rare to be in this model. "
            "Learn it again with a `--min-support` below that."
        )
