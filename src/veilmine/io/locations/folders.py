"""The data files that a folder or a wildcard pattern stands for, and their Hive partitions."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from veilmine.errors import InputError
from veilmine.io.locations.formats import format_of

_WILDCARD = re.compile(r"[*?[]")
_BOOKKEEPING = re.compile(r"\..*|_[^=]*|~\$.*|.*(\.lock|\.crc|\.tmp|~)", re.IGNORECASE)
_COMPANION = re.compile(
    r"(readme|licen[cs]e)(\.\w+)?|thumbs\.db|desktop\.ini"
    r"|.*\.(md|pdf|docx?|html?|png|jpe?g|svg|log|py|r|do|sas|sps|sas7bcat|vmine)",
    re.IGNORECASE,
)
_VERSIONED = {"Delta Lake": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
"""Tables whose log says which rows of their files count, each with what marks its folder."""
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_pattern(path: str) -> bool:
    """Whether `path` has a wildcard, and is not simply what a file is called."""
    return bool(_WILDCARD.search(path)) and not os.path.lexists(path)


def files_in(path: str) -> list[str]:
    """The data files of a folder, or those that match a pattern, sorted; else `path` itself."""
    try:
        if is_pattern(path):
            found = list(_matches(Path(path)))
            _refuse_versioned(found)
            if not found:
                raise InputError(f"Cannot read {path[:500]}: no file matches. Check the path.")
        elif os.path.isdir(path):  # noqa: PTH112 (`Path` raises for a long text.)
            found = _folder_files(Path(path))
        else:
            _refuse_versioned([Path(path)])
            return [path]
    except OSError as error:
        where = str(error.filename or path)[:500]
        raise InputError(f"Cannot read {where}: {error.strerror}. Check the path.") from None
    return [str(file) for file in sorted(set(found), key=lambda file: file.parts)]


def partition_of(path: str) -> dict[str, str]:
    """The columns that the folders right above a file state, as in `year=2024/`; all are text."""
    found: list[tuple[str, str]] = []
    file = Path(os.path.normpath(Path(path).absolute()))
    for folder in file.parents if file.is_file() else ():
        name, equals, value = folder.name.partition("=")
        if not (name.strip() and equals):
            break
        found.append((unquote(name).strip(), "" if value == _HIVE_NULL else unquote(value)))
    return dict(reversed(found))


def _matches(pattern: Path) -> Iterator[Path]:
    # A folder that exists is taken literally, whatever brackets its name has.
    base = next((each for each in pattern.parents if each.is_dir()), Path())
    try:
        matches = list(base.glob(str(pattern.relative_to(base))))
    except (ValueError, NotImplementedError):  # Such as `a**b`, or a drive that is not there.
        return
    for match in matches:
        if not any(map(_BOOKKEEPING.fullmatch, match.relative_to(base).parts)):
            yield from _walk(match, set()) if match.is_dir() else [match]


def _folder_files(folder: Path) -> list[Path]:
    files = list(_walk(folder, set()))
    _refuse_versioned(files)
    formats = sorted({format_of(file) for file in files})
    if not files:
        raise InputError(f"{str(folder)!r} is a folder with no data file in it. Check the path.")
    if len(formats) > 1:
        raise InputError(
            f"{str(folder)!r} is a folder with files of several formats "
            f"({', '.join(each or 'no extension' for each in formats[:10])}). "
            f'Name one, as in "{folder / "**" / f"*{files[0].suffix}"}".'
        )
    return files


def _refuse_versioned(files: Iterable[Path]) -> None:
    """Refuse the data files of a `_VERSIONED` table, however they were reached."""
    stored = [os.path.realpath(file) for file in files if format_of(file) == "parquet"]
    for folder in sorted({folder for file in stored for folder in Path(file).parents}):
        for kind, mark in _VERSIONED.items():
            if any(folder.glob(mark)):
                raise InputError(
                    f"{folder} is a table of {kind}, whose files also hold deleted rows. Export "
                    "it to another folder, or pass the frame that its own library reads."
                )


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # A link may lead back up.
        return
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if _BOOKKEEPING.fullmatch(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry, seen)
        elif not _COMPANION.fullmatch(entry.name):
            yield entry
