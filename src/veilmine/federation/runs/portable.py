"""Views and queries as plain data: the name of their class, and their fields as JSON values."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from veilmine.data.sums import Portable
from veilmine.errors import InputError
from veilmine.federation.protocol.messages import Plain, ProtocolError
from veilmine.spec import Spec


def plain(asked: Any) -> Plain:
    """Return a view or a query as it arrives, so that every site compares the same."""
    sent = msgspec.json.encode(_plain_fields(asked))
    return Plain(type(asked).__name__, msgspec.json.decode(sent))


def typed(sent: Plain, base: Any) -> Any:
    """Return the view or query, if it is a `base` whose fields have their annotated types.

    Ranges and shapes are for its `fits` to check.
    """
    kind = Portable.named.get(sent.name)
    if kind is None or not issubclass(kind, base) or not is_dataclass(kind):
        raise ProtocolError("a query of a kind that this site does not know")
    try:
        return _typed_fields(sent.fields, kind)
    except InputError as error:
        raise ProtocolError(f"parameters that cannot be used: {str(error)[:300]}") from None
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise ProtocolError("a query with a field of the wrong type") from None


def _plain_fields(value: Any) -> dict[str, Any]:
    return {each.name: _plain_value(getattr(value, each.name)) for each in fields(value)}


def _plain_value(value: Any) -> Any:
    if isinstance(value, Portable):
        value = plain(value)
    return msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())


def _typed_fields(given: dict[str, Any], kind: Any) -> Any:
    hints = get_type_hints(kind, include_extras=True)
    return kind(**{name: _typed_value(value, hints[name]) for name, value in given.items()})


def _typed_value(value: Any, hint: Any) -> Any:
    kind = get_origin(hint) or hint
    if isinstance(kind, type) and issubclass(kind, Portable):
        return typed(msgspec.convert(value, Plain), kind)
    if isinstance(kind, type) and issubclass(kind, Spec):  # It checks its own options.
        return kind(**value)
    return msgspec.convert(value, hint, dec_hook=_array)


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
