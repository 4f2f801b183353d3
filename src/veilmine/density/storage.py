"""The model file: a ZIP archive of one JSON document and arrays of plain numbers.

Kernels check no bounds, so reading checks every index and count before a density is returned.
"""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from veilmine._runtime.arrays import starts_of
from veilmine._runtime.atomic import atomic_write
from veilmine._runtime.documents import ForeignError, Format, Record
from veilmine.data.binning import Bins, Spread
from veilmine.data.domain import MAX_CATEGORIES, MAX_COLUMNS, OTHER, Column, Domain
from veilmine.data.hierarchy import lineages_among
from veilmine.data.schema.document import read_schema
from veilmine.data.weights import WeightedRows
from veilmine.density.density import Density
from veilmine.density.fitted_baskets import StoredBaskets, restore_baskets, store_baskets
from veilmine.density.settings import MAX_CHAINS, Settings
from veilmine.density.trees import LEAF, Chain, Tree
from veilmine.density.uncertainty.measured_itemsets import MeasuredItemsets, StoredItemsets
from veilmine.density.uncertainty.measurements import Measurements, StoredMeasurements
from veilmine.density.uncertainty.replicates import Replicates, StoredReplicates
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy, guarantee_of
from veilmine.io.options import MAX_BINS
from veilmine.io.times.scales import Scale

MAX_ARRAY_BYTES = 1 << 31
_MAX_ROWS = 1e15

_DOCUMENT, _NODES, _COUNTS = "model.json", "nodes.int32", "counts.float64"
_UNCERTAINTY, _BASKETS, _MEASUREMENTS = "uncertainty.bin", "baskets.bin", "measurements.float64"
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_Amount = Annotated[float, Meta(ge=0, lt=_MAX_ROWS)]
_Count = Annotated[int, Meta(gt=0)]


class _Settings(Record, frozen=True):
    """`Settings` as stored. A default is what a file without that key means, and never changes."""

    chains: int = 4
    split: str = "gtest"
    weights: str = "equal"
    buffer_rows: int | None = None
    half_life: float | None = None
    min_support: float | None = None
    seed: int = 0
    bins: int | Literal["auto"] = 8
    cuts: dict[str, tuple[float, ...]] | None = None
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    spellings: dict[str, Any] | None = None
    row_weight: str | None = None
    lineages: tuple[tuple[str, ...], ...] = ()


class _Weighted(Struct):
    column: str
    rows: Annotated[float, Meta(gt=0, lt=_MAX_ROWS)]
    total: Annotated[float, Meta(gt=0, lt=1e120)]
    squares: Annotated[float, Meta(gt=0, lt=1e220)]


class _Bins(Struct, omit_defaults=True):
    edges: tuple[float, ...]
    knots: list[float]
    below: list[float]
    whole: bool
    apart: tuple[float, ...] = ()
    scale: Scale | None = None
    decimals: Annotated[int, msgspec.Meta(ge=0, le=15)] | None = None


class _Column(Struct, omit_defaults=True):
    name: str
    categories: tuple[str, ...]
    closed: bool = False
    bins: _Bins | None = None
    pooled: bool = False


class _Document(Struct):
    guarantee: dict[str, Any] | None
    settings: _Settings
    seen: _Count
    left_out: tuple[str, ...]
    rows: Annotated[float, Meta(ge=1e-3, lt=_MAX_ROWS)]
    shrinkage: _Amount
    pseudocount: _Amount
    baskets: bool
    columns: Annotated[list[_Column], Meta(min_length=1, max_length=MAX_COLUMNS)]
    unmodelled: dict[str, _Amount]
    weights: list[Annotated[float, Meta(ge=0, le=1)]]
    chains: Annotated[list[list[tuple[int, _Count]]], Meta(min_length=1, max_length=MAX_CHAINS)]
    uncertainty: StoredReplicates | StoredItemsets | None = None
    measurements: StoredMeasurements | None = None
    fitted_baskets: StoredBaskets | None = None
    weighted: _Weighted | None = None


_DAMAGED = "The model {path} is damaged ({why})."
MODEL = Format(
    _Document,
    "model",
    "veilmine-model",
    version=3,
    upgrades={1: dict, 2: dict},
    limit=1 << 27,
    damaged=_DAMAGED,
)


