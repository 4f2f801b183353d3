"""Versioned documents: check the format and version, upgrade an older one, and validate it.

Each stored format, and the wire, has a `Format` of its own, so its version can rise alone.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import msgspec

from veilmine.errors import InputError

MAX_BYTES = 1 << 22

T = TypeVar("T")
Fields = dict[str, Any]


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable struct that is validated field by field, and refuses unknown fields."""


class ForeignError(ValueError):
    """The content is of another format."""


class NewerError(ValueError):
    """The document was written by a later Veilmine."""


@dataclass
class Format(Generic[T]):
    """One kind of document, its current version, and the upgrades that lead there.

    Attributes:
        kind: The type of the current version's fields, without `format` and `version`.
        noun: What errors call the document.
        tag: The value of its `format` key, if it has one.
        upgrades: For each older version, the function that gives the fields of the next one.
        limit: The most bytes that it may have.
        decode: Turns bytes into plain values.
        verify: Checks the document as it was stored, before any upgrade; raises `ValueError`.
        damaged: The error for a damaged file, with `{path}` and `{why}` to fill in.
    """

    kind: type[T]
    noun: str
    tag: str | None = None
    version: int = 1
    upgrades: Mapping[int, Callable[[Fields], Fields]] = field(default_factory=dict)
    limit: int = MAX_BYTES
    decode: Callable[[bytes], Any] = json.loads
    verify: Callable[[Fields], None] = lambda document: None
    damaged: str = "Cannot use {path}: {why}."

    def parse(self, content: bytes) -> T:
        """Return the document, upgraded, or raise a `ValueError` whose text is safe to show."""
        if len(content) > self.limit:
            raise ValueError(f"it is over {self.limit >> 20} MB")
        try:
            fields = msgspec.convert(self.decode(content.removeprefix(b"\xef\xbb\xbf")), Fields)
            return msgspec.convert(self._upgrade(fields), self.kind)
        except (ForeignError, NewerError):
            raise
        except (msgspec.DecodeError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise ValueError(repr(str(error)[:300])[1:-1][:300].rstrip(".")) from None

    @contextmanager
    def explain_errors(
        self, path: str | os.PathLike[str], *, fix: str, create: str = ""
    ) -> Iterator[None]:
        """Turn the block's errors into an `InputError`: unreadable, foreign, newer or damaged.

        `fix` says what to do about damage, and `create` how to get such a file.
        """
        try:
            yield
        except OSError as error:
            cause = f"Cannot read the {self.noun} {path}: {error.strerror}."
            raise InputError(f"{cause} Check the path. {create}".strip()) from None
        except ForeignError:
            raise InputError(f"{path} is not a Veilmine {self.noun}. {create or fix}") from None
        except NewerError as error:
            raise InputError(f"Cannot use {path}: {error}. Upgrade Veilmine.") from None
        except ValueError as error:
            raise InputError(f"{self.damaged.format(path=path, why=error)} {fix}") from None

    def _upgrade(self, document: Fields) -> Fields:
        if document.get("format") != self.tag:
            raise ForeignError(f"it is not a Veilmine {self.noun}")
        if type(version := document.get("version")) is not int or not 0 < version < 2**31:
            raise ValueError("it has no valid `version`")
        mismatch = (
            f"it has format version {version}, and this Veilmine reads version {self.version}"
        )
        if version > self.version:
            raise NewerError(mismatch)
        self.verify(document)
        fields = {key: value for key, value in document.items() if key not in ("format", "version")}
        for older in range(version, self.version):
            if older not in self.upgrades:
                raise ValueError(mismatch)
            fields = self.upgrades[older](fields)
        return fields
