"""Telling a saved result from data, and opening it."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec

from veilmine.errors import InputError
from veilmine.guarantee.privacy import Guarantee, Privacy
from veilmine.io.locations.formats import format_of, is_gzipped
from veilmine.io.locations.paths import is_stream, paths_of

T = TypeVar("T")
Saved: TypeAlias = Mapping[str, msgspec.Raw]
"""The keys of a result's JSON, each with its value still encoded."""

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1.000001)]

MAX_BYTES = 1 << 30
_KEYS = ({"rules", "min_support"}, {"itemsets", "min_support"}, {"patterns", "parameters"})
_START = re.compile(
    rb'\s*\{\s*"(format":|rows":\s*\d+,\s*"(method|weighted)|windows":\s*\w+,\s*"(privacy_l|cover|series))'
)


def saved_result(source: Any) -> Saved | None:
    """What `-o` wrote to the one JSON file that `source` names; None if it is anything else."""
    paths = paths_of(source) or []
    if len(paths) != 1 or format_of(paths[0]) != "json" or is_stream(paths[0]):
        return None
    try:
        with gzip.open(paths[0]) if is_gzipped(paths[0]) else Path(paths[0]).open("rb") as file:
            content = file.read(MAX_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
    except (OSError, EOFError, zlib.error):
        return None  # The reader of data says what is wrong with the file.
    try:
        saved = split_keys(content)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if not _START.match(content):
            return None
        fault = "is over 1 GB" if len(content) > MAX_BYTES else "is damaged or cut short"
        raise InputError(f"The result {paths[0]} {fault}. Write it again with -o.") from None
    return saved if any(keys <= saved.keys() for keys in _KEYS) else None


def split_keys(content: bytes) -> Saved:
    """The keys of a JSON object."""
    return msgspec.json.decode(content, type=dict[str, msgspec.Raw])


def decoded(saved: Saved, kind: type[T]) -> T:
    """The keys that `kind` names. Others are ignored, so that later releases' results open."""
    return msgspec.json.decode(msgspec.json.encode(saved), type=kind)


def privacy_of(stated: Guarantee | None) -> Privacy | None:
    """The value of a result's `guarantee`."""
    return None if stated is None else Privacy.from_dict(stated)


@contextmanager
def refusing_damage(name: str | None) -> Iterator[None]:
    """Turn a key of the wrong type or size into an `InputError` that names the file."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"Cannot make a page of {name or 'this result'}, which is damaged: "
            f"{str(error)[:300].rstrip('.')}."
        ) from None
