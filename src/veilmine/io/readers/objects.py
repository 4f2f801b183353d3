"""Python objects and typed values as text: one spelling a number, and never a `repr`."""

import io
import numbers
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError
from veilmine.io.cells import has_bytes, text_array
from veilmine.io.times.scales import duration_texts

_MOST_DIGITS = 40


def is_collection(value: object) -> bool:
    single = str | bytes | bytearray | io.IOBase
    return isinstance(value, Iterable) and not isinstance(value, single)


def is_basket(value: object) -> bool:
    """Whether a value is a list, set, array or any other collection of items, but no dict."""
    return is_collection(value) and not isinstance(value, Mapping) and getattr(value, "ndim", 1) > 0


def canonical_number(written: str) -> str:
    """The one spelling of a number: `1.0` and `1e0` are `1`, and `2.50` is `2.5`."""
    if "e" not in written and "E" not in written:
        plain = written.rstrip("0").removesuffix(".") if "." in written else written
        return {"-0": "0", "Infinity": "inf", "-Infinity": "-inf"}.get(plain, plain)
    if len(written.lower().rpartition("e")[2]) > 4:
        return written
    number = Decimal(written)
    return (
        canonical_number(f"{number:f}") if abs(number.adjusted()) < _MOST_DIGITS else f"{number:e}"
    )


def cell_text(value: object) -> str:
    """A value as text; empty for None and for the missing values of NumPy and pandas."""
    if isinstance(value, str):
        return value
    if isinstance(value, pa.Scalar):
        return cell_text(value.as_py())
    if isinstance(value, np.ndarray) and not value.ndim:
        return "" if np.ma.is_masked(value) else cell_text(value[()])
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeError:
            raise InputError("A value holds bytes that are not text.") from None
    if value is None or (text := str(value)) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return canonical_number(text)
    if isinstance(value, numbers.Number):
        is_fraction = isinstance(value, numbers.Rational) and "/" in text
        return cell_text(float(value)) if is_fraction else text  # type: ignore[arg-type]
    if is_collection(value) or type(value).__str__ is object.__str__:
        raise InputError(
            f"A value of type {type(value).__name__} is not a single text, number or date. "
            "Convert it to text."
        )
    return text


def any_text(value: object) -> str:
    """`cell_text` for a private run, where no value is an error: what has no text is U+FFFD."""
    if type(value) is str:
        return value
    try:
        return value.decode(errors="replace") if isinstance(value, bytes) else cell_text(value)
    except Exception:  # Such as an integer of 5,000 digits, or an object with no text of its own.
        return "\ufffd"


def texts_of(values: pa.Array) -> pa.Array:
    """Typed values as they are written in items, which is how `cell_text` spells them."""
    if pa.types.is_boolean(values.type):
        return text_array(["False", "True"]).take(values.cast(pa.uint8()))
    if pa.types.is_duration(values.type):
        return duration_texts(values)
    texts = values.cast(pa.string())
    if not pa.types.is_floating(values.type) and not pa.types.is_decimal(values.type):
        return texts
    texts = pc.replace_substring_regex(texts, r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2")
    odd = pc.match_substring_regex(texts, "[eE]|^-0$")
    plain = list(map(canonical_number, texts.filter(odd).to_pylist()))
    return pc.replace_with_mask(texts, odd, text_array(plain)) if plain else texts


def item_names(basket: object) -> list[str]:
    """The text of each item of a basket."""
    if not isinstance(basket, Iterable) or not is_collection(basket):
        raise InputError(f"Each basket must be a list, set or tuple, not {basket!r:.60}.")
    texts = list(map(cell_text, basket))
    # The order of a set of strings changes from run to run.
    return sorted(texts) if isinstance(basket, set | frozenset) else texts


def any_names(basket: Any) -> list[str]:
    """`item_names` for a private run: what is no collection has none."""
    try:
        return list(map(any_text, basket)) if is_collection(basket) else []
    except Exception:  # Such as an array of no dimensions.
        return []


def id_texts(column: pa.Array) -> pa.Array:
    """Ids as they are compared: as written, except that `7.0` is `7`."""
    if pa.types.is_dictionary(column.type):
        return id_texts(column.dictionary).take(column.indices)
    texts = texts_of(column) if pa.types.is_floating(column.type) else column.cast(pa.string())
    if not has_bytes(texts, b".0"):
        return texts
    return pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1")
