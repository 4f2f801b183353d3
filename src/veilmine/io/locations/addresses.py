"""Database addresses, connections and cursors as a caller's `data`. No heavy package is loaded."""

import os
import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import unquote

from veilmine.errors import InputError
from veilmine.io.locations.formats import format_of

_SQLITE_EXTENSIONS = ("db", "db3", "sqlite", "sqlite3")
# SQLAlchemy adds its driver to the scheme, and `Path` leaves one slash of several.
_SQLITE = re.compile(r"sqlite3?(?:\+\w+)?:(?:///|//|/)?(.*)", re.IGNORECASE | re.DOTALL)
_POSTGRESQL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://?(.*)", re.IGNORECASE | re.DOTALL)
_MAY_HOLD_PASSWORD = re.compile(
    r"^(?![a-z]:[\\/]).*:.*@ | (password|pwd)\s*= | ^\W*(jdbc:|postgres(ql)?(:|//))"
    r"| ^\W*(?!https?:)[a-z][\w+]+:/ | ^(host|dbname)\s*=\S*\s",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_FORMS = (
    "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE or sqlite:///FILE. In a password, "
    "write @ as %40, / as %2F, % as %25 and a space as %20, or set PGPASSWORD instead."
)
BAD_ADDRESS = f"Cannot read this address, which is not shown as it may hold a password. {_FORMS}"


class Address(str):
    """A database among the paths. As text it is its name in messages, which holds no password."""

    kind: Literal["sqlite", "postgresql"]
    target: str
    """The file, or the URI with its password: for the driver alone."""

    @classmethod
    def of(cls, name: str, kind: Literal["sqlite", "postgresql"], target: str) -> Self:
        address = cls(name)
        address.kind, address.target = kind, target
        return address


def as_address(path: str) -> str:
    """An `Address` if `path` names a database, and else `path`. A mistyped address is refused."""
    if isinstance(path, Address):
        return path
    if os.path.exists(path):  # noqa: PTH110 (`Path` raises for a long text.)
        return Address.of(path, "sqlite", path) if _is_sqlite_file(path) else path
    if found := _POSTGRESQL.fullmatch(path.strip()):
        # The driver would take the end of such a password for a host, and look it up.
        if re.search("[@/].*@", re.sub(r"\?\w+=.*", "", found[1], flags=re.DOTALL), re.DOTALL):
            raise InputError(BAD_ADDRESS)
        return Address.of("the PostgreSQL database", "postgresql", f"postgresql://{found[1]}")
    found = _SQLITE.fullmatch(path.strip())
    if _MAY_HOLD_PASSWORD.search(found[1] if found else path):
        raise InputError(BAD_ADDRESS)
    if found:
        file = found[1] if os.path.exists(found[1]) else unquote(found[1])  # noqa: PTH110
        return Address.of(file, "sqlite", file)
    return path


def _is_sqlite_file(path: str) -> bool:
    """Whether a file is SQLite's by its first bytes, as text files of baskets are named .db too."""
    if format_of(path) not in _SQLITE_EXTENSIONS:
        return False
    if not (Path(path).is_file() and os.access(path, os.R_OK)):
        return False
    with Path(path).open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def is_cursor(data: object) -> bool:
    """Whether `data` is a DB-API cursor that is not also a frame."""
    if not hasattr(type(data), "fetchmany") or hasattr(type(data), "__arrow_c_stream__"):
        return False
    return "description" in dir(data)


def is_connection(data: object) -> bool:
    """Whether `data` is a DB-API connection that is not also a cursor."""
    return hasattr(type(data), "cursor") and hasattr(type(data), "commit") and not is_cursor(data)


def is_database(data: object) -> bool:
    """Whether `data` is an `Address`, a connection or a cursor."""
    return isinstance(data, Address) or is_cursor(data) or is_connection(data)
