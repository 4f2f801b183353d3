"""The `given` entry of a result's JSON: its evidence as text that means the same on other data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from veilmine.data.domain import Domain
from veilmine.data.items import item_text, parse_float, parse_value, range_of, split_item
from veilmine.density.query.evidence import Statements


def given_texts(domain: Domain, given: Statements) -> list[str | list[str]]:
    """Statements that all hold. A list among them is a choice of values of one column."""
    if not isinstance(given, Mapping):
        texts = [given] if isinstance(given, str) else given or ()
        return [_statement(domain, str(text)) for text in texts]
    statements: list[str | list[str]] = []
    for name, value in given.items():
        at = domain.index(str(name))
        if isinstance(value, Mapping):
            soft = [(_values(domain, at, each), share) for each, share in value.items()]
            statements += [f"{','.join(texts)}@{share}" for texts, share in soft]
        else:
            texts = _values(domain, at, value)
            statements.append(texts[0] if len(texts) == 1 else texts)
    return statements


def _values(domain: Domain, at: int, value: Any) -> list[str]:
    name = domain.names[at]
    if domain.baskets:
        return [name if value else f"!{name}"]
    if isinstance(value, tuple) and len(value) == 2 and not isinstance(value[0], str):
        low, high = value
        return [f"{name}=[{'-inf' if low is None else low},{'inf' if high is None else high})"]
    values = value if isinstance(value, list | set | frozenset | tuple) else [value]
    texts = ["" if one is None or one != one else str(one) for one in values]
    return sorted(_comparison(domain, at, "=", text) for text in texts)


def _statement(domain: Domain, text: str) -> str:
    soft = "@" in text and not np.isnan(parse_float(text.rpartition("@")[2]))
    if text in domain.items or soft:
        return text
    if domain.baskets:
        return "!" * text.startswith("!") + domain.names[domain.index(text.removeprefix("!"))]
    return _comparison(domain, *split_item(domain, text))


def _comparison(domain: Domain, at: int, sign: str, operand: str) -> str:
    """A value is written as its label, since a number stands for its whole bin."""
    if range_of(domain.names[at], sign, operand):
        return f"{domain.names[at]}{sign}{operand}"
    code = int(parse_value(domain.columns[at], operand).allowed.argmax())
    return item_text(domain, at, code, sign == "=")
