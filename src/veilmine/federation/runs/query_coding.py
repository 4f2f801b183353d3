"""A `SumQuery` as plain data: the name of its dataclass, and its fields as JSON values."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from veilmine.data.sums import SumQuery
from veilmine.federation.protocol.messages import PlainQuery, ProtocolError


def plain_query(query: Any) -> PlainQuery:
    """Return a query as it is sent. Its fields hold numbers, sequences, arrays or one query."""
    values = {field.name: getattr(query, field.name) for field in fields(query)}
    values = {k: plain_query(v) if _is_query(v) else v for k, v in values.items()}
    return PlainQuery(type(query).__name__, msgspec.to_builtins(values, enc_hook=_listed))


def typed_query(plain: PlainQuery, types: Sequence[type], *, nested: bool = False) -> Any:
    """Return the query, if it is of one of the `types` and each field is of its annotated type.

    Ranges and shapes are not checked here.
    """
    kind = next((each for each in types if each.__name__ == plain.name), None)
    if kind is None:
        raise ProtocolError("a query of a kind that this run does not have")
    hints = get_type_hints(kind)
    if plain.fields.keys() != {field.name for field in fields(kind)}:
        raise ProtocolError("a query with other fields than its kind has")

    def typed(value: Any, hint: Any) -> Any:
        if get_origin(hint) is SumQuery and not nested:
            return typed_query(msgspec.convert(value, PlainQuery), types, nested=True)
        return msgspec.convert(value, hint, dec_hook=_array)

    try:
        return kind(**{name: typed(value, hints[name]) for name, value in plain.fields.items()})
    except (ValueError, TypeError, OverflowError):
        raise ProtocolError("a query with a field of the wrong type") from None


def require(valid: object) -> None:
    """Refuse a query unless this holds."""
    if not valid:
        raise ProtocolError("a query that does not fit this run")


def _is_query(value: object) -> bool:
    return is_dataclass(value) and hasattr(value, "total")


def _listed(value: Any) -> Any:
    return value.tolist()


def _array(hint: Any, value: Any) -> Any:
    """Return a contiguous array of the annotated type, if that holds every value unchanged."""
    if get_origin(hint) is not np.ndarray:
        raise TypeError("no array")
    given = np.array(value)
    if given.dtype.kind not in "bif" or not given.ndim or not np.isfinite(given).all():
        raise ValueError("no array of numbers")
    with np.errstate(invalid="ignore"):
        array = given.astype(get_args(get_args(hint)[1])[0])
    if not np.array_equal(array, given):
        raise ValueError("numbers out of range")
    return array
