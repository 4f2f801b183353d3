"""The guard on every file that a command or `save` writes, so that no file or result is lost."""

import gzip
import json
import os
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from veilmine.errors import InputError, has_cost, note_cost
from veilmine.guarantee.privacy import Privacy
from veilmine.io.locations.formats import check_writable, is_gzipped
from veilmine.io.locations.paths import STANDARD_INPUT, paths_of

_Path = str | os.PathLike[str]
_MOST_OF_A_DOCUMENT = 1 << 28
_PAID_FOR = "fields", "itemsets", "rules", "patterns", "sequences"
"""Keys that `inspect` and `audit` lack, whose JSON only quotes a guarantee."""


class Derived:
    """A model or result that knows the files it was made from, so that `save` can spare them."""

    _inputs: tuple[str, ...] = ()

    def _made_from(self, sources: Iterable[object]) -> None:
        vars(self)["_inputs"] = tuple(dict.fromkeys([*self._inputs, *input_files(sources)]))


def input_files(sources: Iterable[object]) -> Iterator[str]:
    """The files behind paths, folders, patterns and addresses, and behind `Derived` objects."""
    for source in sources:
        if isinstance(source, Derived):
            yield from source._inputs
            continue
        with suppress(InputError, ValueError):  # Reading it says what is wrong.
            for path in paths_of(source) or ():
                yield path if path == STANDARD_INPUT else os.path.abspath(path)  # noqa: PTH100


def check_output(
    path: _Path,
    inputs: Iterable[str] = (),
    *,
    release: bool = False,
    protected: bool = False,
    force: bool = False,
) -> None:
    """Refuse to replace one of the `inputs`, a ledger, or what a budget may have paid for.

    The last gives way to `force`, and to its like: a release to another `release`, and a private
    result or schema to another that is `protected` by noise.
    """
    check_writable(path)
    if not (target := Path(path)).exists():
        return
    if _is_ledger(target):
        raise InputError(f"The result would overwrite the ledger {path}. Name another file.")
    if any(_is_same(target, each) for each in inputs):
        raise InputError(
            f"The result would overwrite {path}, which it is made from. Name another file."
        )
    fix = "and what would overwrite it is not. Name another file, or add `--force`."
    if not (release or force) and is_release(target):
        raise InputError(f"{path} is a release, {fix}")
    if not (protected or force) and _is_private_result(target):
        raise InputError(f"{path} is a differentially private result, {fix}")


def _is_same(target: Path, source: str) -> bool:
    with suppress(OSError, ValueError, AttributeError):  # It is no file, or no longer there.
        own = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else Path(source).stat()
        return os.path.samestat(target.stat(), own)
    return False


def _is_ledger(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return b'"veilmine-ledger"' in file.read(100)
    return False


def is_release(path: _Path, *, noisy: bool = False) -> bool:
    """Whether this is a model with a guarantee, in any version; if `noisy`, a private one."""
    with suppress(Exception), zipfile.ZipFile(path) as archive, archive.open("model.json") as file:
        stated = json.loads(file.read(_MOST_OF_A_DOCUMENT))["guarantee"]
        return stated is not None and (not noisy or Privacy.from_dict(stated).noisy)
    return False


def _is_private_result(path: Path) -> bool:
    """Whether this is the JSON of patterns or of a schema, with noise behind it."""
    with suppress(Exception), (gzip.open if is_gzipped(path) else open)(path, "rb") as file:
        if (start := file.read(1)) == b"{":
            content = start + file.read(_MOST_OF_A_DOCUMENT)
            keys = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
            noisy = Privacy.from_dict(msgspec.json.decode(keys["guarantee"])).noisy
            return noisy and not keys.keys().isdisjoint(_PAID_FOR)
    return False


def keep_on_failure(save: Callable[[str], object], suffix: str) -> None:
    """If the call has spent a budget and fails from here on, `save` what that bought, and say so.

    What is made of it later takes its place.
    """
    if has_cost():
        note_cost(_kept, partial(_kept, save, suffix))


def _kept(save: Callable[[str], object], suffix: str) -> str:
    for folder in (Path.cwd, tempfile.gettempdir, Path.home):
        path = None
        try:
            handle, path = tempfile.mkstemp(suffix, "veilmine-kept-", folder())
            os.close(handle)
            save(path)
            return f"The {'release' if suffix == '.vmine' else 'result'} is kept in {path}."
        except (InputError, OSError, RuntimeError):
            if path is not None:
                Path(path).unlink(missing_ok=True)
    return "The result could not be kept anywhere, and another run spends its budget again."
