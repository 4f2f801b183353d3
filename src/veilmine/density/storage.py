"""The model file: a ZIP archive of one JSON document and two arrays of plain numbers."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from veilmine._runtime.atomic import atomic_write
from veilmine.data.binning import Bins, Spread
from veilmine.data.domain import Column, Domain
from veilmine.density.density import Density
from veilmine.density.settings import Settings
from veilmine.density.soundness import require, require_sound
from veilmine.density.trees import Tree
from veilmine.errors import InputError
from veilmine.io.arrow import starts_of

FORMAT = "veilmine-model"
VERSION = 1
MAX_DOCUMENT_BYTES = 1 << 27
MAX_ARRAY_BYTES = 1 << 31

_DOCUMENT, _NODES, _COUNTS = "model.json", "nodes.int32", "counts.float64"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True, eq=False)
class StoredModel:
    """All that a model file holds."""

    density: Density
    settings: Settings
    seen: int
    left_out: tuple[str, ...]
    guarantee: Mapping[str, Any] | None


def is_model_file(path: object) -> bool:
    """Whether `path` names a model, by its extension or else by its first bytes."""
    if not isinstance(path, str | os.PathLike):
        return False
    file = Path(path)
    if file.suffix.lower() == ".vmine":
        return True
    try:
        return file.is_file() and _starts_as_model(file)
    except OSError:
        return False


def write_model(stored: StoredModel, path: str | os.PathLike[str]) -> None:
    density = stored.density
    trees = [tree for chain in density.chains for tree in chain]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "guarantee": stored.guarantee,
        "settings": asdict(stored.settings),
        "seen": stored.seen,
        "left_out": stored.left_out,
        "rows": density.rows,
        "shrinkage": density.shrinkage,
        "pseudocount": density.pseudocount,
        "baskets": density.domain.baskets,
        "columns": [_column_document(column) for column in density.domain.columns],
        "unmodelled": dict(density.unmodelled),
        "weights": density.weights.tolist(),
        "chains": [[[int(tree.target), len(tree.counts)] for tree in c] for c in density.chains],
    }
    nodes = np.hstack([[tree.column, tree.value, tree.child] for tree in trees])
    members = {
        _DOCUMENT: json.dumps(document, allow_nan=False).encode(),
        _NODES: nodes.astype("<i4").tobytes(),
        _COUNTS: np.concatenate([tree.counts.ravel() for tree in trees]).astype("<f8").tobytes(),
    }
    if len(members[_DOCUMENT]) > MAX_DOCUMENT_BYTES or len(members[_COUNTS]) >= MAX_ARRAY_BYTES:
        raise InputError("The model is too large for a file. Use fewer --chains or --columns.")
    with atomic_write(path, private=True) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 3)


def read_model(path: str | os.PathLike[str]) -> StoredModel:
    try:
        recognised = _starts_as_model(Path(path))
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    if not recognised:
        raise InputError(f"{path} is not a Veilmine model. Make one with `veilmine learn`.")
    try:
        with zipfile.ZipFile(path) as archive:
            document = json.loads(_member(archive, _DOCUMENT, MAX_DOCUMENT_BYTES))
            require(document["format"] == FORMAT and document["version"] >= 1, "unknown format")
            if (version := document["version"]) <= VERSION:
                return _stored(document, archive)
    except _DAMAGE as error:
        raise InputError(
            f"The model {path} is damaged ({str(error)[:200] or type(error).__name__}). "
            "Restore it from a copy, or learn it again."
        ) from None
    raise InputError(
        f"The model {path} has format version {version}, and this Veilmine reads up to {VERSION}. "
        "Upgrade Veilmine."
    )


def _starts_as_model(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(30 + len(_DOCUMENT))
    return head.startswith(b"PK\x03\x04") and head.endswith(_DOCUMENT.encode())


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    info = archive.getinfo(name)
    require(info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "unknown compression")
    require(info.file_size <= min(limit, MAX_ARRAY_BYTES), f"{name} is too large")
    with archive.open(info) as member:
        return member.read(info.file_size + 1)


def _stored(document: dict[str, Any], archive: zipfile.ZipFile) -> StoredModel:
    domain = Domain(tuple(map(_column, document["columns"])), bool(document["baskets"]))
    shapes = [
        (target, leaves, domain.sizes[target])
        for chain in document["chains"]
        for target, leaves in chain
    ]
    require(all(type(leaves) is int and leaves > 0 for _, leaves, _ in shapes), "bad tree sizes")
    node_starts = starts_of([2 * leaves - 1 for _, leaves, _ in shapes])
    count_starts = starts_of([leaves * size for _, leaves, size in shapes])
    nodes = np.frombuffer(_member(archive, _NODES, 12 * int(node_starts[-1])), "<i4")
    counts = np.frombuffer(_member(archive, _COUNTS, 8 * int(count_starts[-1])), "<f8")
    nodes = nodes.astype(np.int32).reshape(3, node_starts[-1])
    counts = counts.astype(np.float64).reshape(count_starts[-1])
    trees = (
        Tree(
            target,
            nodes[0, node_starts[at] : node_starts[at + 1]],
            nodes[1, node_starts[at] : node_starts[at + 1]],
            nodes[2, node_starts[at] : node_starts[at + 1]],
            counts[count_starts[at] : count_starts[at + 1]].reshape(leaves, size),
        )
        for at, (target, leaves, size) in enumerate(shapes)
    )
    density = Density(
        domain,
        tuple(tuple(next(trees) for _ in chain) for chain in document["chains"]),
        np.array(document["weights"], np.float64),
        float(document["rows"]),
        float(document["shrinkage"]),
        float(document["pseudocount"]),
        {item: float(count) for item, count in document["unmodelled"].items()},
    )
    require_sound(density)
    guarantee, seen = document["guarantee"], document["seen"]
    require(type(seen) is int and seen > 0, "bad row count")
    if guarantee is not None:
        require(all(type(guarantee[key]) is str for key in ("kind", "summary")), "bad guarantee")
    settings = Settings(**document["settings"])
    return StoredModel(density, settings, seen, _texts(document["left_out"]), guarantee)


def _column_document(column: Column) -> dict[str, Any]:
    document: dict[str, Any] = {"name": column.name, "categories": column.categories}
    if column.closed:
        document["closed"] = True
    if column.bins is not None:
        spread = column.bins.spread
        document["bins"] = {
            "edges": column.bins.edges,
            "knots": spread.knots.tolist(),
            "below": spread.below.tolist(),
            "whole": spread.whole,
        }
    return document


def _column(document: dict[str, Any]) -> Column:
    bins = None
    if (cut := document.get("bins")) is not None:
        knots, below = (np.array(cut[key], np.float64) for key in ("knots", "below"))
        bins = Bins(tuple(map(float, cut["edges"])), Spread(knots, below, bool(cut["whole"])))
    (name,) = _texts([document["name"]])
    return Column(name, _texts(document["categories"]), bins, bool(document.get("closed")))


def _texts(values: Any) -> tuple[str, ...]:
    require(type(values) is list and all(type(value) is str for value in values), "bad label")
    "".join(values).encode()  # JSON can spell half of a character.
    return tuple(values)
