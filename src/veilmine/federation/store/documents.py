"""The versioned, typed and bounded documents in a site's folder and in its messages."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from veilmine._runtime.atomic import atomic_write
from veilmine.errors import InputError
from veilmine.io.output.escaping import escape_controls

VERSION = 1
MAX_BYTES = 1 << 22

# A name is also a file's name, and an entry in a list with commas.
_NAME = r"\A\w(?:[\w .-]{0,48}\w)?\Z"
Name = Annotated[str, msgspec.Meta(pattern=_NAME)]
Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Label = Annotated[str, msgspec.Meta(max_length=200)]

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Immutable, and checked field by field when it is decoded."""


class Document(Record, frozen=True, kw_only=True, tag_field="format"):
    """A record that is a file of its own. A subclass's tag names its format."""

    version: int = VERSION


class _Versioned(msgspec.Struct):
    version: int = VERSION


def checked_name(what: str, name: object) -> str:
    if isinstance(name, str) and re.match(_NAME, name):
        return name
    raise InputError(
        f"The name of a {what} is up to 50 letters and digits, with spaces, dots or hyphens "
        f"between them, not {name!r:.80}."
    )


def parse(content: bytes, kind: type[T], *, syntax: Any = msgspec.json) -> T:
    """The document in `content`, or a `ValueError` that says what is wrong with it."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        if (version := syntax.decode(content, type=_Versioned).version) == VERSION:
            document: T = syntax.decode(content, type=kind)
            return document
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ValueError(escape_controls(str(error)[:1000])[:300].rstrip(".")) from None
    raise ValueError(f"it has format version {version}, and this Veilmine reads version {VERSION}")


def read(path: str | os.PathLike[str], kind: type[T], *, fix: str, syntax: Any = msgspec.json) -> T:
    try:
        with Path(path).open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), kind, syntax=syntax)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(f"Cannot use {path}: {error}. {fix}") from None


def write(path: Path, document: Document, *, private: bool = True) -> None:
    content = msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} would be over its limit of {MAX_BYTES >> 20} MB.")
    with atomic_write(path, private=private) as file:
        file.write(content)
