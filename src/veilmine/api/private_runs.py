"""Starting a private run on its owner's table or baskets, here or on Dask."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import msgspec

from veilmine.api.specs import ConfirmSpec, LearnSpec, SchemaSpec
from veilmine.cluster.parts import opened
from veilmine.data.sums import Source
from veilmine.density.model import Model
from veilmine.errors import InputError
from veilmine.guarantee.options import PrivacyOptions
from veilmine.guarantee.provenance import Unit
from veilmine.io.layout.votes import open_unit_error
from veilmine.io.locations.outputs import keep_on_failure
from veilmine.io.names import listing
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.bounded_rows import weight_bound
from veilmine.privacy.dp.look.named import Named
from veilmine.privacy.dp.look.reading import open_reader
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.privacy.releases import going_on, learn_release


def private_release(data: Any, spec: LearnSpec, mined: Sequence[Named] = ()) -> Model:
    """A release of the data, in which the look has seen all that is to be `mined`."""
    spec = going_on(spec)
    with private_sums(data, spec.part(ReadOptions), spec, "learn") as sums:
        model = learn_release(sums, spec, mined)
    keep_on_failure(model.save, ".vmine")  # Mining it may yet fail.
    return model


@contextmanager
def private_sums(
    data: Any, options: ReadOptions, spec: LearnSpec | SchemaSpec | ConfirmSpec, purpose: str
) -> Iterator[LocalSums[Source]]:
    """The noisy sums of the data, under the spec's budget. Nothing is charged yet."""
    with opened(Source(data, options, spec.person), spec.scheduler, private=True) as source:
        yield LocalSums.of(source, _spending(source, spec, purpose))


def _spending(source: Source, spec: PrivacyOptions, purpose: str) -> Spending:
    """The run's budget for its unit, which the owner must name if the data leaves it unclear."""
    weight_bound(options := source.options)
    reader = open_reader(source, options)
    baskets, person = reader.layout.baskets, source.person
    if person is None and spec.max_rows is not None:
        raise InputError(
            "`--max-rows` bounds the rows of a person. Name their column in `--person`."
        )
    if spec.privacy_unit == "basket" and not baskets:
        raise InputError("This is a table. Add `--baskets`, or give `--privacy-unit row`.")
    own = Unit("basket", options.basket_key) if baskets else Unit("row")
    unit_open = person is None and spec.privacy_unit is None
    if unit_open and reader.layout.headless:
        hint = " (if they are baskets, add `--baskets`)" * reader.layout.unnamed
        raise open_unit_error(f"no header shows which columns the rows have{hint}", own.name)
    if unit_open and reader.unaccounted:
        raise open_unit_error(f"no schema accounts for {listing(reader.unaccounted)}", own.name)
    # A basket has no columns. If its votes show that it stands beside an id, the look stops.
    reader.layout = msgspec.structs.replace(reader.layout, unit_open=unit_open)
    assert spec.budget is not None
    unit = own if person is None else Unit("person", person)
    period = options.period and replace(options.period, order=reader.scanner.dates.order)
    return Spending(spec.budget, unit=unit, purpose=purpose, ledger=spec.ledger, period=period)