@dataclass(frozen=True, eq=False)
class StoredModel:
    """The contents of a model file."""

    density: Density
    settings: Settings
    seen: int
    left_out: tuple[str, ...]
    privacy: Privacy | None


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
    lineages = lineages_among(stored.settings.lineages, density.domain.names)
    settings = asdict(replace(stored.settings, lineages=lineages))
    settings = msgspec.to_builtins(msgspec.convert(settings, _Settings))
    document = {
        "format": MODEL.tag,
        "version": MODEL.version,
        "guarantee": guarantee_of(stored.privacy),
        "settings": settings,
        "seen": stored.seen,
        "left_out": stored.left_out,
        "rows": density.rows,
        "shrinkage": density.shrinkage,
        "pseudocount": density.pseudocount,
        "baskets": density.domain.baskets,
        "columns": msgspec.to_builtins(list(map(_store_column, density.domain.columns))),
        "unmodelled": dict(density.unmodelled),
        "weights": density.weights.tolist(),
        "chains": [[[int(tree.target), len(tree.counts)] for tree in c] for c in density.chains],
    }
    if density.weighted is not None:
        document["weighted"] = asdict(density.weighted)
    added = {}
    if isinstance(density.uncertainty, Replicates | MeasuredItemsets):
        described, added[_UNCERTAINTY] = density.uncertainty.store()
        document["uncertainty"] = msgspec.to_builtins(described)
    if density.measurements is not None:
        marginals, added[_MEASUREMENTS] = density.measurements.store()
        document["measurements"] = msgspec.to_builtins(marginals)
    if density.fitted_baskets is not None:
        sizes, added[_BASKETS] = store_baskets(density.fitted_baskets)
        document["fitted_baskets"] = msgspec.to_builtins(sizes)
    nodes = np.hstack([[tree.column, tree.value, tree.child] for tree in trees])
    members = {
        _DOCUMENT: json.dumps(document, allow_nan=False).encode(),
        _NODES: nodes.astype("<i4").tobytes(),
        _COUNTS: np.concatenate([tree.counts.ravel() for tree in trees]).astype("<f8").tobytes(),
        **added,
    }
    if len(members[_DOCUMENT]) > MODEL.limit or len(members[_COUNTS]) >= MAX_ARRAY_BYTES:
        raise InputError("The model is too large for a file. Use fewer `--chains` or `--columns`.")
    with atomic_write(path, private=True) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 3)


def read_model(path: str | os.PathLike[str]) -> StoredModel:
    """Read a model file, or raise an `InputError` that says it is damaged, foreign or newer."""
    fix, create = "Restore it from a copy, or learn it again.", "Make one with `veilmine learn`."
    with MODEL.explain_errors(path, fix=fix, create=create):
        if not _starts_as_model(Path(path)):
            raise ForeignError
        try:
            with zipfile.ZipFile(path) as archive:
                return _build_model(MODEL.parse(_member(archive, _DOCUMENT, MODEL.limit)), archive)
        except (*_ZIP_DAMAGE, ArithmeticError, LookupError, TypeError) as error:
            raise ValueError(str(error)[:200] or type(error).__name__) from None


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


def _build_model(document: _Document, archive: zipfile.ZipFile) -> StoredModel:
    domain = Domain(tuple(map(_build_column, document.columns)), document.baskets)
    shapes = [(at, leaves, domain.sizes[at]) for chain in document.chains for at, leaves in chain]
    node_starts = starts_of([2 * leaves - 1 for _, leaves, _ in shapes])
    count_starts = starts_of([leaves * size for _, leaves, size in shapes])
    nodes = np.frombuffer(_member(archive, _NODES, 12 * int(node_starts[-1])), "<i4")
    counts = np.frombuffer(_member(archive, _COUNTS, 8 * int(count_starts[-1])), "<f8")
    links = np.split(nodes.astype(np.int32).reshape(3, node_starts[-1]), node_starts[1:-1], axis=1)
    cells = np.split(counts.astype(np.float64).reshape(count_starts[-1]), count_starts[1:-1])
    trees = (
        Tree(target, link[0], link[1], link[2], cell.reshape(-1, size))
        for (target, _, size), link, cell in zip(shapes, links, cells, strict=True)
    )
    density = Density(
        domain,
        tuple(tuple(next(trees) for _ in chain) for chain in document.chains),
        np.array(document.weights, np.float64),
        document.rows,
        document.shrinkage,
        document.pseudocount,
        document.unmodelled,
        weighted=WeightedRows(*msgspec.structs.astuple(sums))
        if (sums := document.weighted)
        else None,
    )
    _check_density(density)
    if isinstance(own := document.uncertainty, StoredReplicates):
        content = _member(archive, _UNCERTAINTY, MODEL.limit)
        density = replace(density, uncertainty=Replicates.restore(own, content, domain))
    elif own is not None:
        content = _member(archive, _UNCERTAINTY, MODEL.limit)
        density = replace(density, uncertainty=MeasuredItemsets.restore(own, content, domain))
    if (marginals := document.measurements) is not None:
        content = _member(archive, _MEASUREMENTS, MODEL.limit)
        density = replace(density, measurements=Measurements.restore(marginals, content, domain))
    if (sizes := document.fitted_baskets) is not None:
        content = _member(archive, _BASKETS, sizes.size)
        density = replace(density, fitted_baskets=restore_baskets(sizes, content, domain))
    "".join(document.left_out).encode()  # JSON can spell half of a character.
    privacy = None if document.guarantee is None else Privacy.from_dict(document.guarantee)
    settings = Settings(**msgspec.structs.asdict(document.settings))
    agree = (settings.row_weight is None) == (density.weighted is None)
    require(agree or privacy is not None, "bad row weights")
    if settings.spellings is not None:
        read_schema(settings.spellings)
    return StoredModel(density, settings, document.seen, document.left_out, privacy)


