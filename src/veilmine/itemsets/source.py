"""Opening a model, a release or data as the rows to mine."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine.data.domain import PRESENT, Domain
from veilmine.data.encoding import encode
from veilmine.data.hierarchy import Hierarchy, lineages_among, read_hierarchy
from veilmine.data.items import Span, named_spans, parse_item
from veilmine.data.loading import domain_of, encode_in_order, read_rows, tally_all
from veilmine.data.people import person_of_order_lines, recurring_ids, split_people
from veilmine.data.rows import People, Rows
from veilmine.data.tally import TableTally, Tally, in_fixed_point
from veilmine.data.weights import RowWeights
from veilmine.density.density import Density
from veilmine.density.model import Model, is_model_file, learn, load, model_of
from veilmine.density.online.stream import Stream, configured, read_into
from veilmine.density.query.evidence import evidence_of
from veilmine.density.query.inference import Posterior, expanded
from veilmine.density.settings import LearningOptions, Settings
from veilmine.density.uncertainty.models import accuracy_of
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.locations.paths import paths_of
from veilmine.io.names import chosen_names, find_name, name_key
from veilmine.io.options import ReadOptions, columns_in
from veilmine.itemsets.indexes.row_index import ItemTest
from veilmine.itemsets.kind import ItemsetSpec
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import DEFAULT_WINDOW, Request
from veilmine.spec import Spec

FEWEST_ROWS = 100
_OF_LEARNING = LearningOptions.options().keys() - {"seed"}


class NeedsModel(InputError):
    """The evidence is soft or cuts through a bin, so no count of rows can answer for it."""


def open_source(source: Any, request: Request, spec: ItemsetSpec) -> MiningSource:
    """The rows to mine in a model, a model file or data, read and learned as `spec` says."""
    reading, paths = spec.part(ReadOptions), paths_of(source) or []
    if len(paths) > 1 and any(map(is_model_file, paths)):
        raise InputError("Name one model, or data files only. `veilmine merge` joins models.")
    lineages: Sequence[tuple[str, ...]] = ()
    if hierarchy := read_hierarchy(reading.hierarchy, reading.level):
        spec, lineages = replace(spec, hierarchy=hierarchy), hierarchy.lineages
    if isinstance(source, Model) or (paths and is_model_file(paths[0])):
        model = source if isinstance(source, Model) else load(paths[0])
        opened = _opened_model(model, request, spec)
        lineages = lineages or model._settled().settings.lineages
    else:
        opened = _opened_data(source, request, spec)
    groups: dict[Span, list[Span]] = {}
    for line in lineages_among(lineages, opened.domain.items if lineages else ()):
        spans = [(opened.domain.items[item][0], PRESENT, PRESENT) for item in line]
        for item, group in combinations(spans, 2):
            groups[item] = sorted({*groups.get(item, ()), group})
    return replace(opened, groups=groups)


def _opened_model(model: Model, request: Request, spec: ItemsetSpec) -> MiningSource:
    reading = spec.part(ReadOptions)
    if request.exact:
        raise InputError(
            f"`--method {request.method}` counts rows, and a model holds none. "
            "Name the data, or use `--method ison`."
        )
    used = {"columns", "drop", "baskets", "separator", "encoding", "hierarchy", "level", "groups"}
    own = model.density.weighted
    if own is not None and name_key(own.column) == name_key(reading.row_weight or ""):
        used.add("row_weight")
    warn_unused(spec, used, "the model is already learned")
    if spec.person is not None:
        warn("Not used, as a model no longer knows whose rows it holds: `--person`.")
    names = model.density.domain.names
    shown = set(chosen_names(names, reading))
    hidden = frozenset(at for at, name in enumerate(names) if name not in shown)
    if own is not None:
        require_weighable(request)
    opened = replace(of_model(model, request.given), hidden=hidden)
    return opened if reading.level is None else _at_level(opened, reading.hierarchy)


def _at_level(source: MiningSource, hierarchy: Hierarchy) -> MiningSource:
    """A model of baskets with only one level of the hierarchy, under its bare values."""
    level, names = hierarchy.columns[hierarchy.level or 0], source.domain.names
    bare = {f"{level}={item}": item for item in hierarchy.items}
    renamed, wanted = [bare.get(name, name) for name in names], set(hierarchy.items)
    if wanted.isdisjoint(renamed) or not source.domain.baskets:
        raise InputError(f"The model knows no {level}. Learn it with the `--hierarchy`.")
    others = set(replace(hierarchy, level=None).items) - wanted
    hidden = {at for at, name in enumerate(renamed) if name in others}
    return replace(source, domain=Domain.of_items(renamed), hidden=source.hidden | hidden)


def _opened_data(source: Any, request: Request, spec: ItemsetSpec) -> MiningSource:
    reading, options = spec.part(ReadOptions), spec.keywords(ReadOptions, LearningOptions)
    if reading.row_weight is not None:
        require_weighable(request)
    person = spec.person
    learned = any(options.get(name) is not None for name in _OF_LEARNING)
    counted = request.exact or (request.automatic and not learned)
    if person is not None and (request.method == "moment" or not counted):
        raise InputError("`--person` needs all rows counted. Use `--method apriori` with it.")
    named = columns_in(
        request.target, request.given, request.with_items, getattr(spec, "adjust", ())
    )
    tested = (request.intervals or request.tested) and counted and request.method != "moment"
    if person is None and tested and reading.item:
        unasked = person_of_order_lines(source, reading)
        if unasked and not find_name(unasked, [*named, *reading.drop, reading.item]):
            person = unasked
    if request.exact or person is not None:
        warn_unused(spec, set(ReadOptions.options()), "an exact method learns no model")
        if request.method == "moment":
            return of_rows(*encode_in_order(source, reading), request)
        tally = tally_all(read_rows(source, reading, person=person))
        return _counted(*_apart(tally, request, person, named), reading, request)
    settings = {**options, "min_support": None if request.given else request.min_support}
    if not counted:
        return of_model(learn(source, **settings), request.given)
    stream, keywords = configured(Stream(Settings()), settings)
    return _counted_if_held(read_into(stream, source, keywords), reading, request, named)


def _apart(
    tally: Tally, request: Request, person: str | None, named: Sequence[str]
) -> tuple[Tally, People | None]:
    """The rows and their people. Tests take those from a column of ids that no option names."""
    if person is None and (request.intervals or request.tested) and isinstance(tally, TableTally):
        person = recurring_ids(tally)
        person = None if person is None or find_name(person, named) else person
    return (tally, None) if person is None else split_people(tally, person)


def _counted(
    tally: Tally, people: People | None, reading: ReadOptions, request: Request
) -> MiningSource:
    with progress.task("Coding rows", 1):
        domain = domain_of(tally, reading)
        if cuts := _cuts_for(domain, request.target):
            domain = domain_of(tally, replace(reading, cuts={**(reading.cuts or {}), **cuts}))
        rows = encode(tally, domain)
    return of_rows(domain, rows, request, tally.row_weights, people)


def _cuts_for(domain: Domain, target: str | None) -> dict[str, tuple[float, ...]]:
    """The cuts that make an item of a `--target` that is a range, if the bins do not."""
    if target is None or domain.baskets or find_name(target, domain.names):
        return {}
    with suppress(InputError):
        named_spans(domain, target, "")
        return {}
    with suppress(InputError):
        at, condition = parse_item(domain, target)
        ends = tuple(end for end in (condition.low, condition.high) if abs(end) < 1e300)
        return {domain.names[at]: ends} if ends else {}
    return {}


def _counted_if_held(
    stream: Stream, reading: ReadOptions, request: Request, named: Sequence[str]
) -> MiningSource:
    """Count the rows that `learn` has read, if its buffer never filled."""
    if (held := stream.held_rows()) is None:
        progress.note(
            "The distinct rows do not fit the buffer, so supports are estimated from a model. "
            "`--method apriori` counts them, in more memory."
        )
    else:
        tally, people = _apart(held, request, None, named)
        with suppress(NeedsModel):
            with held_warnings() as messages:  # Learning would give them again.
                counted = _counted(in_fixed_point(tally), people, reading, request)
            for message in messages:
                warn(message)
            rest = replace(stream, buffer=(tally,), headroom=None)
            return replace(counted, unlearned=rest.density)
        progress.note("`--given` is soft or cuts through a bin, so supports come from a model.")
    return of_model(model_of(stream.density(), stream.settings), request.given)


def require_weighable(request: Request) -> None:
    """Refuse what counts in rows of equal weight."""
    if request.method == "moment":
        raise InputError(
            "`--method moment` slides over rows of equal weight, so it cannot take `--row-weight`. "
            "Use `--method apriori`, or `--half-life`."
        )
    if request.min_count is not None:
        raise InputError(
            "With `--row-weight`, `--min-count` could mean rows or their weight. Give "
            "`--min-support`."
        )


def warn_unused(spec: Spec, used: set[str], reason: str) -> None:
    """Warn of the options for reading and learning that are not `used`, nor at their defaults."""
    idle = {*ReadOptions.options(), *_OF_LEARNING} - used
    unused = {each.name: each.marked for each in spec.changed() if each.name in idle}
    if "row_weight" in unused:
        raise InputError(f"`--row-weight` cannot apply, as {reason}. Give it to `veilmine learn`.")
    if unused:
        warn(f"Not used, as {reason}: {', '.join(unused.values())}.")


def of_model(model: Model, given: Any = ()) -> MiningSource:
    density = model.density
    if density.rows < FEWEST_ROWS:
        rows, kind = round(density.rows), "effective " if density.weighted else ""
        warn(
            f"With {rows} {kind}row{'s' * (rows != 1)}, the data is too small to estimate "
            "a density from. For exact results, run `--method apriori` on the data."
        )
    expansion = expanded(density, given)
    return MiningSource(
        density.domain,
        expansion.rows,
        density.rows * expansion.share,
        share=expansion.share,
        conditioned=frozenset(evidence_of(density, given).hard),
        density=density,
        privacy=model.privacy,
        accuracy=accuracy_of(Posterior(density, evidence_of(density, given)), model.privacy),
        weighted=density.weighted and density.weighted.part(expansion.share),
    )


def of_rows(
    domain: Domain,
    rows: Rows,
    request: Request,
    weights: RowWeights | None = None,
    people: People | None = None,
) -> MiningSource:
    """The rows that meet `--given`, to mine. For Moment they must be in order, each of weight 1."""
    evidence = evidence_of(Density(domain, (), np.empty(0), len(rows)), request.given)
    allowed = {at: each.likelihood(domain.columns[at]) for at, each in evidence.hard.items()}
    if evidence.soft or any(np.any((each > 0) & (each < 1)) for each in allowed.values()):
        raise NeedsModel(
            "For an exact method, `--given` must name whole values or bins, with no probability. "
            "Use `--method ison`, or a range from bin edge to bin edge."
        )
    weighted = weights.whole if weights else None
    size = weighted.effective if weighted else float(rows.weights.sum())
    source = MiningSource(domain, rows, size, weighted=weighted, row_weights=weights, people=people)
    for column, shares in allowed.items():
        kept = ItemTest(column, shares > 0).passed_by(source.rows)
        if not kept.any():
            raise InputError("The evidence is impossible: no row matches it. Check `--given`.")
        source = replace(source.where(kept), conditioned=frozenset(allowed))
    if request.method != "moment":
        return source
    rows = source.rows
    last = source.where(np.arange(len(rows)) >= len(rows) - (request.window or DEFAULT_WINDOW))
    return replace(last, stream=rows)
