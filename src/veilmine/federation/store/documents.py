"""Reading and writing the documents in a site's folder, and the types of their fields."""

import os
import re
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from veilmine._runtime.atomic import atomic_write
from veilmine._runtime.documents import Format
from veilmine.errors import InputError

# A name is also a file's name, and an entry in a list with commas.
_NAME = r"\A\w(?:[\w .-]{0,48}\w)?\Z"
Name = Annotated[str, msgspec.Meta(pattern=_NAME)]
Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Label = Annotated[str, msgspec.Meta(max_length=200)]

T = TypeVar("T")


def checked_name(what: str, name: object) -> str:
    if isinstance(name, str) and re.match(_NAME, name):
        return name
    raise InputError(
        f"The name of a {what} is up to 50 letters and digits, with spaces, dots or hyphens "
        f"between them, not {name!r:.80}."
    )


def read(path: str | os.PathLike[str], format: Format[T], *, fix: str) -> T:
    """Return the document in a file. `fix` tells the owner what to do if it is damaged."""
    with format.explain_errors(path, fix=fix), Path(path).open("rb") as file:
        return format.parse(file.read(format.limit + 1))


def write(path: Path, format: Format[T], document: T, *, private: bool = True) -> None:
    """Write a document atomically, as JSON at the format's current version."""
    fields = {"format": format.tag, **msgspec.to_builtins(document), "version": format.version}
    content = msgspec.json.format(msgspec.json.encode(fields), indent=1) + b"\n"
    if len(content) > format.limit:
        raise InputError(f"{path} would be over its limit of {format.limit >> 20} MB.")
    with atomic_write(path, private=private) as file:
        file.write(content)