def _store_column(column: Column) -> _Column:
    bins = None
    if (cut := column.bins) is not None:
        knots, below = cut.spread.knots.tolist(), cut.spread.below.tolist()
        bins = _Bins(cut.edges, knots, below, cut.spread.whole, cut.apart, cut.scale, cut.decimals)
    return _Column(column.name, column.categories, bool(column.closed), bins, column.pooled)


def _build_column(stored: _Column) -> Column:
    bins = None
    if cut := stored.bins:
        spread = Spread(np.array(cut.knots), np.array(cut.below), cut.whole, cut.scale)
        bins = Bins(cut.edges, spread, cut.apart, decimals=cut.decimals)
    return Column(stored.name, stored.categories, bins, stored.closed, stored.pooled)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _check_density(density: Density) -> None:
    domain, weights = density.domain, density.weights
    if (sums := density.weighted) is not None:
        agree = abs(sums.effective / density.rows - 1) < 1e-3 and sums.effective < sums.rows * 1.001
        require(agree, "its row weights do not add up to its rows")
    require(len(set(domain.names)) == len(domain), "bad columns")
    require(not domain.baskets or set(domain.sizes) == {2}, "bad items")
    for column in domain.columns:
        _check_column(column)
    require(len(weights) == len(density.chains) and abs(weights.sum() - 1) < 1e-6, "bad weights")
    for chain in density.chains:
        _check_chain(chain, domain.sizes)


def _check_column(column: Column) -> None:
    "".join([column.name, *column.categories]).encode()  # As for `left_out`.
    require(len(column.codes) == len(column.labels) <= MAX_CATEGORIES + MAX_BINS, "bad labels")
    catch_all = column.closed or column.pooled
    require(not catch_all or column.labels[-1:] == (OTHER,), "bad closed column")
    if column.bins is not None:
        edges, spread = np.array(column.bins.edges), column.bins.spread
        require(spread.knots.shape == spread.below.shape, "bad bins")
        numbers = np.concatenate([edges, spread.knots, spread.below, column.bins.apart])
        require(len(spread.knots) > 1 and np.all(np.abs(numbers) < 1e301), "bad bins")
        require(not column.scale or np.abs([*edges, *spread.knots]).max() < 1e15, "bad bins")
        require(np.all(np.diff(edges) > 0) and np.all(np.diff(spread.knots) >= 0), "bad bins")
        require(spread.below[0] == 0 < spread.below[-1], "bad bins")
        require(np.all(np.diff(spread.below) >= -1e-9 * spread.below[-1]), "bad bins")


def _check_chain(chain: Chain, sizes: tuple[int, ...]) -> None:
    targets = sorted(tree.target for tree in chain)
    require(targets == list(range(len(sizes))), "a chain does not cover the columns")
    # All trees are checked at once, as a chain may have thousands.
    lengths = [len(tree.column) for tree in chain]
    roots, firsts = starts_of(lengths), starts_of([len(tree.counts) for tree in chain])
    step = np.repeat(np.arange(len(chain)), lengths)
    column = np.concatenate([tree.column for tree in chain])
    value = np.concatenate([tree.value for tree in chain])
    child = np.concatenate([tree.child for tree in chain]).astype(np.int64)
    inner, leaves = np.flatnonzero(column != LEAF), np.flatnonzero(column == LEAF)

    column, value, own = column[inner], value[inner], step[inner]
    require(np.all((column >= 0) & (column < len(sizes))), "bad split")
    require(np.all(np.argsort([tree.target for tree in chain])[column] < own), "bad split")
    require(np.all((value >= 0) & (value < np.array(sizes)[column])), "bad split")
    below = child[inner] + roots[own]
    require(np.all((below > inner) & (below + 1 < roots[own + 1])), "bad tree")
    parents = np.bincount(np.concatenate([roots[:-1], below, below + 1]), minlength=roots[-1])
    require(np.all(parents == 1), "bad tree")
    numbers, own = child[leaves], step[leaves]
    require(np.all((numbers >= 0) & (numbers < np.diff(firsts)[own])), "bad leaves")
    require(np.all(np.bincount(numbers + firsts[own], minlength=firsts[-1]) == 1), "bad leaves")
    counts = np.concatenate([tree.counts.ravel() for tree in chain])
    require(0 <= counts.min() <= counts.max() < _MAX_ROWS, "bad counts")
    starts = starts_of([tree.counts.size for tree in chain])
    require(np.all(np.add.reduceat(counts, starts[:-1]) > 1e-9), "bad counts")
