"""The saved result: one JSON document for every kind, and the one reader of it."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec

from veilmine._runtime.documents import Fields, ForeignError, Format
from veilmine.errors import as_written
from veilmine.io.locations.formats import format_of, is_gzipped
from veilmine.io.locations.paths import is_stream, paths_of

T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1.000001)]

_START = re.compile(
    rb'\s*\{\s*"(format":\s*"veilmine-result|rows":\s*\d+,\s*"(method|weighted)'
    rb'|windows":\s*\w+,\s*"(privacy_l|cover|series))'
)


class _Common(msgspec.Struct):
    kind: str
    guarantee: dict[str, Any] | None = None
    sites: list[str] = []


def _untagged_kind(keys: Mapping[str, Any]) -> str | None:
    """The kind of a document of version 1, which had no tag."""
    if "patterns" in keys and "parameters" in keys:
        return "shapes" if "coverage" in keys else "motifs"
    listed = [noun for noun in ("itemsets", "rules") if noun in keys]
    return listed[0] if len(listed) == 1 else None


def _decode(content: bytes) -> Any:
    try:
        document = msgspec.json.decode(content, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError):
        if not content.lstrip().startswith(b"{"):
            raise ForeignError from None
        raise ValueError("it is cut short, or is not valid JSON") from None
    if "format" in document or not (kind := _untagged_kind(document)):
        return document
    return {**document, "format": RESULT.tag, "version": 1, "kind": kind}


RESULT: Format[Fields] = Format(
    dict[str, Any],
    "result",
    "veilmine-result",
    version=2,
    upgrades={1: dict},
    limit=1 << 30,
    decode=_decode,
    damaged="The result {path} is damaged: {why}.",
)


def is_result_file(source: Any) -> bool:
    """Whether `source` names one JSON file that `-o` wrote, and not one of data."""
    paths = paths_of(source) or []
    if len(paths) != 1 or format_of(paths[0]) != "json" or is_stream(paths[0]):
        return False
    try:
        if _START.match(_content(paths[0], 1000)):
            return True
        keys = msgspec.json.decode(_content(paths[0]), type=dict[str, msgspec.Raw])
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):
        return False  # The reader of data says what is wrong with the file.
    tagged = bytes(keys.get("format", b"")) == b'"veilmine-result"'
    return tagged or bool(_untagged_kind(keys) and keys.keys() & {"min_support", "parameters"})


def read_result(
    source: str | os.PathLike[str] | Mapping[str, Any], restore: Callable[[Fields], T]
) -> T:
    """What `restore` makes of the fields of a file, or of a `to_dict()`.

    The types of their `kind`, `guarantee` and `sites` are checked. Any fault gives an `InputError`.
    """
    name = "that was given" if isinstance(source, Mapping) else source
    fix = "Write it again with `-o RESULT.json`."
    with RESULT.explain_errors(name, fix=fix, create="Save one with `-o RESULT.json`."), _faults():
        content = msgspec.json.encode(source) if isinstance(source, Mapping) else _content(source)
        fields = RESULT.parse(content)
        return restore({**fields, "guarantee": msgspec.convert(fields, _Common).guarantee})


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"it lacks `{error.args[0]}`") from None
    except (msgspec.MsgspecError, TypeError, ArithmeticError) as error:
        raise ValueError(as_written(error)[:300].rstrip(".")) from None


def _content(path: str | os.PathLike[str], most: int = RESULT.limit + 1) -> bytes:
    try:
        with gzip.open(path) if is_gzipped(path) else Path(path).open("rb") as file:
            return file.read(most).removeprefix(b"\xef\xbb\xbf")
    except (EOFError, zlib.error):
        raise ValueError("it is cut short") from None


def stored(record: Any, *, but: tuple[str, ...] = ()) -> Fields:
    """The fields of a dataclass or named tuple as plain values, `but` those that are named."""

    def plain(value: Any) -> Any:
        if hasattr(value, "to_dict"):
            return value.to_dict()
        if _is_record(type(value)):
            return stored(value)
        if not isinstance(value, tuple):
            return value
        return list(value) if value and isinstance(value[0], float) else [*map(plain, value)]

    return {
        name: plain(getattr(record, name)) for name in _hints(record.__class__) if name not in but
    }


def restored(kind: type[T], saved: Any, **given: Any) -> T:
    """The inverse of `stored`: each field that is not `given` is checked against its annotation."""
    saved = msgspec.convert(saved, dict[str, Any])
    hints = {name: hint for name, hint in _hints(cast(Any, kind)).items() if name not in given}
    own = {name: _restored(hint, saved[name]) for name, hint in hints.items() if name in saved}
    return kind(**own, **given)


def _restored(hint: Any, saved: Any) -> Any:
    inner = [each for each in get_args(hint) if each is not NoneType]
    if get_origin(hint) in (UnionType, Union) and len(inner) == 1:
        return None if saved is None else _restored(inner[0], saved)
    if get_origin(hint) is tuple and _is_record(inner[0]):
        return tuple(restored(inner[0], each) for each in msgspec.convert(saved, list[Any]))
    return restored(hint, saved) if _is_record(hint) else msgspec.convert(saved, hint)


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_asdict")


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {
        name: hint
        for name, hint in hints.items()
        if name[0] != "_" and get_origin(hint) is not ClassVar
    }
